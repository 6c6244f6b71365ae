"""One rank's exception, on its way to the others."""

import pickle
from typing import NamedTuple


class Failure(NamedTuple):
    """An exception in a form that any rank can unpickle."""

    pickled: bytes

    @staticmethod
    def of(error: Exception) -> "Failure":
        try:
            pickled = pickle.dumps(error)
            pickle.loads(pickled)
        except Exception:
            pickled = pickle.dumps(RuntimeError(f"{type(error).__name__}: {error}"))
        return Failure(pickled)

    def rebuilt(self, rank: int) -> Exception:
        error = pickle.loads(self.pickled)
        error.add_note(f"(found on rank {rank})")
        return error
