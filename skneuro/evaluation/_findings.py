"""What a check has to say."""

from typing import Literal, NamedTuple

CHECKS = {
    "same_person": "Same person on both sides",
    "identical_scans": "Identical scans on both sides",
    "giveaway_columns": "Columns that give the label away",
    "supervised_step": "Supervised step before tuning",
    "inner_groups": "Groups in inner splits",
    "confounds": "Score without imaging",
    "permutation": "Shuffled labels",
}


class Finding(NamedTuple):
    """The outcome of one check. A leak between training and test subjects is raised instead."""

    status: Literal["passed", "warning", "not run"]
    detail: str
