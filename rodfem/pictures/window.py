"""A result to turn, zoom and step through, or a simulation to watch: in a window, or in a notebook."""

import sys
import time
from io import BytesIO
from typing import Any, Self

from PIL import Image

from rodfem.errors import InputError, RodfemError
from rodfem.experiments.simulation import Simulation
from rodfem.parallel import by_one_rank, is_first_rank
from rodfem.pictures.embedding import inline_page
from rodfem.pictures.live import Follower
from rodfem.pictures.scene import Scene, runs_of
from rodfem.pictures.stage import Stage, has_display
from rodfem.pictures.style import Style
from rodfem.pictures.timeline import comm_of


def require_display() -> None:
    if not has_display():
        raise RodfemError(
            "there is no display to open a window on; write a page with `rodfem render FILE out.html` "
            "or rodfem.render(result, 'out.html'), and open it in a browser"
        )


def _in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


def add_slider(stage: Stage) -> Any:
    """A slider over the moments, which the arrow keys also step through."""
    last = len(stage.scene.timeline) - 1
    place = {"pointa": (0.27, 0.06), "pointb": (0.62, 0.06), "slider_width": 0.02, "tube_width": 0.004}
    slider = stage.plotter.add_slider_widget(
        lambda value: stage.show(round(value)),
        (0, last),
        value=0,
        color=stage.scene.style.ink,
        interaction_event="always",
        **place,
    ).GetRepresentation()
    slider.ShowSliderLabelOff()

    def step(by: int) -> None:
        slider.SetValue(round(slider.GetValue()) + by)
        stage.show(round(slider.GetValue()))
        stage.plotter.render()

    stage.plotter.add_key_event("Left", lambda: step(-1))
    stage.plotter.add_key_event("Right", lambda: step(1))
    return slider


class LiveView:
    """Collective. Redrawn as the simulation advances, until `close` or the end of a `with` block."""

    def __init__(self, simulation: Simulation, style: Style) -> None:
        if style.time is not None or style.times is not None:
            raise InputError("a live view shows the present; leave out time and times")
        self._simulation, self._style, self._due = simulation, style, 0.0
        self._inline, self._open = _in_notebook(), is_first_rank(simulation._comm)
        self._follower = Follower(off_screen=self._inline)
        self._output: Any = None
        if not self._inline:
            by_one_rank(require_display, simulation._comm)
        self._update()
        simulation._watchers.append(self._update)

    def _update(self, last: bool = False) -> None:
        self._simulation._frame()  # every rank has a part in it
        if self._open and (last or time.monotonic() >= self._due):
            started = time.monotonic()
            self._draw_inline() if self._inline else self._draw_window()
            # Drawing gets at most half of the time.
            self._due = started + max(1 / self._style.fps, 2 * (time.monotonic() - started))

    def _draw_inline(self) -> None:
        from IPython.display import display

        Image.fromarray(self._follower.image(self._simulation, self._style)).save(png := BytesIO(), "PNG")
        if self._output is None:
            self._output = display({"image/png": png.getvalue()}, raw=True, display_id=True)
        else:
            self._output.update({"image/png": png.getvalue()}, raw=True)

    def _draw_window(self) -> None:
        first = self._follower.stage is None
        self._follower.follow(self._simulation, self._style)
        plotter = self._follower.stage.plotter
        if first:
            plotter.iren.add_observer("ExitEvent", lambda *_: setattr(self, "_open", False))
            plotter.show(title=self._style.title or "rodfem", interactive_update=True, auto_close=False)
        plotter.update()
        if not self._open:  # the user has closed the window, and the simulation goes on without it
            self._follower.close()

    def close(self) -> None:
        if self._update in self._simulation._watchers:
            self._simulation._watchers.remove(self._update)
            self._update(last=True)
            self._follower.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def view(outcome: Any, **options: Any) -> LiveView | None:
    """Opens a result, modes or a model in a window; in Jupyter, inline. Options as for `render`.

    A `Simulation` gets a live view, which is returned at once and follows it until its `close()`.
    """
    style = Style.of(options)
    if isinstance(outcome, Simulation):
        return LiveView(outcome, style)
    if not is_first_rank(comm_of(runs_of(outcome)[0])):
        return None
    if _in_notebook():
        from IPython.display import display

        display({"text/html": inline_page(outcome, style)}, raw=True)
        return None
    require_display()
    stage = Stage(Scene(outcome, style, 600), off_screen=False)
    if not stage.scene.turntable and len(stage.scene.timeline) > 1:
        add_slider(stage)
    stage.plotter.show(title=style.title or "rodfem")
    return None
