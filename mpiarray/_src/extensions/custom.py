"""`blockwise`, for users' own functions of blocks."""

from ..numpy.declaring import extension
from ..ops import custom

blockwise = extension(custom.blockwise)
