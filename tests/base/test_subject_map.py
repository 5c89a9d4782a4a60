import os
from pathlib import Path

import joblib
import pandas as pd
import pytest

from skneuro._base.jobs import divide_jobs
from skneuro._base.subject_map import map_subjects, warn_subject

READ = []


def read_number(path, times=1):
    READ.append(Path(path).stem)
    number = int(Path(path).read_text())
    if number % 2:
        warn_subject("it is odd.")
    return number * times


def run(table, *args, **options):
    READ.clear()
    return list(map_subjects(read_number, table, *args, **options))


@pytest.fixture
def table(tmp_path):
    paths = {f"sub-{i}": tmp_path / f"{i}.txt" for i in range(8)}
    for i, path in enumerate(paths.values()):
        path.write_text(str(2 * i))
    return pd.Series(paths).to_frame()


@pytest.fixture
def memory(tmp_path):
    return tmp_path / "cache"


@pytest.mark.parametrize("n_jobs", [None, 3])
def test_one_bad_scan_is_named_and_the_finished_work_is_kept(table, memory, n_jobs):
    table.iat[7, 0].write_text("broken")
    with pytest.raises(ValueError, match=r"Subject 'sub-7' \(7.txt\).*broken"):
        run(table, memory=memory, n_jobs=n_jobs)
    table.iat[7, 0].write_text("14")
    assert run(table, memory=memory) == list(range(0, 16, 2))
    # With three jobs, two others may have been under way when the error came.
    assert READ[-1] == "7" and len(READ) <= (n_jobs or 1)


def test_only_changed_files_and_parameters_are_computed_again(table, memory):
    run(table, memory=memory)
    table.iat[2, 0].write_text("100")
    assert run(table.iloc[::-1], memory=memory)[-3] == 100
    assert READ == ["2"]
    assert run(table, {"times": 2}, memory=memory)[2] == 200
    assert len(READ) == 8


def test_a_file_that_changes_while_it_is_read_is_not_cached(table, memory):
    def overwritten(path):
        Path(path).write_text("100")
        return read_number(path)

    with pytest.raises(ValueError, match=r"'sub-0'.*changed while"):
        list(map_subjects(overwritten, table, memory=memory))
    assert not list(memory.rglob("*.pickle"))


def test_functions_of_one_name_do_not_share_results(table, memory):
    def other(path, times=1):
        return "other"

    other.__name__, other.__module__ = "read_number", "elsewhere"
    run(table, memory=memory)
    assert set(map_subjects(other, table, memory=memory)) == {"other"}


def test_missing_scans_are_listed_before_any_work(table):
    table.iat[3, 0].unlink()
    table.iat[5, 0] = None
    with pytest.raises(FileNotFoundError, match=r"2 of 8.*'sub-3' \(no such.*'sub-5' \(empty"):
        run(table)
    assert not READ
    with pytest.warns(UserWarning, match="'sub-3', 'sub-5'"):
        assert run(table, on_missing="nan") == [0, 2, 4, None, 8, None, 12, 14]


def test_warnings_are_gathered_and_come_again_from_the_cache(table, memory):
    table.iat[1, 0].write_text("1")
    table.iat[4, 0].write_text("3")
    for _ in range(2):
        with pytest.warns(UserWarning, match=r"\('sub-1', 'sub-4'\): it is odd") as caught:
            run(table, memory=memory, n_jobs=2)
        assert len(caught) == 1


def test_paths_reach_the_workers_absolute(table, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert list(map_subjects(os.path.isabs, table.map(lambda path: path.name))) == [True] * 8


def test_spare_jobs_become_threads_for_each_subject():
    assert divide_jobs(8, 100) == (8, 1)
    assert divide_jobs(8, 2) == (2, 4)
    assert divide_jobs(None, 2) == (1, 1)


@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_jobs_within_jobs_stay_within_the_cores(backend, monkeypatch):
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        monkeypatch.delenv(name, raising=False)
    shares = joblib.Parallel(2, backend=backend)([joblib.delayed(divide_jobs)(-1, 100)] * 2)
    assert sum(workers * threads for workers, threads in shares) <= max(2, joblib.cpu_count())
