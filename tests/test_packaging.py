import configparser
from pathlib import Path

PACKAGE = Path(__file__).parents[1] / "skneuro"


def test_every_file_that_is_not_code_is_declared_for_the_wheel():
    config = configparser.ConfigParser()
    config.read(PACKAGE.parent / "setup.cfg")
    declared = set()
    for package, patterns in config["options.package_data"].items():
        folder = "**" if package == "*" else "/".join(package.split(".")[1:])
        for pattern in patterns.split(","):
            declared.update(PACKAGE.glob(f"{folder}/{pattern.strip()}"))
    files = (path for path in PACKAGE.rglob("*.*") if "__pycache__" not in path.parts)
    assert {path for path in files if path.suffix != ".py"} <= declared
