"""A matplotlib backend that acts as a window would: it draws and ticks only in its event loop."""

import os

from matplotlib._pylab_helpers import Gcf
from matplotlib.backend_bases import FigureManagerBase, KeyEvent, TimerBase
from matplotlib.backends.backend_agg import FigureCanvasAgg

RUNNING, TICKS_UNTIL_CLOSED = [], 5


class Timer(TimerBase):
    def _timer_start(self):
        if self not in RUNNING:
            RUNNING.append(self)

    def _timer_stop(self):
        if self in RUNNING:
            RUNNING.remove(self)


def tick():
    for timer in list(RUNNING):
        timer._on_timer()
    for manager in Gcf.get_all_fig_managers():
        if vars(manager.canvas).pop("wants_drawing", False):
            manager.canvas.draw()
        manager.canvas.callbacks.process(
            "key_press_event", KeyEvent("key_press_event", manager.canvas, "x")
        )


class Manager(FigureManagerBase):
    def show(self):
        os.write(2, b"a window opens\n")
        self.canvas.draw_idle()

    @classmethod
    def start_main_loop(cls):
        for _ in range(TICKS_UNTIL_CLOSED):
            tick()
        Gcf.destroy_all()


class FigureCanvas(FigureCanvasAgg):
    manager_class, _timer_cls = Manager, Timer

    def draw_idle(self):
        self.wants_drawing = True

    def start_event_loop(self, timeout=0):
        tick()
