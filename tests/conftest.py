import os
import subprocess
import sys
from pathlib import Path

import pytest

os.environ["MPLBACKEND"] = "Agg"


@pytest.fixture(scope="session")
def real_data():
    """The folder of real reference data."""
    folder = os.environ.get("SKNEURO_TEST_DATA")
    if not folder:
        pytest.skip("needs real data: set SKNEURO_TEST_DATA")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def abide_dir(real_data):
    """A ``data_dir`` for ``fetch_abide`` that already holds the ABIDE series."""
    folder = os.environ.get("NILEARN_DATA")
    if not folder or not Path(folder, "ABIDE_pcp").is_dir():
        pytest.skip("needs the unpacked ABIDE series: set NILEARN_DATA")
    return Path(folder).resolve()


@pytest.fixture
def run_python(tmp_path):
    """Run code in a new process, in ``tmp_path``, and return what it printed."""

    def run(code):
        done = subprocess.run(
            [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run
