"""Writing LLVM's intermediate representation as text. No text of a user's ever enters it."""

import contextlib
import itertools
from collections.abc import Iterator, Sequence


class Code:
    """The body of one function, and the declarations that it needs."""

    def __init__(self) -> None:
        self.lines = ["entry:"]
        self.declarations: dict[str, None] = {}
        self._label, self._numbers = "entry", itertools.count()

    def do(self, instruction: str) -> None:
        self.lines.append(instruction)

    def value(self, instruction: str) -> str:
        name = f"%v{next(self._numbers)}"
        self.lines.append(f"{name} = {instruction}")
        return name

    def stack(self, nbytes: int) -> str:
        name = f"%v{next(self._numbers)}"
        self.lines.insert(1, f"{name} = alloca i8, i64 {nbytes}, align 64")
        return name

    def call(self, kind: str, name: str, *arguments: tuple[str, str]) -> str:
        """Of one of LLVM's intrinsics. Each argument is a type and a value."""
        self.declarations[f"declare {kind} @{name}({', '.join(t for t, _ in arguments)})"] = None
        return self.value(f"call {kind} @{name}({', '.join(map(' '.join, arguments))}) strictfp")

    def at(self, pointer: str, index: object, stride: object = 1) -> str:
        """The address so many strides, in bytes, further on."""
        offset = index if stride == 1 else self.value(f"mul i64 {index}, {stride}")
        return self.value(f"getelementptr i8, ptr {pointer}, i64 {offset}")

    def load(self, kind: str, pointer: str, offset: int = 0) -> str:
        return self.value(
            f"load {kind}, ptr {self.at(pointer, offset) if offset else pointer}, align 1"
        )

    def store(self, kind: str, value: object, pointer: str, offset: int = 0) -> None:
        self.do(
            f"store {kind} {value}, ptr {self.at(pointer, offset) if offset else pointer}, align 1"
        )

    @contextlib.contextmanager
    def loop(
        self, start: object, stop: str, step: int = 1, carried: Sequence[tuple[str, str]] = ()
    ) -> Iterator[tuple[str, list[str]]]:
        """Gives the counter, and a list of the values that are carried from turn to turn.

        Those come as types and first values. The body puts the next ones into the list, and
        afterwards it has the last.
        """
        number, before = next(self._numbers), self._label
        head, body, after = (f"{part}{number}" for part in ("head", "body", "after"))
        self.do(f"br label %{head}")
        self._begin(head)
        carried = [("i64", str(start)), *carried]
        counter, *names = (
            self.value(f"phi {kind} [{first}, %{before}]") for kind, first in carried
        )
        self.do(
            f"br i1 {self.value(f'icmp slt i64 {counter}, {stop}')}, label %{body}, label %{after}"
        )
        self._begin(body)
        values = list(names)
        yield counter, values
        following = [self.value(f"add nsw i64 {counter}, {step}"), *values]
        for line, value in enumerate(following, self.lines.index(f"{head}:") + 1):
            self.lines[line] += f", [{value}, %{self._label}]"
        self.do(f"br label %{head}")
        self._begin(after)
        values[:] = names

    def _begin(self, label: str) -> None:
        self.do(f"{label}:")
        self._label = label
