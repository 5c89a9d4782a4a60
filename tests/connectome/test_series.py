import numpy as np
import pandas as pd
import pytest

from skneuro import Connectome
from skneuro.connectome import read_series

SERIES = np.random.default_rng(0).normal(size=(12, 3)).round(4)
NAMES = ["insula", "cuneus", "amygdala"]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("header", [None, NAMES, ["#2001", "#2002", "#2101"], ["0", "1", "2"]])
@pytest.mark.parametrize(
    ("suffix", "separator"), [(".1D", "\t"), (".txt", " "), (".csv", ","), (".tsv", "\t")]
)
def test_text_files_give_the_same_series(tmp_path, suffix, separator, header, newline):
    rows = ([header] if header else []) + SERIES.astype(str).tolist()
    path = tmp_path / f"series{suffix}"
    path.write_bytes("".join(separator.join(row) + newline for row in rows).encode())
    values, names = read_series(path)
    np.testing.assert_array_equal(values, SERIES)
    assert names == (header and [name.lstrip("#") for name in header])


def test_npy(tmp_path):
    np.save(tmp_path / "series.npy", SERIES)
    np.testing.assert_array_equal(read_series(tmp_path / "series.npy")[0], SERIES)


@pytest.mark.parametrize("options", [{}, {"sep": ";", "decimal": ","}, {"encoding": "utf-8-sig"}])
def test_what_pandas_writes(tmp_path, options):
    pd.DataFrame(SERIES, columns=NAMES).to_csv(tmp_path / "series.csv", **options)
    values, names = read_series(tmp_path / "series.csv")
    np.testing.assert_array_equal(values, SERIES)
    assert names == NAMES


@pytest.mark.parametrize("missing", ["n/a", "", "NaN"])
def test_a_censored_first_frame_and_a_missing_region(tmp_path, missing):
    series = SERIES.copy()
    series[0] = series[:, 1] = np.nan
    path = tmp_path / "series.tsv"
    pd.DataFrame(series).to_csv(path, sep="\t", na_rep=missing, header=False, index=False)
    np.testing.assert_array_equal(read_series(path)[0], series)


def test_a_file_overwritten_in_place_is_read_again(tmp_path):
    for series in (SERIES, SERIES[::-1]):
        np.savetxt(tmp_path / "series.txt", series, "%.4f")
        np.testing.assert_array_equal(read_series(tmp_path / "series.txt")[0], series)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "holds no series"),
        ("1.5 2 3\n4 oops 6\n7 8 9\n", "oops"),
        ("1.5 2 3\n4 5 6\n7 8", "cut short"),
    ],
)
def test_bad_files_name_the_subject_and_the_cause(tmp_path, text, cause):
    (tmp_path / "bad.1D").write_text(text)
    X = pd.Series({"sub-07": tmp_path / "bad.1D"})
    with pytest.raises(ValueError, match=rf"Subject 'sub-07' \(bad.1D\).*{cause}"):
        Connectome().fit(X)
