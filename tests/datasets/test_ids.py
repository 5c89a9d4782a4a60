import pytest

from skneuro.datasets._ids import match_ids


@pytest.mark.parametrize(
    "spelling", ["50002", "0050002", "sub-0050002", "SUB-50002", 50002, 50002.0, "UM_1_0050002"]
)
def test_spellings_of_one_id_match_both_ways(spelling):
    assert match_ids([spelling], ["7", "0050002"], "table").tolist() == [1]
    assert match_ids(["7", "0050002"], [spelling], "table").tolist() == [-1, 0]


@pytest.mark.parametrize(
    ("wanted", "available"),
    [
        ([str(10**19)], [str(10**19 + 1)]),
        (["2"], ["S01_2"]),
        (["50002"], ["NYU_50002", "UM_50002"]),
        (["NYU_50002", "UM_50002"], ["50002"]),
        (["NYU_50002"], ["UM_50002"]),
        (["1.10"], ["1.1"]),
    ],
)
def test_ids_that_only_look_alike_do_not_match(wanted, available):
    assert set(match_ids(wanted, available, "table")) == {-1}
