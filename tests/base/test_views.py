import numpy as np
import pandas as pd
import pytest

from skneuro import make_views
from skneuro._base.scaling import apply_scaling, fit_scaling
from skneuro._base.splits import holdout_split, inner_splits
from skneuro._base.validation import as_numbers, encode_labels
from skneuro._base.views import resolve_views

TABLE = pd.DataFrame({"a__x": [1, 2], "b__x__y": [3, 4], "a__z": [5, 6], "age": [7, 8]})


def as_lists(views):
    return {name: positions.tolist() for name, positions in views.items()}


def test_views_from_prefixes():
    assert as_lists(resolve_views(TABLE)) == {"a": [0, 2], "b": [1], "features": [3]}


def test_views_by_name_position_slice_and_mask():
    views = {"p": "age", "q": [0, 1], "r": slice(1, 3), "s": [True, False, False, True]}
    assert as_lists(resolve_views(TABLE, views)) == {
        "p": [3],
        "q": [0, 1],
        "r": [1, 2],
        "s": [0, 3],
    }
    with pytest.raises(ValueError, match="View 'p' names columns that X lacks"):
        resolve_views(TABLE, {"p": ["sex"]})
    with pytest.raises(ValueError, match="View 'p' names a column twice"):
        resolve_views(TABLE, {"p": [0, 1, 0]})
    with pytest.raises(ValueError, match="views is empty"):
        resolve_views(TABLE, {})


@pytest.mark.parametrize("columns", ["age", ["age"], 3, [3]])
def test_make_views_takes_one_column_by_name_or_position(columns):
    views = make_views(person=("passthrough", columns)).fit_transform(TABLE)
    assert views.to_dict("list") == {"person__age": [7, 8]}


def test_make_views_wants_pairs():
    with pytest.raises(ValueError, match="must be a pair"):
        make_views(edges="passthrough")


def test_numbers_from_nullable_columns_and_not_from_text():
    table = pd.DataFrame({"n": pd.array([1, None], dtype="Int64"), "flag": [True, False]})
    np.testing.assert_array_equal(as_numbers(table), [[1, 1], [np.nan, 0]])
    with pytest.raises(ValueError, match="Columns 'site' do not hold numbers"):
        as_numbers(table.assign(site=["A", "B"]))


def test_an_infinite_value_is_located():
    table = pd.DataFrame({"icv": [1, 2], "ratio": [0.5, np.inf]}, ["sub-1", "sub-2"])
    with pytest.raises(ValueError, match="Subject 'sub-2': column 'ratio' holds infinity"):
        as_numbers(table)


def test_unlabelled_subjects_are_named():
    with pytest.raises(ValueError, match="'sub-2' have no label"):
        encode_labels(pd.Series({"sub-1": "MCI", "sub-2": None}), TABLE)


def test_auto_scaling_shares_one_unit_and_separates_mixed_ones():
    X = np.random.default_rng(0).normal(size=(50, 3))
    shared = fit_scaling(X * [1, 2, 3])
    assert len(set(shared["scale"])) == 1
    assert apply_scaling(X * [1, 2, 3], shared).var(axis=0).mean() == pytest.approx(1)
    mixed = X * [1, 20, 300]
    np.testing.assert_allclose(apply_scaling(mixed, fit_scaling(mixed)).std(axis=0), 1)


def test_scaling_imputes_and_ignores_what_never_varied():
    scaling = fit_scaling(np.array([[1, 0.1, np.nan], [3, 0.1, np.nan], [np.nan, 0.1, np.nan]]))
    scaled = apply_scaling(np.array([[np.nan, 9, 9], [4, 9, 9]]), scaling)
    np.testing.assert_array_equal(scaled, [[0, 0, 0], [2, 0, 0]])


@pytest.mark.parametrize("seed", range(10))
def test_inner_splits_keep_people_whole(seed):
    rng = np.random.default_rng(seed)
    people = rng.integers(12, size=40)
    splits = inner_splits(10, people % 3, people, seed)
    assert 2 <= len(splits) <= 4
    for train, test in splits:
        assert not set(people[train]) & set(people[test])
        assert len(set(people[train] % 3)) == len(set(people[test] % 3)) == 3


def test_no_split_when_a_class_has_one_subject():
    assert holdout_split(np.array([0, 0, 0, 1]), 0.2) is None


def test_a_split_may_be_given_as_masks():
    first = np.arange(6) < 4
    ((train, test),) = inner_splits([(first, ~first)], np.arange(6) % 2)
    assert (train.tolist(), test.tolist()) == ([0, 1, 2, 3], [4, 5])


def test_groups_may_be_a_table_of_one_column_but_have_no_gaps():
    people, y = pd.Series(list("aabbccdd"), list("stuvwxyz")), np.arange(8) // 4
    np.testing.assert_equal(inner_splits(2, y, people.to_frame(), 0), inner_splits(2, y, people, 0))
    with pytest.raises(ValueError, match="Subjects 'u', 'v' have no value in groups"):
        inner_splits(2, y, people.mask(people == "b"))
