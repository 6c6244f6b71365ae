"""matplotlib's files. Every rank draws, because that reads the arrays, but rank 0 alone writes."""

import functools
import io
import os
from collections.abc import Callable
from typing import Any

from ...io.paths import is_path
from .once import collectively, is_nested, is_writer


def _is_writer(path: Any) -> bool:
    """Where nothing can be written, every rank tries, so that all fail at the same point."""
    return is_writer(path) or not os.access(os.path.dirname(os.path.abspath(path)), os.W_OK)


def _saving(usual: Callable[..., Any], position: int, keyword: str) -> Callable[..., Any]:
    """For a function with a file at this position, and a keyword `format`."""

    @functools.wraps(usual)
    def save(*args: Any, **kwargs: Any) -> Any:
        args = (*args, kwargs.pop(keyword)) if keyword in kwargs and len(args) == position else args
        if is_nested() or len(args) <= position or not is_path(path := args[position]):
            return usual(*args, **kwargs)
        if not _is_writer(path):
            args = (*args[:position], io.BytesIO(), *args[position + 1 :])
            suffix = os.path.splitext(os.fsdecode(path))[1][1:].lower()
            kwargs["format"] = kwargs.get("format") or suffix or None
        return collectively(lambda: usual(*args, **kwargs))

    return save


def save_figures_once(backend_bases: Any) -> None:
    canvas = backend_bases.FigureCanvasBase
    canvas.print_figure = _saving(canvas.print_figure, 1, "filename")


def save_images_once(image: Any) -> None:
    image.imsave = _saving(image.imsave, 0, "fname")


def save_pages_once(backend_pdf: Any) -> None:
    usual = backend_pdf.PdfPages.__init__

    @functools.wraps(usual)
    def start(self: Any, filename: Any, *args: Any, **kwargs: Any) -> None:
        writes = is_nested() or not is_path(filename) or _is_writer(filename)
        usual(self, filename if writes else os.devnull, *args, **kwargs)

    backend_pdf.PdfPages.__init__ = start


def save_movies_once(animation: Any) -> None:
    def set_up(writer: Any, fig: Any, outfile: Any, *args: Any, **kwargs: Any) -> None:
        writer.fig, writer.outfile = fig, outfile

    stand_ins: dict[str, Callable[..., Any]] = {
        "setup": set_up,
        "grab_frame": lambda writer, **options: writer.fig.draw_without_rendering(),
        "finish": lambda writer: None,
    }
    for kind in vars(animation).values():
        if isinstance(kind, type) and issubclass(kind, animation.AbstractMovieWriter):
            for name in stand_ins.keys() & vars(kind):
                setattr(kind, name, _movie_step(vars(kind)[name], stand_ins[name]))


def _movie_step(usual: Callable[..., Any], stand_in: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(usual)
    def step(writer: Any, /, *args: Any, **kwargs: Any) -> Any:
        if is_nested():
            return usual(writer, *args, **kwargs)
        if usual.__name__ == "setup":
            outfile = args[1] if len(args) > 1 else kwargs.get("outfile")
            writer._writes_here = not is_path(outfile) or _is_writer(outfile)
        chosen = usual if getattr(writer, "_writes_here", True) else stand_in
        return collectively(lambda: chosen(writer, *args, **kwargs))

    return step
