import functools
import http.server
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from nilearn.datasets import fetch_abide_pcp

from skneuro.datasets import fetch_abide
from skneuro.datasets._abide import PASSES_QUALITY_CHECK, PHENOTYPES


@pytest.fixture
def server(tmp_path, monkeypatch):
    """A mirror of four invented subjects: one lacks files, and one fails the quality check."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    root = tmp_path / "server"
    table = pd.DataFrame(
        {
            "SUB_ID": [1, 2, 3, 4],
            "FILE_ID": ["A_1", "no_filename", "B_3", "B_4"],
            "SITE_ID": list("AABB"),
            "DX_GROUP": [1, 1, 2, 2],
            "AGE_AT_SCAN": [9, 10, 30, 12],
            "FIQ": [-9999, 100, 110, 90],
            "ADOS_TOTAL": [12, 14, 0, 1],
        }
        | dict.fromkeys(["SEX", "func_mean_fd", "func_num_fd", "func_perc_fd"], 1)
        | {rater: ["OK", "OK", "OK", "fail"] for rater in PASSES_QUALITY_CHECK}
    )
    for name in ["A_1", "B_3"]:
        for place in [
            f"cpac/filt_noglobal/rois_cc200/{name}_rois_cc200.1D",
            f"freesurfer/5.1/{name}/mri/brainmask.mgz",
            f"freesurfer/5.1/{name}/mri/aparc.a2009s+aseg.mgz",
        ]:
            (root / "Outputs" / place).parent.mkdir(parents=True, exist_ok=True)
            (root / "Outputs" / place).write_text("1 2\n3 4\n")
    table.to_csv(root / PHENOTYPES)

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_request(self, *args):
            self.server.seen.append(self.path)

        def log_message(self, *args):
            pass

        def copyfile(self, source, target):
            target.write(source.read(3 if self.server.cut in self.path else -1))

    handler = functools.partial(Handler, directory=root)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as httpd:
        httpd.seen, httpd.cut = [], "nothing"
        httpd.options = {
            "url": f"http://127.0.0.1:{httpd.server_port}",
            "data_dir": tmp_path / "data",
            "verbose": 0,
        }
        threading.Thread(target=httpd.serve_forever, args=[0.01], daemon=True).start()
        yield httpd
        httpd.shutdown()


def test_table_and_labels(server):
    X, y = fetch_abide(["rois_cc200", "t1", "destrieux"], **server.options)
    assert y.to_dict() == {"1": 1, "3": 0}
    assert np.isnan(X.loc["1", "fiq"])
    assert not any("ados" in column.lower() or "dx" in column.lower() for column in X)
    assert X.loc["3", "destrieux"].endswith("freesurfer/5.1/B_3/mri/aparc.a2009s+aseg.mgz")
    assert all(Path(path).is_file() for path in X[["rois_cc200", "t1", "destrieux"]].values.flat)


def test_only_missing_files_are_downloaded_and_nilearn_shares_them(server):
    X, _ = fetch_abide(**server.options)
    Path(X.loc["3", "rois_cc200"]).unlink()
    server.seen.clear()
    fetch_abide(**server.options)
    fetch_abide_pcp(derivatives=["rois_cc200"], band_pass_filtering=True, **server.options)
    assert server.seen == ["/Outputs/cpac/filt_noglobal/rois_cc200/B_3_rois_cc200.1D"]


def test_nilearn_data_is_the_default_folder(server, tmp_path, monkeypatch):
    monkeypatch.setenv("NILEARN_DATA", str(tmp_path / "mine"))
    monkeypatch.setenv("HOME", str(tmp_path))
    X, _ = fetch_abide(**server.options | {"data_dir": None})
    assert Path(X["rois_cc200"].iloc[0]).is_relative_to(tmp_path / "mine" / "ABIDE_pcp")


def test_a_broken_download_leaves_no_file(server):
    server.cut = "B_3"
    with pytest.raises(OSError, match=r"Could not download.*B_3"):
        fetch_abide(**server.options)
    assert not list(server.options["data_dir"].rglob("*B_3*"))


def test_files_that_the_server_lacks_are_named(server):
    with pytest.raises(FileNotFoundError, match="B_4_rois_cc200"):
        fetch_abide(quality_checked=False, **server.options)
    assert len(list(server.options["data_dir"].rglob("*.1D"))) == 2


@pytest.mark.parametrize(
    "filters",
    [
        {"SITE_ID": "B"},
        {"SITE_ID": ("0", "B")},  # two names, and not all that sort between them
        {"SUB_ID": [3]},
        {"SUB_ID": (2, 10)},
        {"AGE_AT_SCAN": (18, None)},
        {"FIQ": (0, 200)},
    ],
)
def test_filters(server, filters):
    assert list(fetch_abide(**filters, **server.options)[0].index) == ["3"]


def test_misspellings_are_errors(server):
    with pytest.raises(ValueError, match="Choose from rois_aal"):
        fetch_abide("aal", **server.options)
    with pytest.raises(ValueError, match="neither a parameter nor a column"):
        fetch_abide(site="A", **server.options)


def test_the_real_cohort(abide_dir):
    X, y = fetch_abide(data_dir=abide_dir)
    assert (len(X), y.sum(), X["site"].nunique()) == (871, 403, 20)
    theirs = fetch_abide_pcp(abide_dir, derivatives=[], verbose=0).phenotypic
    assert list(X.index.astype(int)) == list(theirs["SUB_ID"])
