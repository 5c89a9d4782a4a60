from ._classification import sensitivity as sensitivity
from ._classification import specificity as specificity
from ._comparison import corrected_ttest as corrected_ttest
from ._comparison import delong_test as delong_test
from ._images import dice as dice
from ._images import psnr as psnr
from ._images import ssim as ssim
