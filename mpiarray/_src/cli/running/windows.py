"""Windows and standard input. Rank 0 waits for the user, and tells the others what to draw."""

import functools
import gc
import io
import itertools
import os
import sys
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any
from weakref import WeakSet, WeakValueDictionary

from ...comm.ending import Announcements
from ...comm.failure import Failure
from ...comm.mesh import Mesh, alone
from .once import collectively, is_collective, is_nested
from .streams import SharedInput

_WITHOUT_WINDOWS = frozenset({"agg", "cairo", "pdf", "pgf", "ps", "svg", "template"})


class Screen:
    """Only rank 0 opens windows. The others draw the same figures into memory."""

    def __init__(self) -> None:
        self._is_first = Mesh().rank == 0
        self._announcements = Announcements()
        self._has_windows = False
        self._waiting: ExitStack | None = None
        """Set while rank 0 runs an event loop, in which arrays of other ranks are out of reach."""
        self._animations: WeakValueDictionary[int, Any] = WeakValueDictionary()
        self._numbers = itertools.count()
        self._with_new_animation: WeakSet[Any] = WeakSet()
        self._changed: set[type] = set()

    def share_input(self) -> None:
        shared = io.BufferedReader(SharedInput(self._on_first_rank(os.read, always=True)))
        if sys.stdin is not None:
            sys.stdin = io.TextIOWrapper(shared, sys.stdin.encoding, sys.stdin.errors)

    def change_pyplot(self, pyplot: Any) -> None:
        usual = pyplot.switch_backend

        @functools.wraps(usual)
        def switch_backend(newbackend: Any) -> None:
            if is_nested():  # it tries several
                return usual(newbackend)
            is_safe = self._is_first or str(newbackend).lower() in _WITHOUT_WINDOWS
            collectively(lambda: usual(newbackend if is_safe else "agg"))
            has_windows = pyplot.get_backend().lower() not in _WITHOUT_WINDOWS
            self._has_windows = (
                self._announcements.next(has_windows) if is_collective() else not is_safe
            )
            if self._has_windows:
                self._change_canvas(pyplot._get_backend_mod().FigureCanvas)
            return None

        pyplot.switch_backend, pyplot.show = switch_backend, self._on_first_rank(pyplot.show)
        figure = pyplot.Figure
        figure.draw = self._on_all_ranks(self._after_collecting(figure.draw), "number")
        for name in ("ginput", "show", "waitforbuttonpress"):
            setattr(figure, name, self._on_first_rank(getattr(figure, name)))

    def _after_collecting(self, usual: Callable[..., Any]) -> Any:
        """A draw starts an animation, even a dropped one on ranks that have yet to collect it."""

        @functools.wraps(usual)
        def draw(figure: Any, *args: Any, **kwargs: Any) -> Any:
            if figure in self._with_new_animation and not figure.canvas.is_saving():
                self._with_new_animation.discard(figure)
                gc.collect()
            return usual(figure, *args, **kwargs)

        return draw

    def _change_canvas(self, canvas: Any) -> None:
        if canvas in self._changed:
            return
        self._changed.add(canvas)
        for name in ("flush_events", "start_event_loop"):
            setattr(canvas, name, self._on_first_rank(getattr(canvas, name)))
        if not self._is_first:  # a window draws later, in its event loop
            usual = canvas.draw_idle
            canvas.draw_idle = lambda *args, **kwargs: (
                None if self._has_windows else usual(*args, **kwargs)
            )

    def change_animations(self, animation: Any) -> None:
        usual = animation.Animation.__init__

        @functools.wraps(usual)
        def start(anim: Any, *args: Any, **kwargs: Any) -> None:
            if self._waiting is None:  # else it is rank 0's alone
                anim._number_on_all_ranks = next(self._numbers)
                self._animations[anim._number_on_all_ranks] = anim
            usual(anim, *args, **kwargs)
            self._with_new_animation.add(anim._fig)

        animation.Animation.__init__ = start
        for kind in (animation.Animation, animation.TimedAnimation, animation.FuncAnimation):
            for name in {"_init_draw", "_step"} & vars(kind).keys():
                setattr(kind, name, self._on_all_ranks(vars(kind)[name], "_number_on_all_ranks"))

    def _on_first_rank(self, usual: Callable[..., Any], always: bool = False) -> Callable[..., Any]:
        """For a function that waits for the user: rank 0 runs it, and all get its result."""

        @functools.wraps(usual)
        def wait(*args: Any, **kwargs: Any) -> Any:
            if not (always or self._has_windows) or self._waiting is not None:
                return usual(*args, **kwargs)
            if not is_collective():
                return usual(*args, **kwargs) if self._is_first or always else None
            if not self._is_first:
                return self._follow()
            return self._lead(functools.partial(usual, *args, **kwargs))

        return wait

    def _lead(self, wait: Callable[[], Any]) -> Any:
        try:
            with ExitStack() as self._waiting:
                self._waiting.enter_context(alone())
                result = wait()
        except Exception as error:
            self._announcements.next(("done", Failure.of(error), _open_figures()))
            raise
        finally:
            self._waiting = None
        self._announcements.next(("done", result, _open_figures()))
        return result

    def _follow(self) -> Any:
        while (message := self._announcements.next())[0] != "done":
            name, number = message
            if name == "draw":
                sys.modules["matplotlib._pylab_helpers"].Gcf.figs[number].canvas.draw()
            else:
                getattr(self._animations[number], name)()
        _, result, still_open = message
        for number in set(_open_figures()) - set(still_open):
            sys.modules["matplotlib.pyplot"].close(number)
        if isinstance(result, Failure):
            raise result.rebuilt(0)
        return result

    def _on_all_ranks(self, usual: Callable[..., Any], numbered_by: str) -> Any:
        """For a method that an event loop calls, and that may read or change arrays."""

        @functools.wraps(usual)
        def call(target: Any, *args: Any, **kwargs: Any) -> Any:
            waiting, number = self._waiting, getattr(target, numbered_by, None)
            if waiting is None or number is None:
                return usual(target, *args, **kwargs)
            self._announcements.next((usual.__name__, number))
            self._waiting = None
            waiting.close()
            try:
                return usual(target, *args, **kwargs)
            finally:
                waiting.enter_context(alone())
                self._waiting = waiting

        return call


def _open_figures() -> list[int]:
    pyplot = sys.modules.get("matplotlib.pyplot")
    return pyplot.get_fignums() if pyplot else []
