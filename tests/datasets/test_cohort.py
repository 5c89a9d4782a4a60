import csv
import datetime
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal, assert_series_equal

from skneuro import Connectome
from skneuro.datasets import _grids, read_cohort

pytestmark = pytest.mark.filterwarnings("error")

CLEAN = """participant_id,site,age,thickness,icv,diagnosis
0050002,Zürich,23.5,2.509,1602572,autism
0050003,New York,31,2.61,1450000,control
0050004,Zürich,,-1.125,1388000,autism
"""
IDS = ["0050002", "0050003", "0050004"]
ROWS = list(csv.reader(CLEAN.splitlines()))
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def read(text, target="diagnosis", saved_as="utf-8", **options):
        (tmp_path / "cohort.csv").write_bytes(text.encode(saved_as))
        return read_cohort(tmp_path / "cohort.csv", target, **options)

    return read


def assert_clean(X, y):
    index = pd.Index(IDS, name="participant_id")
    expected = {
        "site": ["Zürich", "New York", "Zürich"],
        "age": [23.5, 31, np.nan],
        "thickness": [2.509, 2.61, -1.125],
        "icv": [1602572, 1450000, 1388000],
    }
    assert_frame_equal(X, pd.DataFrame(expected, index), check_exact=True)
    assert_series_equal(y, pd.Series(["autism", "control", "autism"], index, name="diagnosis"))


def save_workbook(path, **sheets):
    workbook = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = workbook.create_sheet(title)
        for row in rows:
            sheet.append(row)
    workbook.save(path)
    return path


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return [str(folder / name) for name in names]


SAVED = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": GERMAN,
    "quoted decimal commas": "\n".join(
        ",".join(f'"{cell.replace(".", ",")}"' for cell in row) for row in ROWS
    ),
    "thousands": CLEAN.replace("1602572", '"1,602,572"'),
    "German thousands": GERMAN.replace("1602572", "1.602.572").replace("1450000", "1 450 000"),
    "one comma by hand": CLEAN.replace("23.5", '"23,5"'),
    "BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "title": "Cohort, as of March\nExported by:,A. N. Other\n\n" + GERMAN,
    "padded title": "diagnosis,study,,,,\n,,,,,\n" + CLEAN,
    "separator line": "sep=;\n" + GERMAN,
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n,,,,,\n"),
    "stray spaces": CLEAN.replace(",", " ,\u00a0 ").replace("\n", " \n"),
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "trailing delimiter": CLEAN.replace("m\n", "m,\n"),
    "comments": "# made by hand, in a hurry\n" + CLEAN + "# the end, at last\n",
    "repeated header": CLEAN.replace("0050004", CLEAN.split("\n")[0] + "\n0050004"),
    "protected IDs": CLEAN.replace("0050002", "'0050002").replace("0050003", '="0050003"'),
    "decomposed accents": CLEAN.replace("ü", "u\u0308", 1),
    "typeset numbers": CLEAN.replace("-", "\u2212").replace("31", "\uff13\uff11"),
    **{
        f"missing as {word}": CLEAN.replace(",,", f",{word},")
        for word in ["n/a", "N/A", "NA", "NaN", "-9999", "-9999.0", "#DIV/0!", ".", "-", "None"]
    },
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_a_file_as_people_save_it_gives_the_clean_result(read, text):
    assert_clean(*read(text))


@pytest.mark.parametrize("name", ["clean", "decimal commas", "title", "comments", "empty columns"])
def test_new_subjects_need_no_target(read, name):
    X, y = read(SAVED[name], None)
    assert y is None
    assert_clean(X, X.pop("diagnosis"))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings_are_named_and_not_guessed(read, encoding):
    with pytest.raises(ValueError, match=f"encoding='{encoding}'"):
        read(CLEAN, saved_as=encoding)
    assert_clean(*read(CLEAN, saved_as=encoding, encoding=encoding))


def test_a_workbook_with_a_title_and_a_sheet_of_notes(tmp_path):
    rows = [[*row[:2], *(float(c) if c else None for c in row[2:5]), row[5]] for row in ROWS[1:]]
    rows[0][2] = "23,5"
    notes = [["written", datetime.datetime(2024, 1, 31)], ["by", "hand"]]
    path = save_workbook(tmp_path / "c.xlsx", notes=notes, data=[["Cohort"], [], ROWS[0], *rows])
    assert_clean(*read_cohort(path, "diagnosis"))


def test_subjects_on_two_sheets_are_not_half_read(tmp_path):
    path = save_workbook(tmp_path / "c.xlsx", patients=ROWS, controls=ROWS[:2])
    with pytest.raises(ValueError, match=r"'patients', 'controls'.*sheet="):
        read_cohort(path, "diagnosis")
    assert_clean(*read_cohort(path, "diagnosis", sheet="patients"))


def test_a_number_that_may_mean_two_things_needs_the_decimal_mark(read):
    text = "id;volume;diagnosis\na;1.234;x\nb;980;y\n"
    with pytest.raises(ValueError, match=r"'volume': '1.234' may mean 1.234 or 1234.*decimal="):
        read(text)
    assert read(text, decimal=",")[0].volume.tolist() == [1234, 980]
    assert read(text, decimal=".")[0].volume.tolist() == [1.234, 980]
    assert read(text.replace(";", ","))[0].volume.tolist() == [1.234, 980]


@pytest.mark.parametrize(
    ("written", "expected"),
    [(["1", "2"], [1, 2]), (["-1", "1"], [-1, 1]), (["TRUE", "FALSE"], [True, False])],
)
def test_labels_stay_as_written_when_one_is_missing(read, written, expected):
    with pytest.warns(UserWarning, match=r"no diagnosis \(1\): 'c'"):
        _, y = read("id,diagnosis\na,{}\nb,{}\nc,n/a\n".format(*written))
    assert_series_equal(y, pd.Series(expected, y.index, name="diagnosis"))


def test_codes_and_categories_stay_text(read):
    X, _ = read(f"id,drug,scan,code,diagnosis\n{10**19},None,1_1,{10**19 + 1},x\n2,SSRI,1_2,3,y\n")
    assert X.loc[str(10**19)].tolist() == ["None", "1_1", str(10**19 + 1)]


def test_the_id_column_is_found_by_name_or_given(read):
    text = "row,Subject ID,scan,Diagnosis\n1,007,a,x\n2,008,b,y\n"
    assert read(text)[0].index.tolist() == ["007", "008"]
    assert read(text, id_column="scan")[0].index.tolist() == ["a", "b"]


def test_no_subject_is_taken_for_the_header(read):
    X, _ = read("code,role\na,relative\nb,participant\nc,participant\n", None)
    assert X.index.tolist() == ["a", "b", "c"]
    with pytest.raises(ValueError, match="begins with subject '0050002'"):
        read(CLEAN.split("\n", 1)[1], None)


def test_footers_and_rows_without_an_id_or_label_are_named(read):
    with pytest.warns(UserWarning, match="no diagnosis.*'Total'") as caught:
        X, y = read(CLEAN + ",Bern,40,2.5,1,control\nTotal,,three people,,,\n")
    assert len(caught) == 1
    assert X.attrs["left_out"] == {"Total": "no diagnosis", "cohort.csv, line 5": "no ID"}
    assert_clean(X, y)


def test_slips_in_other_columns_are_named(read):
    with pytest.warns(UserWarning, match="'age' is read as text.*'0050003' has '31 y'"):
        read(CLEAN.replace("31", "31 y"))
    with pytest.warns(UserWarning, match="'sex' has both 'M' and 'm'"):
        read("id,sex,diagnosis\na,M,x\nb,m,x\nc,M,y\nd,M,y\n")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no subjects"),
        (CLEAN.split("\n")[0], "holds no subjects"),
        (CLEAN.replace("diagnosis", "dx"), "no column 'diagnosis'.*'dx'"),
        (CLEAN.replace("0050003", "sub-50002"), "duplicated IDs: '0050002' = 'sub-50002'"),
        (CLEAN.replace("0050003", "1.23457E+19"), "line 3: a spreadsheet has rounded the ID"),
        (CLEAN.replace("icv", "age"), "several columns named 'age'"),
        (CLEAN.replace("23.5", "23,5"), "line 2: 7 cells lie under 6"),
        (CLEAN.replace("New York", '"New York'), "line 3: a quote opens"),
        (CLEAN.replace("control", "Autism."), r"'autism' and 'Autism.' \(subject '0050003'\)"),
        ("id age diagnosis\na 1 x\nb y\n", "line 3: 2 cells lie under 3"),
        ("id,diagnosis\na,\nb,\n", "No subject is left"),
    ],
)
def test_errors_name_the_cause(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


def test_files_past_the_limit_are_refused_unread(tmp_path, monkeypatch):
    monkeypatch.setattr(_grids, "MAX_TABLE_BYTES", 1000)
    (tmp_path / "c.csv").write_text(CLEAN * 10)
    with zipfile.ZipFile(tmp_path / "c.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("sheet.xml", " " * 10_000)
    for name in ("c.csv", "c.xlsx"):
        with pytest.raises(ValueError, match="past the limit"):
            read_cohort(tmp_path / name, "diagnosis")


def test_paths_are_relative_to_the_table_and_feed_an_extractor(read, tmp_path):
    (tmp_path / "data").mkdir()
    np.save(tmp_path / "data/a.npy", np.eye(5, 3))
    X, _ = read(f"id,series,diagnosis\n1,data/a.npy,x\n2,data\\a.npy,y\n3,{tmp_path}/data/a.npy,y")
    assert set(X.series) == {str(tmp_path / "data/a.npy")}
    assert Connectome().fit_transform(X[["series"]]).shape == (3, 3)


@pytest.mark.parametrize(
    ("pattern", "name"),
    [
        ("derivatives/{id}/anat/{id}_T1w.nii.gz", "derivatives/sub-{0}/anat/sub-{0}_T1w.nii.gz"),
        ("sub-{id}.nii", "sub-{0:03d}.nii"),
        ("{site}/{id}.nii", "{1}/{0}.nii"),
        ("{site}_{id}_rois.1D", "{1}_{0:07d}_rois.1D"),
        ("sub-{id}*.nii", "sub-{0}_run-1.nii"),
        ("**/*{id}*.nii", "deep/er/scan_{0}_bold.nii"),
        ("[raw]/{code}.nii", "[raw]/x{0}.nii"),
    ],
)
def test_patterns_find_each_subject_s_own_file(read, tmp_path, pattern, name):
    people = {10: "UM_1", 1: "UM_1", 101: "NYU"}
    expected = touch(tmp_path, *(name.format(*person) for person in people.items()))
    text = "id,site,code,diagnosis\n" + "".join(f"{i},{s},x{i},x\n" for i, s in people.items())
    assert read(text, files={"t1": pattern})[0].t1.tolist() == expected


def test_a_pattern_never_lends_a_neighbour_s_file(read, tmp_path):
    touch(tmp_path, "sub-10_run-1.nii", "sub-1a_run-1.nii")
    with pytest.warns(UserWarning, match=r"no file sub-\{id\}\*.nii \(1\): '1'"):
        X, _ = read("id,diagnosis\n1,x\n10,y\n", files={"t1": "sub-{id}*.nii"})
    assert X.index.tolist() == ["10"]


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("sub-{id}_*.nii", "Subject '1' has 2 files"),
        ("*{id}*.nii", "may belong to any of '1', '2'"),
        ("scan.nii", "Put {id} in it"),
        ("{visit}/{id}.nii", "no column 'visit'"),
        ("typo/{id}.nii", "No subject is left"),
    ],
)
def test_unusable_patterns(read, tmp_path, pattern, message):
    touch(tmp_path, "sub-1_run-1.nii", "sub-1_run-2.nii")
    with pytest.raises(ValueError, match=message):
        read("id,diagnosis\n1,x\n2,y\n", files={"t1": pattern})


def test_everyone_who_is_left_out_is_named(read, tmp_path):
    touch(tmp_path, "50002.nii", "50003.nii", "77.nii")
    (tmp_path / "iq.csv").write_text("subject,iq\n50004,90\n88,95\n50002,100\n")
    options = {"files": {"t1": "{id}.nii"}, "tables": tmp_path / "iq.csv"}
    with pytest.warns(UserWarning, match="1 rows are kept") as caught:
        X, y = read(CLEAN, **options)
    assert len(caught) == 1
    assert X.iq.to_dict() == {"0050002": 100} and y.index.equals(X.index)
    assert X.attrs["left_out"] == {
        "0050003": "no row in iq.csv",
        "0050004": "no file {id}.nii",
        "77": "a t1 file, but no row",
        "88": "only in iq.csv",
    }
    with pytest.warns(UserWarning, match="Kept with missing values"):
        X, _ = read(CLEAN, on_missing="nan", **options)
    assert X.t1.isna().tolist() == [False, False, True]
    assert X.iq.isna().tolist() == [False, True, False]
    with pytest.raises(ValueError, match=r"(?s)'0050004'.*'0050003'"):
        read(CLEAN, on_missing="raise", **options)


def test_a_column_in_two_tables_must_agree(read):
    ages = pd.DataFrame({"age": [23.5, 31, 40]}, index=IDS)
    assert read(CLEAN, tables=ages)[0].age.tolist() == [23.5, 31, 40]
    with pytest.raises(ValueError, match=r"'age'.*other values for '0050002', '0050003'"):
        read(CLEAN, tables=ages + 1)


def test_row_numbers_are_not_ids(read):
    with pytest.raises(ValueError, match="set_index"):
        read("id,diagnosis\n0,x\n1,y\n", tables=pd.DataFrame({"iq": [90, 100]}))


@pytest.mark.parametrize("seed", range(20))
def test_joins_survive_any_order_spelling_and_format(tmp_path, seed):
    rng = np.random.default_rng(seed)
    digits = rng.choice([5, 20])
    numbers = [10 ** int(digits - 1) + int(step) for step in rng.permutation(500)[:12]]
    values = rng.normal(size=(12, 4)) * 10.0 ** rng.integers(-6, 7, 4)
    truth = pd.DataFrame(values, columns=list("abcd")).assign(dx=rng.choice(["x", "y"], 12))
    truth = truth.mask(rng.random(truth.shape) < [0.1, 0.1, 0.1, 0.1, 0])

    def save(name, columns, spelling):
        table = truth[columns].assign(subject=[spelling.format(number) for number in numbers])
        table = table.iloc[rng.permutation(12), rng.permutation(len(columns) + 1)]
        sep, decimal = [",.", ";,", "\t.", "\t,"][rng.integers(4)]
        missing = rng.choice(["", "n/a", "-9999"])
        table.to_csv(tmp_path / name, sep=sep, decimal=decimal, na_rep=missing, index=False)
        return tmp_path / name, table.index

    spellings = rng.permutation(["{}", "00{}", "sub-00{}"])
    main, order = save("main.csv", ["a", "b", "dx"], spellings[0])
    other, _ = save("other.csv", ["c", "d"], spellings[1])
    paths = touch(tmp_path, *(f"{spellings[2].format(number)}.nii" for number in numbers))
    X, y = read_cohort(main, "dx", tables=[other], files={"t1": "{id}.nii"})
    np.testing.assert_array_equal(X[list("abcd")], truth.loc[order, list("abcd")])
    assert y.tolist() == truth.dx[order].tolist()
    assert X.t1.tolist() == [paths[row] for row in order]


def test_abide_s_own_tables(real_data):
    table = real_data / "abide/Phenotypic_V1_0b_preprocessed1.csv"
    volumes = real_data / "abide/freesurfer/aseg_table.tsv"
    with pytest.warns(UserWarning, match="no row in aseg_table.tsv|is read as text"):
        X, y = read_cohort(table, "DX_GROUP", tables=volumes)
    assert (len(X), len(X.attrs["left_out"]), set(y)) == (1035, 77, {1, 2})
    expected = pd.read_csv(volumes, sep="\t", index_col=0).loc[X.FILE_ID]
    np.testing.assert_allclose(X[expected.columns], expected)
    phenotypes = pd.read_csv(table, na_values=[-9999], index_col="SUB_ID")
    np.testing.assert_array_equal(X.FIQ, phenotypes.FIQ[X.index.astype(int)])
