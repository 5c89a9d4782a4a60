from . import datasets as datasets
from . import inspection as inspection
from . import metrics as metrics
from . import pipelines as pipelines
from . import plotting as plotting
from ._base.views import make_views as make_views
from .connectome import Connectome as Connectome
from .evaluation import evaluate as evaluate
from .features import ComBat as ComBat
from .features import ConfoundRegressor as ConfoundRegressor
from .features import FisherSelector as FisherSelector
from .features import ManifoldFusion as ManifoldFusion
from .graph import NeighborsGraph as NeighborsGraph
from .graph import PhenotypeGraph as PhenotypeGraph
from .graph import SqrtCosineGraph as SqrtCosineGraph
from .neural import AutoencoderClassifier as AutoencoderClassifier
from .neural import BrainSummaryCNN as BrainSummaryCNN
from .neural import CrossModalGNNClassifier as CrossModalGNNClassifier
from .neural import CrossModalSRGAN as CrossModalSRGAN
from .neural import MultiBranchGCNClassifier as MultiBranchGCNClassifier
from .neural import PopulationGCNClassifier as PopulationGCNClassifier
from .neural import StackedAutoencoder as StackedAutoencoder
from .radiomics import RadiomicsExtractor as RadiomicsExtractor
from .summaries import BrainSummaries as BrainSummaries
from .summaries import RegionSeries as RegionSeries
from .svm import MultiKernelSVM as MultiKernelSVM
from .svm import MultiKernelSVMCV as MultiKernelSVMCV

__version__: str
__all__: list[str]
