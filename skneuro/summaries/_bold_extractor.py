"""What the extractors of BOLD runs share: their columns, and their denoising parameters."""

import contextlib
import os
import re
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from nibabel.spatialimages import SpatialImage

from skneuro._base.cells import cell_path, is_blank, is_image, is_path, object_column
from skneuro._base.extractor import Extractor, validate_table
from skneuro._base.messages import about, quote
from skneuro._base.sklearn_private import Interval, StrOptions
from skneuro._base.subject_map import blame, find_present
from skneuro.datasets._sidecars import Sidecars, fmriprep_mask

from ._confounds import STRATEGIES
from ._repetition_time import LONGEST, SHORTEST, repetition_time
from ._run import open_run, read_mask

IMAGE_CONSTRAINT = [None, str, os.PathLike, SpatialImage]
_IMAGE_NAME = re.compile(r"\.(nii|mgh|mgz|hdr|img|mnc|head|brik)(\.gz|\.bz2)?$", re.IGNORECASE)


class BoldExtractor(Extractor):
    """An extractor of a column of 4-D images, and of optional TRs, masks and confounds."""

    t_r: float | None
    mask_img: Any
    denoise_strategy: Any
    detrend: bool
    high_pass: float | None
    low_pass: float | None

    _parameter_constraints: dict[str, Any] = {
        **Extractor._parameter_constraints,
        "t_r": [None, Interval(Real, SHORTEST, LONGEST, closed="both")],
        "mask_img": IMAGE_CONSTRAINT,
        "denoise_strategy": [StrOptions({"auto", *STRATEGIES}), dict, list, tuple],
        "detrend": ["boolean"],
        "high_pass": [None, Interval(Real, 0, None, closed="neither")],
        "low_pass": [None, Interval(Real, 0, None, closed="neither")],
    }

    def _fit_columns(self, X: Any) -> None:
        """Record what each column holds, and the shared mask."""
        if self.high_pass and self.low_pass and self.high_pass >= self.low_pass:
            raise ValueError(
                f"high_pass ({self.high_pass}) must be below low_pass ({self.low_pass}): they are "
                "the lowest and the highest frequency to keep."
            )
        table = validate_table(self, X, reset=True, max_columns=4)
        roles = ["bold", *(_role(column) for _, column in table.iloc[:, 1:].items())]
        for role in set(roles):
            if roles.count(role) > 1:
                names = [quote(n) for n, r in zip(table.columns, roles, strict=True) if r == role]
                raise ValueError(
                    f"Columns {' and '.join(names)} would each be read as {role!r}. Give the runs "
                    "first, then at most one column each of TRs, masks and confounds."
                )
        if self.denoise_strategy != "auto" and "confounds" not in roles:
            raise ValueError("denoise_strategy is set, but X has no column of confounds. Add one.")
        self.column_roles_ = roles
        self.mask_ = None
        if self.mask_img is not None:
            with about("mask_img"):
                self.mask_ = read_mask(self.mask_img)._asdict()

    def _inputs(self, X: Any, *, needs_t_r: bool) -> pd.DataFrame:
        """Return each subject's run, TR, mask and confounds.

        Whatever is found beside a file becomes a cell here, so that it reaches the cache's key.
        Headers are checked too, so that a fault in one shows before any long work.
        """
        table = validate_table(self, X, reset=False).set_axis(self.column_roles_, axis=1)
        # Only a TR can be found elsewhere. A run without its confounds would be left noisy.
        scans = table.drop(columns="t_r", errors="ignore")
        inputs = np.full((len(table), 4), None)
        sidecars = Sidecars()
        records = table.astype(object).to_dict("records")
        for row in find_present(scans, self.on_missing):
            cells = records[row]
            bold, confounds = cells["bold"], cells.get("confounds")
            with blame(table.index[row], bold):
                image = open_run(bold)
                given = self.t_r if is_blank(cells.get("t_r")) else _number(cells["t_r"])
                t_r = repetition_time(given, bold, image, sidecars) if needs_t_r else None
            mask = cells.get("mask")
            if mask is None and self.mask_ is None:
                mask = fmriprep_mask(cell_path(bold))
            inputs[row] = object_column([bold, t_r, mask, confounds])
        return pd.DataFrame(inputs, index=table.index, dtype=object)

    def _denoising(self) -> dict[str, Any]:
        names = ("denoise_strategy", "detrend", "high_pass", "low_pass")
        return {name: getattr(self, name) for name in names} | {"mask": self.mask_}


def _role(column: pd.Series) -> str:
    cell = next((_number(cell) for cell in column if not is_blank(cell)), np.nan)
    if isinstance(cell, Real):
        return "t_r"
    is_volume = is_image(cell) or (isinstance(cell, np.ndarray) and cell.ndim > 2)
    return "mask" if is_volume or (is_path(cell) and _IMAGE_NAME.search(str(cell))) else "confounds"


def _number(cell: Any) -> Any:
    """Turn text that spells a number into that number."""
    with contextlib.suppress(ValueError):
        return float(cell) if isinstance(cell, str) else cell
    return cell
