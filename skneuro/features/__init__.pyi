from ._combat import ComBat as ComBat
from ._confounds import ConfoundRegressor as ConfoundRegressor
from ._fisher import FisherSelector as FisherSelector
from ._manifold_fusion import ManifoldFusion as ManifoldFusion
