"""A scene in a pyvista plotter, on or off the screen."""

import os
import sys
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np

from rodfem.pictures.parts import Part
from rodfem.pictures.scene import Scene, camera_axes
from rodfem.pictures.style import INK, PAPER

_VIEW_ANGLE = 18.0
_FONT = str(Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf"))


def has_display() -> bool:
    return sys.platform != "linux" or any(os.getenv(name) for name in ("DISPLAY", "WAYLAND_DISPLAY"))


def new_plotter(size: tuple[int, int], off_screen: bool) -> Any:
    if not has_display():  # or VTK tries X first, and warns
        os.environ.setdefault("VTK_DEFAULT_OPENGL_WINDOW", "vtkEGLRenderWindow")
    import pyvista

    return pyvista.Plotter(window_size=list(size), off_screen=off_screen, notebook=False)


def _lettering(text: Any, size: float) -> None:
    text.SetFontFamily(4)  # VTK_FONT_FILE
    text.SetFontFile(_FONT)
    text.SetFontSize(max(8, round(size)))
    text.SetColor(matplotlib.colors.to_rgb(INK))


class Stage:
    """Draws in units of the scene's size about its first focus, which single precision can hold."""

    def __init__(self, scene: Scene, off_screen: bool = True) -> None:
        self.scene, self.plotter = scene, new_plotter(scene.style.size, off_screen)
        self.plotter.set_background(PAPER)
        self._meshes = [(part, self._add(part)) for part in scene.parts]
        self._caption = self._label() if "labels" in scene.style.show else None
        self._moment = 0
        self._point_camera(0)
        self.show(0)

    def _local(self, points: np.ndarray) -> np.ndarray:
        return (points - self.scene.focus[0]) / self.scene.size

    def _add(self, part: Part) -> Any:
        import pyvista

        points, look = self._local(part.at(0)), {"color": part.color, "opacity": part.opacity}
        if part.cells.shape[1] == 2:
            mesh = pyvista.PolyData(points, lines=np.insert(part.cells, 0, 2, axis=1))
            width = part.width * max(1.0, self.scene.style.size[1] / 540)
            self.plotter.add_mesh(mesh, line_width=width, lighting=False, **look)
            return mesh
        mesh = pyvista.PolyData.from_regular_faces(points, part.cells)
        if part.values is not None and (coloring := self.scene.coloring) is not None:
            mesh["values"] = part.values(0)
            look |= {"color": None, "scalars": "values", "cmap": coloring.colormap, "clim": coloring.limits}
        if part.lit:
            _shade(mesh)
        shine = {
            "ambient": 0.25,
            "diffuse": 0.8,
            "specular": 0.35 * (part.name != "ground"),
            "specular_power": 30,
        }
        actor = self.plotter.add_mesh(mesh, lighting=part.lit, show_scalar_bar=False, **look, **shine)
        actor.prop.interpolation = "phong"
        if part.values is not None:
            self._mapper, mesh = actor.mapper, actor.mapper.dataset
        return mesh

    def _text(self, text: str, x: float, y: float, size: float) -> Any:
        # VTK takes $ for mathematics, and | for a column of a table however it is escaped.
        plain = text.replace("$", r"\$").replace("|", "\N{DIVIDES}")
        actor = self.plotter.add_text(plain, position=(x, y), viewport=True, render=False)
        _lettering(actor.GetTextProperty(), size * self.scene.style.size[1])
        return actor

    def _label(self) -> Any:
        style, coloring = self.scene.style, self.scene.coloring
        if style.title:
            self._text(style.title, 0.03, 0.91, 0.044)
        if coloring is not None:
            place = {
                "position_x": 0.68,
                "position_y": 0.03,
                "width": 0.27,
                "height": 0.065,
                "vertical": False,
            }
            bar = self.plotter.add_scalar_bar(
                "", mapper=self._mapper, n_labels=3, fmt=f"%.{coloring.digits}g", **place
            )
            bar.SetUnconstrainedFontSize(True)
            _lettering(bar.GetLabelTextProperty(), 0.026 * style.size[1])
            self._text(coloring.label, 0.815, 0.1, 0.03).GetTextProperty().SetJustificationToCentered()
        return self._text("", 0.03, 0.04, 0.034)

    def _point_camera(self, moment: int) -> None:
        scene, (width, height) = self.scene, self.scene.style.size
        turn = 360 * moment / len(scene.timeline) if scene.turntable else 0
        _, up, back = camera_axes(scene.angles[0] + turn, scene.angles[1])
        across, tall, deep = scene.reach / scene.size
        half = max(1.14 * across * height / width, 1.42 * tall)
        focus = self._local(scene.focus[moment]) - 0.05 * half * up
        eye = focus + back * (half / np.tan(np.radians(_VIEW_ANGLE / 2)) + 0.5 * deep)
        self.plotter.camera_position = [tuple(eye), tuple(focus), tuple(up)]
        self.plotter.camera.view_angle = _VIEW_ANGLE

    def show(self, moment: int) -> None:
        for part, mesh in self._meshes:
            if callable(part.points) or part.shift is not None:
                mesh.points = self._local(part.at(moment))
            if callable(part.points) and part.lit and part.cells.shape[1] == 3:
                _shade(mesh)
            if part.values is not None:
                mesh["values"][:] = part.values(moment)
        if self._caption is not None:
            self._caption.SetInput(self.scene.timeline.captions[moment])
        # The camera is carried along, not set, so that it keeps the angle that a user gave it.
        camera, focus = self.plotter.camera, self.scene.focus
        step = (focus[moment] - focus[self._moment]) / self.scene.size
        camera.position, camera.focal_point = tuple(camera.position + step), tuple(camera.focal_point + step)
        if self.scene.turntable:
            self._point_camera(moment)
        self._moment = moment
        self.plotter.reset_camera_clipping_range()

    def image(self, moment: int) -> np.ndarray:
        self.show(moment)
        self.plotter.render()
        return np.asarray(self.plotter.screenshot(return_img=True))


def _shade(mesh: Any) -> None:
    normals = mesh.compute_normals(cell_normals=False, consistent_normals=False)
    mesh.point_data.active_normals = normals.point_data["Normals"]
