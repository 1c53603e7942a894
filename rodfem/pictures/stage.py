"""A scene in a pyvista plotter, on or off the screen."""

import os
import sys
from typing import Any

import numpy as np

from rodfem.pictures.fields import Coloring
from rodfem.pictures.labels import Labels, Ruler
from rodfem.pictures.meshes import as_mesh
from rodfem.pictures.parts import Part
from rodfem.pictures.scene import Scene, camera_axes
from rodfem.pictures.smoothing import Smoother

_VIEW_ANGLE = 18.0


def has_display() -> bool:
    return sys.platform != "linux" or any(os.getenv(name) for name in ("DISPLAY", "WAYLAND_DISPLAY"))


def new_plotter(size: tuple[int, int], off_screen: bool) -> Any:
    if not has_display():  # or VTK tries X first, and warns
        os.environ.setdefault("VTK_DEFAULT_OPENGL_WINDOW", "vtkEGLRenderWindow")
    import pyvista

    return pyvista.Plotter(window_size=list(size), off_screen=off_screen, notebook=False)


class Stage:
    """Draws in units of the scene's size about its first focus, which single precision can hold.

    A `quick` one smooths edges after drawing; with no graphics card, sampling is far slower.
    """

    def __init__(self, scene: Scene, off_screen: bool = True, quick: bool = False) -> None:
        self.scene, self.plotter = scene, new_plotter(scene.style.size, off_screen)
        self.plotter.set_background(scene.style.paper)
        if quick or any(part.opacity < 1 for part in scene.parts):  # VTK does not sample translucent ones
            self.plotter.disable_anti_aliasing()
            self.plotter.renderer.SetUseFXAA(not (quick and off_screen))
        self._smoother = Smoother(self.plotter) if quick and off_screen else None
        if scene.style.scale_bar:  # or it would hold at one depth only
            self.plotter.enable_parallel_projection()
        self._actors: list[Any] = []
        self._labels = Labels(self.plotter, scene) if "labels" in scene.style.show else None
        self._ruler = Ruler(self.plotter, scene.style) if scene.style.scale_bar else None
        self.take(scene, afresh=True)

    def take(self, scene: Scene, afresh: bool) -> None:
        """Show another scene of the same style. Unless `afresh`, the camera keeps its angle."""
        before, self.scene, self._moment = self.scene, scene, 0
        if afresh:
            self._origin, self._focus = scene.focus[0], scene.focus[0]
            self._point_camera(0)
        else:
            self.plotter.camera.zoom(self._half_height(before) / self._half_height(scene))
        if afresh or list(map(_kind, before.parts)) != list(map(_kind, scene.parts)):
            self.plotter.remove_actor(self._actors, render=False)
            self._actors = [self._add(part) for part in scene.parts]
        for part, actor in zip(scene.parts, self._actors):
            actor.mapper.dataset = self._mesh(part)
            if part.values is not None and scene.coloring is not None:
                _paint(actor.mapper, scene.coloring)
                if self._labels is not None:
                    self._labels.show_scale(actor.mapper, scene.coloring)
        self.show(0)

    def _local(self, points: np.ndarray) -> np.ndarray:
        return (points - self._origin) / self.scene.size

    def _mesh(self, part: Part) -> Any:
        mesh = as_mesh(self._local(part.at(0)), part.cells, lines=part.cells.shape[1] == 2)
        if part.values is not None:
            mesh["values"] = part.values(0)
        if part.lit and part.cells.shape[1] == 3:
            _shade(mesh)
        return mesh

    def _add(self, part: Part) -> Any:
        import pyvista

        actor = pyvista.Actor(pyvista.DataSetMapper())
        actor.mapper.scalar_visibility, look = part.values is not None, actor.prop
        look.color, look.opacity, look.lighting = (
            part.color,
            part.opacity,
            part.lit and part.cells.shape[1] == 3,
        )
        look.line_width = part.width * max(1.0, self.scene.style.size[1] / 540)
        look.interpolation, look.ambient, look.diffuse = "phong", 0.25, 0.8
        look.specular, look.specular_power = 0.35 * (part.name != "ground"), 30
        self.plotter.add_actor(actor, render=False, reset_camera=False)
        return actor

    def _half_height(self, scene: Scene) -> float:
        (width, height), (across, tall, _) = scene.style.size, scene.reach / scene.size
        return float(max(1.14 * across * height / width, 1.42 * tall))

    def _point_camera(self, moment: int) -> None:
        scene, half = self.scene, self._half_height(self.scene)
        turn = 360 * moment / len(scene.timeline) if scene.turntable else 0
        _, up, back = camera_axes(scene.angles[0] + turn, scene.angles[1])
        focus = self._local(scene.focus[moment]) - 0.05 * half * up
        eye = focus + back * (half / np.tan(np.radians(_VIEW_ANGLE / 2)) + 0.5 * scene.reach[2] / scene.size)
        self.plotter.camera_position = [tuple(eye), tuple(focus), tuple(up)]
        self.plotter.camera.view_angle, self.plotter.camera.parallel_scale = _VIEW_ANGLE, half

    def show(self, moment: int) -> None:
        for part, actor in zip(self.scene.parts, self._actors) if moment != self._moment else ():
            mesh = actor.mapper.dataset
            if callable(part.points) or part.shift is not None:
                mesh.points = self._local(part.at(moment))
            if callable(part.points) and part.lit and part.cells.shape[1] == 3:
                _shade(mesh)
            if part.values is not None:
                mesh["values"][:] = part.values(moment)
        if self._labels is not None:
            self._labels.caption.SetInput(self.scene.captions[moment])
        # The camera is carried along, not set, so that it keeps the angle that a user gave it.
        camera, step = self.plotter.camera, (self.scene.focus[moment] - self._focus) / self.scene.size
        camera.SetPosition(camera.GetPosition() + step)
        camera.SetFocalPoint(camera.GetFocalPoint() + step)
        if self.scene.turntable:
            self._point_camera(moment)
        if self._ruler is not None:
            self._ruler.fit(self.scene.size)
        self._moment, self._focus = moment, self.scene.focus[moment]
        self.plotter.renderer.ResetCameraClippingRange()

    def image(self, moment: int) -> np.ndarray:
        self.show(moment)
        if self._smoother:
            pairs = zip(self.scene.parts, self._actors)
            self._smoother.cover(
                actor for part, actor in pairs if part.name not in ("ground", "grid", "shadow")
            )
        self.plotter.render()
        return np.asarray(self.plotter.screenshot(transparent_background=self.scene.style.transparent))


def _kind(part: Part) -> tuple[Any, ...]:
    return part.name, part.color, part.opacity, part.values is None


def _paint(mapper: Any, coloring: Coloring) -> None:
    mapper.lookup_table.cmap, mapper.scalar_range = coloring.colormap, coloring.limits
    mapper.lookup_table.scalar_range, mapper.interpolate_before_map = coloring.limits, True


def _shade(mesh: Any) -> None:
    from vtkmodules.vtkFiltersCore import vtkTriangleMeshPointNormals

    normals = vtkTriangleMeshPointNormals()
    normals.SetInputData(mesh)
    normals.Update()
    mesh.GetPointData().SetNormals(normals.GetOutput().GetPointData().GetNormals())
