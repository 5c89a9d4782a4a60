from ._classifier import make_classifier as make_classifier
from ._connectome_mkl import make_connectome_mkl as make_connectome_mkl
from ._cross_srgan import make_cross_srgan as make_cross_srgan
from ._multibranch_gcn import make_multibranch_gcn as make_multibranch_gcn
from ._radiomics_gcn import make_radiomics_gcn as make_radiomics_gcn
