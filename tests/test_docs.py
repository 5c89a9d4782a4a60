"""The docstring examples, the manual's code blocks and the example scripts all run."""

import doctest
import importlib
import re
import runpy
import sys
from pathlib import Path

import pytest

import skneuro

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLES = sorted(ROOT.glob("examples/*.py"))
MODULES = ["connectome", "datasets", "inspection", "metrics", "pipelines", "plotting"]
PUBLIC = [f"skneuro.{name}" for name in skneuro.__all__ if name not in MODULES] + [
    f"skneuro.{module}.{name}"
    for module in MODULES
    for name in importlib.import_module(f"skneuro.{module}").__all__
    if name not in skneuro.__all__
]

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def python_blocks(page):
    """Blocks fenced as ``py`` need downloads or a user's files, so they are not run."""
    return re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("name", PUBLIC)
def test_docstring_example(name):
    module, _, attribute = name.rpartition(".")
    docstring = getattr(importlib.import_module(module), attribute).__doc__
    example = doctest.DocTestParser().get_doctest(docstring, {}, name, None, 0)
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    assert example.examples
    assert not runner.run(example).failed


def test_every_public_name_is_timed():
    timed = re.findall(r"`(\w+)", (ROOT / "docs/interfaces.md").read_text())
    assert [name for name in PUBLIC if name.rpartition(".")[2] not in timed] == []


@pytest.mark.parametrize("page", list(filter(python_blocks, PAGES)), ids=lambda page: page.name)
def test_code_in_the_manual(page):
    exec(compile("\n".join(python_blocks(page)), str(page), "exec"), {"__name__": "__main__"})


@pytest.mark.parametrize("script", EXAMPLES, ids=lambda script: script.name)
def test_example(script, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [str(script), "--quick"])
    monkeypatch.syspath_prepend(script.parent)
    runpy.run_path(str(script), run_name="__main__")
    assert capsys.readouterr().out
