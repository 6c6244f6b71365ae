"""Whether two arrays share memory."""

from typing import Any

import numpy as np

from ...ops.memory import have_common_memory
from ..declaring import implements


@implements(np.may_share_memory)
def may_share_memory(a: Any, b: Any, /, max_work: int = 0) -> bool:
    """Whether the bounds of their memory overlap. Collective, unless they have one base."""
    return have_common_memory(a, b, False)


@implements(np.shares_memory)
def shares_memory(a: Any, b: Any, /, max_work: int = -1) -> bool:
    """Whether they have an element in common. Collective, unless they have one base."""
    return have_common_memory(a, b, True)
