import shutil
import subprocess
import sys
from pathlib import Path

import joblib
import nibabel as nib
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from skneuro._base.cache import cache_folder, cached

PRELUDE = """
import os, sys, time, warnings
from pathlib import Path
import nibabel as nib, numpy as np
from skneuro._base.cache import cached

def result(value):
    voxels = np.full((40, 40, 40), float(value))
    return voxels, nib.Nifti1Image(voxels, np.eye(4))
"""
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX resource limits")


def result(value):
    voxels = np.full((40, 40, 40), float(value))
    return voxels, nib.Nifti1Image(voxels, np.eye(4))


def value_of(pair):
    """The one value that a whole result holds."""
    (value,) = np.unique([pair[0], pair[1].get_fdata()])
    return value


def never():
    raise AssertionError("computed again")


def start(code, folder):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, "-c", PRELUDE + code], cwd=folder, **pipes)


def test_a_result_is_computed_once_and_its_images_are_file_backed(tmp_path):
    for compute in (lambda: result(1), never):
        pair = cached(tmp_path, "key", compute)
        assert not pair[1].in_memory
        assert value_of(pair) == 1


@pytest.mark.parametrize("dtype", ["float64", "float32", "int64", "bool"])
def test_an_image_is_not_rounded_to_the_dtype_in_its_header(tmp_path, dtype):
    voxels = np.random.default_rng(0).normal(0, 1e6, (4, 4, 4)).astype(dtype)
    header = nib.Nifti1Image(np.zeros((4, 4, 4), np.int16), np.eye(4)).header
    image = cached(tmp_path, "key", lambda: nib.Nifti1Image(voxels, np.eye(4), header))
    assert_array_equal(image.get_fdata(), voxels)


@pytest.mark.parametrize("suffix", ["pickle", "nii"])
@pytest.mark.parametrize("damage", ["delete", "truncate", "zeros"])
def test_a_damaged_entry_is_computed_again(tmp_path, suffix, damage):
    cached(tmp_path, "key", lambda: result(1))
    (path,) = tmp_path.glob(f"*.{suffix}")
    data = path.read_bytes()
    path.unlink()
    if damage != "delete":
        path.write_bytes(data[:9000] + (bytes(4096) + data[13096:] if damage == "zeros" else b""))
    assert value_of(cached(tmp_path, "key", lambda: result(2))) == 2
    assert value_of(cached(tmp_path, "key", never)) == 2


@pytest.mark.parametrize("suffix", [".nii", ".pickle"])
def test_a_process_killed_halfway_through_a_write_leaves_no_partial_result(tmp_path, suffix):
    code = f"""
cached(Path(), "finished", lambda: result(1))
plain_open = Path.open

class Stalling:
    def __init__(self, file): self.file = file
    def __enter__(self): return self
    def __exit__(self, *error): pass
    def write(self, data):
        self.file.write(data[: len(data) // 2])
        self.file.flush()
        print("writing", flush=True)
        time.sleep(60)

def stalling_open(path, mode="r", *args, **kwargs):
    file = plain_open(path, mode, *args, **kwargs)
    return Stalling(file) if "w" in mode and path.suffix == {suffix!r} else file

Path.open = stalling_open
cached(Path(), "interrupted", lambda: result(2))
"""
    with start(code, tmp_path) as process:
        said = process.stdout.readline()
        process.kill()
    assert said == "writing\n"
    assert [path.stat().st_size > 0 for path in tmp_path.glob(f".*{suffix}")] == [True]
    assert value_of(cached(tmp_path, "finished", never)) == 1
    assert value_of(cached(tmp_path, "interrupted", lambda: result(3))) == 3


def test_two_processes_that_write_the_same_entries_never_mix_them(tmp_path):
    code = """
me = int(input())
def compute(key):
    # Each waits for the other, so that both write every entry at the same moment.
    Path(f"{key}-{me}").touch()
    deadline = time.time() + 60
    while not Path(f"{key}-{3 - me}").exists() and time.time() < deadline:
        time.sleep(0.0005)
    return result(10 * key + me)

for key in range(20):
    array, image = cached(Path("cache"), str(key), lambda: compute(key))
    (value,) = np.unique([array, image.get_fdata()])
    assert value // 10 == key
"""
    with start(code, tmp_path) as first, start(code, tmp_path) as second:
        for number, process in enumerate((first, second), 1):
            print(number, file=process.stdin, flush=True)
        assert (first.wait(), second.wait()) == (0, 0)
    for key in range(20):
        assert value_of(cached(tmp_path / "cache", str(key), never)) // 10 == key
    assert not list(tmp_path.glob("cache/.*"))


@posix_only
def test_a_full_disk_gives_the_right_result_and_one_warning(tmp_path, run_python):
    code = """
import resource
cached(Path(), "early", lambda: result(1))
resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
with warnings.catch_warnings(record=True) as caught:
    assert (cached(Path(), "image", lambda: result(2))[1].get_fdata() == 2).all()
    assert (cached(Path(), "array", lambda: result(2)[0]) == 2).all()
print(*(warning.message for warning in caught), sep="\\n")
"""
    (warning,) = run_python(PRELUDE + code).splitlines()
    assert "not being cached" in warning
    assert all(path.name.startswith("early") for path in tmp_path.iterdir())
    assert value_of(cached(tmp_path, "early", never)) == 1
    assert value_of(cached(tmp_path, "image", lambda: result(3))) == 3


def test_a_cache_that_is_deleted_in_use_is_made_again(tmp_path):
    cached(tmp_path / "cache", "key", lambda: 1)
    shutil.rmtree(tmp_path / "cache")
    assert cached(tmp_path / "cache", "key", lambda: 2) == 2


@pytest.mark.parametrize("kind", [str, Path])
def test_joblib_clears_the_cache(tmp_path, kind):
    memory = joblib.Memory(kind(tmp_path), verbose=0)
    assert cache_folder(memory, "things") == cache_folder(kind(tmp_path), "things")
    cached(cache_folder(memory, "things"), "key", lambda: 1)
    memory.clear(warn=False)
    assert cached(cache_folder(memory, "things"), "key", lambda: 2) == 2
