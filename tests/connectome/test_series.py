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
        ("1.5,2,3\n4,5\n7,8,9\n", "volume 2 is cut short"),
        ("oops,2.5,3\n4,5,6\n7,8,9\n", "volume 1, column 1 holds 'oops'"),
        ("1.5,2,3\n#DIV/0!,5,6\n7,8,9\n", "volume 2, column 1 holds 'DIV/0!'"),
        ("a,b,c\n", "holds no series"),
    ],
)
def test_bad_files_name_the_subject_and_the_cause(tmp_path, text, cause):
    (tmp_path / "bad.1D").write_text(text)
    X = pd.Series({"sub-07": tmp_path / "bad.1D"})
    with pytest.raises(ValueError, match=rf"Subject 'sub-07' \(bad.1D\).*{cause}"):
        Connectome().fit(X)


CSV = pd.DataFrame(SERIES, columns=NAMES).to_csv(index=False, lineterminator="\n")
LINES = CSV.splitlines()


def with_first_column(name, cells):
    return "\n".join(f"{cell},{line}" for cell, line in zip([*name, *cells], LINES, strict=True))


SAVED = {
    "title": "Subject 7, run 2\n,,\n" + CSV,
    "separator line": "sep=;\n" + CSV.replace(",", ";"),
    "units": CSV.replace("\n", "\nau,au,-\n", 1),
    "groups above the names": "cortex,,deep\n" + CSV,
    "trailing separator": CSV.replace("\n", ",\n"),
    "empty rows at the end": CSV + ",,\n,,\n",
    "typeset minus": CSV.replace("-", "\u2212"),
    "time column": with_first_column(["time"], (np.arange(12) * 0.72).round(2)),
    "volume column": with_first_column(["volume"], range(1, 13)),
    "R's row names": with_first_column([""], [f'"{i + 1}"' for i in range(12)])[1:].replace(
        ",", " "
    ),
    "3dROIstats": with_first_column(
        ["File,Sub-brick"], [f"rest.nii.gz,{i}[?]" for i in range(12)]
    ).replace(",", "\t"),
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_a_file_as_people_and_tools_save_it(tmp_path, text):
    (tmp_path / "series.txt").write_text(text, "utf-8")
    values, names = read_series(tmp_path / "series.txt")
    np.testing.assert_array_equal(values, SERIES)
    assert names == NAMES


@pytest.mark.parametrize("seed", range(40))
def test_any_format_keeps_the_values_and_the_gaps(tmp_path, seed):
    rng = np.random.default_rng(seed)
    series = rng.normal(size=(15, rng.integers(3, 7))) * 10.0 ** rng.integers(-7, 7)
    series[rng.choice([0, 5, 14])] = series[:, rng.integers(series.shape[1])] = np.nan
    sep, decimal = [",.", ";,", "\t.", "\t,", " ."][rng.integers(5)]
    header, index = [(False, False), (True, False), (True, True)][rng.integers(3)]
    table = pd.DataFrame(series).add_prefix("roi")
    path = tmp_path / "series.txt"
    table.to_csv(path, sep=sep, decimal=decimal, header=header, index=index, na_rep="n/a")
    values, names = read_series(path)
    np.testing.assert_allclose(values, series, rtol=1e-9)
    assert names == (list(table) if header else None)


def test_a_file_in_another_encoding_is_named(tmp_path):
    (tmp_path / "series.txt").write_text(CSV, "utf-16")
    with pytest.raises(ValueError, match="not UTF-8"):
        read_series(tmp_path / "series.txt")
