import numpy as np
import pandas as pd
import pytest

from skneuro import Connectome
from skneuro.datasets import make_cohort
from skneuro.inspection import connection_matrix, group_networks, hubs


def connections(n_regions):
    rows = [("p", "1", str(end), False) for end in (2, 3, 4)] + [("g", "5", "2", True)]
    table = pd.DataFrame(rows, columns=["view", "source", "target", "directed"])
    table.attrs["regions"] = {view: list(map(str, range(n_regions))) for view in "pg"}
    return table.assign(frequency=1.0)


def test_hubs_are_a_share_of_all_regions():
    assert hubs(connections(20))["degree"].to_dict() == {"1": 3}
    assert hubs(connections(40))["degree"].to_dict() == {"1": 3, "2": 2}
    assert hubs(connections(20), view="g")["degree"].to_dict() == {"2": 1, "5": 1}
    assert len(hubs(connections(20), fraction=1)) == 5
    assert hubs(connections(20).head(0)).empty


def test_matrices_keep_direction_and_refuse_mixed_atlases():
    table = connections(6)
    matrix = connection_matrix(table)
    assert [matrix.loc[a, b] for a, b in ("12", "21", "52", "25")] == [1, 1, 1, 0]
    table.attrs["regions"]["g"].append("6")
    with pytest.raises(ValueError, match="Pass view"):
        connection_matrix(table)
    assert connection_matrix(table, view="g").shape == (7, 7)


def test_group_networks_are_mean_correlations():
    X, y = make_cohort(12, n_regions=6, random_state=0)
    network = group_networks(Connectome(), X["series"], y)[1]
    expected = np.mean([np.corrcoef(series.T) for series in X["series"][y == 1]], 0) - np.eye(6)
    np.testing.assert_allclose(network, expected, atol=1e-6)
    degrees = abs(expected).sum(axis=0)
    assert hubs(network)["degree"].to_dict() == {
        str(degrees.argmax()): pytest.approx(degrees.max())
    }
