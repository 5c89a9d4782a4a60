"""Features of the grey-level co-occurrence matrix (GLCM)."""

from itertools import product

import numpy as np

from skneuro._base.compiled import kernel

from ._firstorder import histogram
from ._spectral import spectral_radii

GLCM = (
    "Autocorrelation",
    "ClusterProminence",
    "ClusterShade",
    "ClusterTendency",
    "Contrast",
    "Correlation",
    "DifferenceAverage",
    "DifferenceEntropy",
    "DifferenceVariance",
    "Id",
    "Idm",
    "Idmn",
    "Idn",
    "Imc1",
    "Imc2",
    "InverseVariance",
    "JointAverage",
    "JointEnergy",
    "JointEntropy",
    "MaximumProbability",
    "SumAverage",
    "SumEntropy",
    "SumSquares",
    "MCC",
)
_N_FEATURES = len(GLCM)
# One of each opposite pair of steps to the 26 neighbours. A slice has pairs along four.
_DIRECTIONS = np.array([step for step in product((-1, 0, 1), repeat=3) if step > (0, 0, 0)])
_COUNT_BITS = np.arange(4096) * np.log2(np.arange(4096).clip(1))


def glcm_features(voxels: np.ndarray, levels: np.ndarray, with_mcc: bool = True) -> np.ndarray:
    """Give (bands, GLCM) from one region's (3, voxels) indices and its grey levels.

    Each feature is the mean over the directions in which the region has a pair of
    neighbours, and NaN if it has none.
    """
    pairs, bounds = _neighbour_pairs(voxels, _DIRECTIONS)
    if len(bounds) == 1:
        return np.full((len(levels), _N_FEATURES), np.nan)
    return _describe(pairs, bounds, levels, with_mcc)


@kernel()
def _neighbour_pairs(voxels: np.ndarray, directions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """List the pairs of voxels, and where each non-empty direction's pairs start."""
    # Flat positions in the region's box, with a margin of one voxel.
    positions, offsets = np.zeros(voxels.shape[1], np.intp), np.zeros(len(directions), np.intp)
    box_size = 1
    for axis in range(3):
        first = voxels[axis].min() - 1
        side = voxels[axis].max() + 2 - first
        box_size *= side
        for v in range(len(positions)):
            positions[v] = positions[v] * side + voxels[axis, v] - first
        for d in range(len(offsets)):
            offsets[d] = offsets[d] * side + directions[d, axis]
    numbers = np.zeros(box_size, np.uint32)
    for v in range(len(positions)):
        numbers[positions[v]] = v + 1
    pairs = np.empty((len(offsets) * len(positions), 2), np.uint32)
    bounds = np.zeros(len(offsets) + 1, np.intp)
    count = n_directions = 0
    for offset in offsets:
        for v in range(len(positions)):
            neighbour = numbers[np.uintp(positions[v] + offset)]
            pairs[np.uintp(count), 0] = v
            pairs[np.uintp(count), 1] = neighbour - 1
            count += neighbour > 0
        if count > bounds[n_directions]:
            n_directions += 1
            bounds[n_directions] = count
    return pairs, bounds[: n_directions + 1]


@kernel()
def _present_levels(levels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give the grey levels that occur, and each voxel's rank among them."""
    counts = histogram(levels)
    present = np.empty(len(counts), np.uintp)
    rank_of_level = np.empty(len(counts), np.uint16)
    n = 0
    for level in range(len(counts)):
        present[n], rank_of_level[level] = level, n
        n += counts[level] > 0
    ranks = np.empty(len(levels), np.uint16)
    for v in range(len(levels)):
        ranks[v] = rank_of_level[levels[v]]
    return present[:n], ranks


@kernel()
def _cooccurrences(pairs: np.ndarray, ranks: np.ndarray, n: int) -> np.ndarray:
    """Count each pair both ways, into the lower triangle of the symmetric matrix."""
    counts = np.zeros((n, n), np.uint32)
    for pair in range(len(pairs)):
        counts[ranks[pairs[pair, 0]], ranks[pairs[pair, 1]]] += 1
    for i in range(n):
        for j in range(i + 1):
            counts[i, j] += counts[j, i]
    return counts


@kernel()
def _bits(count: int) -> float:
    """Give count * log2(count)."""
    return _COUNT_BITS[np.uintp(count)] if count < len(_COUNT_BITS) else count * np.log2(count)


@kernel(error_model="numpy")
def _entropy(counts: np.ndarray, total: int) -> float:
    bits = 0.0
    for count in counts:
        bits += _bits(count)
    return (_bits(total) - bits) / total


@kernel(error_model="numpy")
def _distributions(
    counts: np.ndarray, present: np.ndarray, total: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, tuple[float, ...]]:
    """Count by level, by sum and by difference of levels; summarise the joint counts."""
    n_levels = np.intp(present[-1]) + 1
    marginal = np.zeros(len(present), np.int64)
    sums = np.zeros(2 * n_levels - 1, np.int64)
    differences = np.zeros(n_levels, np.int64)
    bits = energy = 0.0
    largest = np.int64(0)
    for i in range(len(present)):
        level = present[i]
        row = np.int64(0)
        for j in range(i):
            count = np.int64(counts[i, j])
            row += count
            marginal[j] += count
            sums[level + present[j]] += 2 * count
            differences[level - present[j]] += 2 * count
            bits += 2 * _bits(count)
            energy += 2.0 * count * count
            largest = np.maximum(largest, count)
        count = np.int64(counts[i, i])
        marginal[i] += row + count
        sums[level + level] += count
        differences[0] += count
        bits += _bits(count)
        energy += 1.0 * count * count
        largest = np.maximum(largest, count)
    joint = (_bits(total) - bits) / total, energy / total / total, largest / total
    return marginal, sums, differences, joint


@kernel(error_model="numpy")
def _sum_moments(sums: np.ndarray, total: int) -> tuple[float, ...]:
    """Give the mean of i + j, for levels counted from 1, and central moments 2 to 4."""
    weighted = 0
    for k in range(len(sums)):
        weighted += k * sums[k]
    mean = weighted / total
    second = third = fourth = 0.0
    for k in range(len(sums)):
        deviation = k - mean
        square = sums[k] * deviation * deviation
        second += square
        third += square * deviation
        fourth += square * deviation * deviation
    return mean + 2, second / total, third / total, fourth / total


@kernel(error_model="numpy")
def _direction_features(
    marginal: np.ndarray,
    sums: np.ndarray,
    differences: np.ndarray,
    joint: tuple[float, ...],
    total: int,
) -> tuple[float, ...]:
    """Give one direction's features in the order of GLCM, but for MCC."""
    joint_entropy, joint_energy, maximum_probability = joint
    sum_average, tendency, shade, prominence = _sum_moments(sums, total)
    average = contrast = id_ = idm = idmn = idn = inverse_variance = 0.0
    for k in range(len(differences)):
        p, relative = differences[k] / total, k / len(differences)
        average += p * k
        contrast += p * k * k
        id_ += p / (1 + k)
        idm += p / (1 + k * k)
        idmn += p / (1 + relative * relative)
        idn += p / (1 + relative)
        inverse_variance += p / (k * k) if k else 0.0
    # The matrix is symmetric, so the moments of i and j follow from i + j and i - j.
    mean = sum_average / 2
    variance, covariance = (tendency + contrast) / 4, (tendency - contrast) / 4
    entropy = _entropy(marginal, total)
    information = max(2 * entropy - joint_entropy, 0.0)
    return (
        covariance + mean * mean,
        prominence,
        shade,
        tendency,
        contrast,
        covariance / variance if variance else 1.0,
        average,
        _entropy(differences, total),
        max(contrast - average * average, 0.0),
        id_,
        idm,
        idmn,
        idn,
        -information / entropy if entropy else 0.0,
        np.sqrt(-np.expm1(-2 * information)),
        inverse_variance,
        mean,
        joint_energy,
        joint_entropy,
        maximum_probability,
        sum_average,
        _entropy(sums, total),
        variance,
    )


@kernel(error_model="numpy")
def _deflate(counts: np.ndarray, marginal: np.ndarray, total: int, out: np.ndarray) -> None:
    """Write D^-1/2 P D^-1/2 less its leading eigenvector, so that MCC is its radius."""
    n = len(marginal)
    weights = np.empty(n)
    for i in range(n):
        weights[i] = 1 / np.sqrt(marginal[i]) if marginal[i] else 0.0
    for i in range(n):
        share = marginal[i] / total
        for j in range(i + 1):
            out[i, j] = (counts[i, j] - share * marginal[j]) * weights[i] * weights[j]


@kernel(error_model="numpy")
def _describe(
    pairs: np.ndarray, bounds: np.ndarray, levels: np.ndarray, with_mcc: bool
) -> np.ndarray:
    n_directions = len(bounds) - 1
    # Whole vectors of matrices are faster than fewer with a remainder.
    lanes = 16 if n_directions > 4 else 4
    out = np.zeros((len(levels), _N_FEATURES))
    for band in range(len(levels)):
        present, ranks = _present_levels(levels[band])
        n = len(present)
        deflated = np.zeros((n, n, lanes if with_mcc else 0))
        for direction in range(n_directions):
            start, stop = bounds[direction], bounds[direction + 1]
            total = 2 * (stop - start)
            counts = _cooccurrences(pairs[start:stop], ranks, n)
            marginal, sums, differences, joint = _distributions(counts, present, total)
            features = _direction_features(marginal, sums, differences, joint, total)
            for column, feature in enumerate(features):
                out[band, column] += feature
            if with_mcc:
                _deflate(counts, marginal, total, deflated[:, :, direction])
        if with_mcc:
            for radius in spectral_radii(deflated)[:n_directions]:
                out[band, -1] += radius if n > 1 else 1.0
        for column in range(_N_FEATURES):
            out[band, column] /= n_directions
    return out
