"""The file objects of a serial script: rank 0 has the real one, and the others a stand-in."""

import gc
import io
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from typing import Any, Self

_collecting = {"phase": "stop"}
gc.callbacks.append(lambda phase, _: _collecting.update(phase=phase))


class _Sink(io.FileIO):
    """It drops what it gets, but keeps the position, from which `zipfile` computes its index."""

    def __init__(self, position: int) -> None:
        super().__init__(os.devnull, "w")
        self._position = self._end = position

    def write(self, data: Any) -> int:
        self._position += (count := memoryview(data).nbytes)
        self._end = max(self._end, self._position)
        return count

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._end)[whence]
        return self._position

    def tell(self) -> int:
        return self._position

    def truncate(self, size: int | None = None) -> int:
        self._end = self._position if size is None else size
        return self._end


def stand_in(path: Any, mode: str, *args: Any, **kwargs: Any) -> Any:
    """What the other ranks write to. If it can be read too, it is a private copy."""
    mode = mode.replace("x", "w")
    if "+" in mode:
        with tempfile.TemporaryDirectory() as folder:
            copy = os.path.join(folder, "copy")
            return open(copy if "w" in mode else shutil.copyfile(path, copy), mode, *args, **kwargs)
    sink = io.BufferedWriter(_Sink(os.path.getsize(path) if "a" in mode else 0))
    if "b" in mode:
        return sink
    model: Any
    with open(os.devnull, mode, *args, **kwargs) as model:
        return io.TextIOWrapper(sink, model.encoding, model.errors)


class ScriptFile:
    """Once it is flushed, closed or dropped, every rank can read what rank 0 has written."""

    def __init__(
        self,
        file: Any,
        path: Any,
        collectively: Callable[[Callable[[], Any]], Any],
        is_own_module: Callable[[dict[str, Any]], bool],
    ) -> None:
        self._file, self.name = file, os.fspath(path)
        self._collectively, self._is_own_module = collectively, is_own_module

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._file, name)
        if not callable(found):
            return found
        return lambda *args, **kwargs: getattr(self._file, name)(*args, **kwargs)  # keeps it open

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._file)

    def __iter__(self) -> Iterator[Any]:
        return self

    def __next__(self) -> Any:
        return next(self._file)

    def flush(self) -> None:
        if self._is_own_module(sys._getframe(1).f_globals):
            self._collectively(self._file.flush)
        else:  # a progress bar flushes by the clock
            self._file.flush()

    def close(self) -> None:
        if not self._file.closed:
            self._collectively(self._file.close)

    def __del__(self) -> None:
        # The collector of cycles runs at other times on other ranks.
        if _collecting["phase"] == "stop" and not sys.is_finalizing():
            self.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        (self.close if kind is None else self._file.close)()  # the error may be this rank's alone


class SharedInput(io.RawIOBase):
    """Standard input, from a function that gives every rank what rank 0 has read."""

    def __init__(self, read: Callable[[int, int], bytes]) -> None:
        self._read = read

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._read(0, len(buffer))
        buffer[: len(data)] = data
        return len(data)
