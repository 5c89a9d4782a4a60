import nibabel as nib
import numpy as np
import pandas as pd
import pytest

from skneuro import RadiomicsExtractor

FEATURES = ["firstorder", "glcm", "Imc1", "Imc2"]
IBSI_NAMES = {
    "stat_mean": "Mean",
    "stat_var": "Variance",
    "stat_skew": "Skewness",
    "stat_kurt": "Kurtosis",
    "stat_median": "Median",
    "stat_min": "Minimum",
    "stat_p10": "10Percentile",
    "stat_p90": "90Percentile",
    "stat_max": "Maximum",
    "stat_iqr": "InterquartileRange",
    "stat_range": "Range",
    "stat_mad": "MeanAbsoluteDeviation",
    "stat_rmad": "RobustMeanAbsoluteDeviation",
    "stat_energy": "Energy",
    "stat_rms": "RootMeanSquared",
    "ih_entropy": "Entropy",
    "ih_uniformity": "Uniformity",
    "cm_joint_max_3D_avg": "MaximumProbability",
    "cm_joint_avg_3D_avg": "JointAverage",
    "cm_joint_var_3D_avg": "SumSquares",
    "cm_joint_entr_3D_avg": "JointEntropy",
    "cm_diff_avg_3D_avg": "DifferenceAverage",
    "cm_diff_var_3D_avg": "DifferenceVariance",
    "cm_diff_entr_3D_avg": "DifferenceEntropy",
    "cm_sum_avg_3D_avg": "SumAverage",
    "cm_sum_entr_3D_avg": "SumEntropy",
    "cm_energy_3D_avg": "JointEnergy",
    "cm_contrast_3D_avg": "Contrast",
    "cm_inv_diff_3D_avg": "Id",
    "cm_inv_diff_norm_3D_avg": "Idn",
    "cm_inv_diff_mom_3D_avg": "Idm",
    "cm_inv_diff_mom_norm_3D_avg": "Idmn",
    "cm_inv_var_3D_avg": "InverseVariance",
    "cm_corr_3D_avg": "Correlation",
    "cm_auto_corr_3D_avg": "Autocorrelation",
    "cm_clust_tend_3D_avg": "ClusterTendency",
    "cm_clust_shade_3D_avg": "ClusterShade",
    "cm_clust_prom_3D_avg": "ClusterProminence",
    "cm_info_corr1_3D_avg": "Imc1",
    "cm_info_corr2_3D_avg": "Imc2",
}


def extract(image, labels, **settings):
    extractor = RadiomicsExtractor(bands="original", features=FEATURES, **settings)
    values = extractor.set_output(transform="pandas").fit_transform([(image, labels)]).iloc[0]
    return values.rename(lambda column: column.rpartition("_")[2])


def read_nrrd(path, shift=0):
    voxels, header = pytest.importorskip("nrrd").read(str(path))
    affine = nib.affines.from_matvec(header["space directions"].T, header["space origin"])
    return nib.Nifti1Image(voxels + shift, affine)


def test_ibsi_phantom(real_data):
    folder = real_data / "radiomics/ibsi_phantom"
    published = pd.read_csv(folder / "reference_values.csv", sep=";", index_col="tag")
    values = extract(folder / "phantom.nii.gz", folder / "mask.nii.gz", bin_width=1)
    values["Kurtosis"] -= 3  # IBSI's is the excess
    for tag, name in IBSI_NAMES.items():
        assert float(f"{values[name]:.3g}") == published.loc[tag, "reference value"], name


@pytest.mark.parametrize("case", ["brain1", "brain2"])
@pytest.mark.parametrize(
    ("feature_class", "variant", "shift", "settings"),
    [
        ("firstorder", "", 2000, {"bin_width": 25}),  # its voxelArrayShift enters three features
        ("glcm", "", 0, {"bin_width": 25}),
        ("glcm", "_FBN", 0, {"bin_count": 64}),
        ("glcm", "_flatRegion", 0, {"bin_width": 5000}),
        *[
            (
                name,
                "_normalization",
                0,
                {"bin_width": 5, "normalize": "image", "normalize_scale": 100},
            )
            for name in ("firstorder", "glcm")
        ],
    ],
)
def test_pyradiomics_baselines(real_data, case, feature_class, variant, shift, settings):
    folder = real_data / "radiomics/pyradiomics"
    published = pd.read_csv(folder / f"baseline_{feature_class}.csv", index_col=0)[case + variant]
    published = published.filter(like=f"original_{feature_class}_").astype(float)
    published = published.rename(lambda row: row.rpartition("_")[2])
    image, labels = folder / f"{case}_image.nrrd", read_nrrd(folder / f"{case}_label.nrrd")
    values = extract(read_nrrd(image), labels, **settings)
    if shift:
        energies = ["Energy", "TotalEnergy", "RootMeanSquared"]
        values[energies] = extract(read_nrrd(image, shift), labels, **settings)[energies]
    assert len(published) >= 18
    np.testing.assert_allclose(values[published.index], published, rtol=1e-6, atol=1e-9)
