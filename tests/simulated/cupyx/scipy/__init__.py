from contextlib import contextmanager

from cupy.linalg import _on_failure

import cupyx


@contextmanager
def errstate(*, linalg=None):
    _on_failure.append(linalg or _on_failure[-1])
    try:
        yield
    finally:
        _on_failure.pop()


cupyx.errstate = errstate
