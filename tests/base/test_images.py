import gzip

import nibabel as nib
import numpy as np
import pytest

from skneuro._base.images import load_image, read_voxels

VOXELS = np.random.default_rng(0).normal(100, 20, (70, 80, 90)).astype(np.float32)
AFFINE = np.diag([2.0, -3, 4, 1])


def read(path):
    return read_voxels(load_image(path))


@pytest.mark.parametrize("dtype", [None, np.float32, np.float64])
@pytest.mark.parametrize("stored", ["<i2", ">i2", "u1", ">f4", "<f8"])
@pytest.mark.parametrize("name", ["scan.nii.gz", "scan.img.gz"])
def test_compressed_voxels_are_nibabels(tmp_path, name, stored, dtype):
    header = nib.Nifti1Header(endianness=">" if ">" in stored else "<")
    header.set_data_dtype(stored)
    nib.save(nib.Nifti1Image(VOXELS, AFFINE, header), tmp_path / name)
    expected = np.asarray(nib.load(tmp_path / name).dataobj, dtype)
    np.testing.assert_array_equal(
        read_voxels(load_image(tmp_path / name), dtype), expected, strict=True
    )


def test_mgz_keeps_its_voxels_affine_and_tr(tmp_path):
    image = nib.MGHImage(VOXELS.reshape(70, 80, 9, 10), AFFINE)
    image.header["tr"] = 2500
    nib.save(image, tmp_path / "run.mgz")
    loaded = load_image(tmp_path / "run.mgz")
    np.testing.assert_array_equal(read_voxels(loaded), image.dataobj)
    np.testing.assert_allclose(loaded.affine, AFFINE)
    assert loaded.header.get_zooms()[3] == 2500


def test_a_file_compressed_in_parts(tmp_path):
    data = nib.Nifti1Image(VOXELS, AFFINE).to_bytes()
    (tmp_path / "scan.nii.gz").write_bytes(gzip.compress(data[:999]) + gzip.compress(data[999:]))
    np.testing.assert_array_equal(read(tmp_path / "scan.nii.gz"), VOXELS)


def flipped(data):
    middle = len(data) // 2
    return data[:middle] + bytes([data[middle] ^ 1]) + data[middle + 1 :]


@pytest.mark.parametrize("name", ["scan.nii.gz", "scan.mgz"])
@pytest.mark.parametrize(
    "damage",
    [
        flipped,
        lambda data: b"",
        lambda data: data[:50],
        lambda data: data[: len(data) // 2],
        lambda data: data[:-4],
        lambda data: gzip.compress(gzip.decompress(data)[:100]),
        lambda data: gzip.compress(gzip.decompress(data)[:-5000]),
        lambda data: gzip.compress(b"not an image" * 100),
        lambda data: b"not an image" * 100,
    ],
)
def test_damage_is_an_error_and_never_wrong_voxels(tmp_path, name, damage):
    path = tmp_path / name
    nib.save(nib.Nifti1Image(VOXELS, AFFINE), path)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(ValueError, match="truncated, damaged or not an image"):
        read(path)
