"""A result to turn, zoom and step through: in a window, or inline in a notebook."""

import html
import sys
from typing import Any

from rodfem.errors import RodfemError
from rodfem.parallel import is_first_rank
from rodfem.pictures.page import page
from rodfem.pictures.scene import Scene
from rodfem.pictures.stage import Stage, has_display
from rodfem.pictures.style import INK, Style
from rodfem.pictures.timeline import frames_of
from rodfem.storage.outcomes import Outcome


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
        color=INK,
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


def view(outcome: Outcome, **options: Any) -> None:
    """Opens a result or modes in a window with a time slider; in Jupyter, inline. Options as for `render`."""
    style = Style.of(options)
    if not is_first_rank(frames_of(outcome).comm):
        return
    if _in_notebook():
        from IPython.display import display

        document, height = html.escape(page(outcome, style)), style.size[1] + 120
        look = f'width="100%" height="{height}" frameborder="0" sandbox="allow-scripts"'
        display({"text/html": f'<iframe {look} srcdoc="{document}"></iframe>'}, raw=True)
        return
    require_display()
    stage = Stage(Scene(outcome, style, 600), off_screen=False)
    if not stage.scene.turntable:
        add_slider(stage)
    stage.plotter.show(title=style.title or "rodfem")
