import json

import numpy as np
import pandas as pd
import pytest

from tests.summaries.reference import as_image, smooth_run


@pytest.fixture
def fmriprep(tmp_path):
    """A run, mask and confounds, named and laid out as fMRIPrep writes them."""
    rng = np.random.default_rng(0)
    n_volumes = 90
    signals = [f"{kind}_{axis}" for kind in ("trans", "rot") for axis in "xyz"]
    table = {}
    for name in ["global_signal", "csf", "white_matter", *signals]:
        values = pd.Series(rng.normal(size=n_volumes)) * (1e-3 if "rot" in name else 1)
        values += 0 if name in signals else 900
        table |= {
            name: values,
            f"{name}_derivative1": values.diff(),
            f"{name}_power2": values**2,
            f"{name}_derivative1_power2": values.diff() ** 2,
        }
    components = [f"a_comp_cor_{i:02d}" for i in range(6)]
    table = pd.DataFrame(table | {name: rng.normal(size=n_volumes) for name in components})
    table["cosine00"] = np.cos(np.pi * (np.arange(n_volumes) + 0.5) / n_volumes)
    table["non_steady_state_outlier00"] = (table.index == 0).astype(int)
    table["std_dvars"] = np.where(table.index == 0, np.nan, 1.0)
    table["framewise_displacement"] = table["std_dvars"] * np.where(table.index == 40, 2, 0.1)

    data, mask = smooth_run(n_volumes=n_volumes)
    data += rng.normal(size=(*mask.shape, 2)) @ table[["trans_x", "csf"]].to_numpy().T % 50
    stem = "sub-01_task-rest"
    files = {
        "bold": tmp_path / f"{stem}_space-MNI_desc-preproc_bold.nii.gz",
        "mask": tmp_path / f"{stem}_space-MNI_desc-brain_mask.nii.gz",
        "confounds": tmp_path / f"{stem}_desc-confounds_timeseries.tsv",
    }
    as_image(data).to_filename(files["bold"])
    as_image(mask.astype(np.uint8)).to_filename(files["mask"])
    table.to_csv(files["confounds"], sep="\t", index=False, na_rep="n/a")
    about = {
        name: {"Mask": "combined", "Method": "aCompCor", "Retained": True} for name in components
    }
    files["confounds"].with_suffix(".json").write_text(json.dumps(about))
    return files
