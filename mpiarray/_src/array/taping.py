"""What the rest of the package knows of the tapes that gradients record on."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Protocol


class Recorder(Protocol):
    concealed: list[Any]
    """Weak references to the small automatic arrays that it has kept from NumPy."""

    def __call__(self, operation: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        """Run a base operation. The tape is off the stack meanwhile."""

    def follows(self, array: Any) -> bool:
        """Whether it must see every use of this array."""

    def before_look(self, array: Any, how: str) -> None:
        """Called before the program gets values or memory other than by an operation."""

    def settle(self, arrays: Sequence[Any]) -> None:
        """Bring them up to date, before they are used off the tape."""

    def before_draw(self) -> None:
        """Called before one of our generators draws."""


tapes: list[Recorder] = []
"""The innermost is the last."""


def is_taped(array: Any) -> bool:
    return bool(tapes) and any(tape.follows(array) for tape in tapes)


def before_look(array: Any, how: str) -> None:
    for tape in tapes:
        tape.before_look(array, how)


def before_draw() -> None:
    for tape in tapes:
        tape.before_draw()


@contextlib.contextmanager
def off_the_tapes() -> Iterator[None]:
    suspended, tapes[:] = tapes[:], []
    try:
        yield
    finally:
        tapes[:] = suspended
