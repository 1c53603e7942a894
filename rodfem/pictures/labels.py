"""The words and scales that lie over a rendered picture."""

from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.colors import to_rgb

from rodfem.pictures.fields import Coloring
from rodfem.pictures.scene import Scene
from rodfem.pictures.style import Style
from rodfem.pictures.surroundings import round_step

_FONT = str(Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf"))


def _lettering(text: Any, size: float, color: str) -> None:
    text.SetFontFamily(4)  # VTK_FONT_FILE
    text.SetFontFile(_FONT)
    text.SetFontSize(max(8, round(size)))
    text.SetColor(to_rgb(color))


def _plain(text: str) -> str:
    """VTK takes $ for mathematics, and | for a column of a table however it is escaped."""
    return text.replace("$", r"\$").replace("|", "\N{DIVIDES}")


def _text(
    plotter: Any, style: Style, text: str, at: tuple[float, float], size: float, color: str = ""
) -> Any:
    actor = plotter.add_text(_plain(text), position=at, viewport=True, render=False)
    _lettering(actor.GetTextProperty(), size * style.size[1], color or style.ink)
    return actor


class Labels:
    def __init__(self, plotter: Any, scene: Scene) -> None:
        self._plotter, self._style = plotter, scene.style
        self._bar: Any = None
        if scene.style.title:
            _text(plotter, scene.style, scene.style.title, (0.03, 0.91), 0.044)
        for row, (name, color) in enumerate(scene.legend):
            entry = _text(plotter, scene.style, name, (0.97, 0.92 - 0.05 * row), 0.036, color)
            entry.GetTextProperty().SetJustificationToRight()
        self.caption = _text(plotter, scene.style, "", (0.03, 0.04), 0.034)

    def show_scale(self, mapper: Any, coloring: Coloring) -> None:
        if self._bar is None:
            place = {
                "position_x": 0.65,
                "position_y": 0.03,
                "width": 0.27,
                "height": 0.065,
                "vertical": False,
            }
            self._bar = self._plotter.add_scalar_bar("", mapper=mapper, n_labels=3, render=False, **place)
            self._bar.SetUnconstrainedFontSize(True)
            _lettering(self._bar.GetLabelTextProperty(), 0.026 * self._style.size[1], self._style.ink)
            self._name = _text(self._plotter, self._style, "", (0.785, 0.1), 0.03)
            self._name.GetTextProperty().SetJustificationToCentered()
        self._bar.SetLookupTable(mapper.lookup_table)
        self._bar.SetLabelFormat(f"{{:.{coloring.digits}g}}")
        self._name.SetInput(_plain(coloring.label))


class Ruler:
    """A scale bar, which is fitted again whenever the picture is drawn, since a user may zoom."""

    def __init__(self, plotter: Any, style: Style) -> None:
        from vtkmodules.vtkFiltersSources import vtkPlaneSource
        from vtkmodules.vtkRenderingCore import vtkActor2D, vtkPolyDataMapper2D

        self._plotter, self._style, self._unit = plotter, style, 1.0
        self._words = _text(plotter, style, "", (0.5, 0.06), 0.03)
        self._words.GetTextProperty().SetJustificationToCentered()
        self._bar, mapper, actor = vtkPlaneSource(), vtkPolyDataMapper2D(), vtkActor2D()
        mapper.SetInputConnection(self._bar.GetOutputPort())
        actor.SetMapper(mapper)
        actor.GetProperty().SetColor(to_rgb(style.ink))
        plotter.renderer.AddViewProp(actor)
        plotter.renderer.AddObserver("StartEvent", lambda *_: self.fit(self._unit))

    def fit(self, unit: float) -> None:
        self._unit, (width, height) = unit, self._plotter.window_size
        pixel = 2 * self._plotter.camera.parallel_scale * unit / height
        length = round_step(width * pixel / 12)
        left, low, high = (width - length / pixel) / 2, 0.04 * height, 0.04 * height + max(2, height / 130)
        self._bar.SetOrigin(left, low, 0)
        self._bar.SetPoint1(width - left, low, 0)
        self._bar.SetPoint2(left, high, 0)
        self._words.SetInput(_plain(f"{length:g} {self._style.unit}".strip()))
