from ._abide import fetch_abide as fetch_abide
from ._bids import read_bids as read_bids
from ._cohort import read_cohort as read_cohort
from ._freesurfer import read_freesurfer as read_freesurfer
from ._freesurfer_tables import read_freesurfer_tables as read_freesurfer_tables
from ._simulation import make_cohort as make_cohort
from ._slices import make_slice_cohort as make_slice_cohort
