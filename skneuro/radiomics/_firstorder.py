"""First-order features: statistics of a region's intensities."""

import numpy as np

from skneuro._base.compiled import kernel

FIRSTORDER = (
    "10Percentile",
    "90Percentile",
    "Energy",
    "Entropy",
    "InterquartileRange",
    "Kurtosis",
    "Maximum",
    "Mean",
    "MeanAbsoluteDeviation",
    "Median",
    "Minimum",
    "Range",
    "RobustMeanAbsoluteDeviation",
    "RootMeanSquared",
    "Skewness",
    "StandardDeviation",
    "TotalEnergy",
    "Uniformity",
    "Variance",
)
_N_FEATURES = len(FIRSTORDER)


def firstorder_features(values: np.ndarray, levels: np.ndarray, voxel_volume: float) -> np.ndarray:
    """Give (bands, FIRSTORDER) from one region's (bands, voxels) values and grey levels."""
    return _describe(np.sort(values, axis=1), levels, voxel_volume)


@kernel()
def _percentile(ordered: np.ndarray, percent: float) -> float:
    position = (len(ordered) - 1) * (percent / 100)
    below = int(position)
    above = min(below + 1, len(ordered) - 1)
    return ordered[below] + (position - below) * (ordered[above] - ordered[below])


@kernel(fastmath={"reassoc"}, error_model="numpy")
def _moments(ordered: np.ndarray) -> tuple[float, ...]:
    """Give the mean, the mean absolute deviation, and central moments 2 to 4."""
    n = len(ordered)
    total = 0.0
    for v in range(n):
        total += ordered[v]
    # A rounded mean would give a flat region a spread.
    mean = ordered[0] if n and ordered[0] == ordered[-1] else total / n
    absolute = second = third = fourth = 0.0
    for v in range(n):
        deviation = ordered[v] - mean
        square = deviation * deviation
        absolute += abs(deviation)
        second += square
        third += square * deviation
        fourth += square * square
    return mean, absolute / n, second / n, third / n, fourth / n


@kernel()
def _between(ordered: np.ndarray, low: float, high: float) -> np.ndarray:
    start, stop = 0, len(ordered)
    while start < stop and ordered[start] < low:
        start += 1
    while start < stop and ordered[stop - 1] > high:
        stop -= 1
    return ordered[start:stop]


@kernel()
def histogram(levels: np.ndarray) -> np.ndarray:
    """Count the voxels at each grey level, up to the highest."""
    highest = 0
    for v in range(len(levels)):
        highest = max(highest, levels[v])
    counts = np.zeros(highest + 1, np.int64)
    for level in levels:
        counts[level] += 1
    return counts


@kernel(error_model="numpy")
def _describe(ordered_bands: np.ndarray, levels: np.ndarray, voxel_volume: float) -> np.ndarray:
    out = np.empty((len(levels), _N_FEATURES))
    for band in range(len(levels)):
        ordered = ordered_bands[band]
        n = len(ordered)
        mean, deviation, variance, third, fourth = _moments(ordered)
        mean_square = variance + mean * mean
        p10, p90 = _percentile(ordered, 10.0), _percentile(ordered, 90.0)
        entropy = uniformity = 0.0
        for count in histogram(levels[band]):
            if count:
                entropy -= count / n * np.log2(count / n)
                uniformity += (count / n) ** 2
        features = (
            p10,
            p90,
            n * mean_square,
            entropy,
            _percentile(ordered, 75.0) - _percentile(ordered, 25.0),
            fourth / variance**2 if variance else 0.0,
            ordered[-1],
            mean,
            deviation,
            _percentile(ordered, 50.0),
            ordered[0],
            ordered[-1] - ordered[0],
            _moments(_between(ordered, p10, p90))[1],
            np.sqrt(mean_square),
            third / variance**1.5 if variance else 0.0,
            np.sqrt(variance),
            n * mean_square * voxel_volume,
            uniformity,
            variance,
        )
        for column, feature in enumerate(features):
            out[band, column] = feature
    return out
