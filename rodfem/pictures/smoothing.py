"""Smooth edges in one rectangle of a picture. With no graphics card, all of it costs more than drawing."""

import itertools
from collections.abc import Iterable
from typing import Any

import numpy as np

_MARGIN = 0.01  # of the picture


class Smoother:
    """An empty renderer that comes last, so that its filter works on what the others drew."""

    def __init__(self, plotter: Any) -> None:
        from vtkmodules.vtkRenderingCore import vtkActor, vtkRenderer

        self._plotter, self._renderer = plotter, vtkRenderer()
        self._renderer.AddActor(vtkActor())  # with nothing to draw, it would skip the filter
        self._renderer.EraseOff()
        self._renderer.UseFXAAOn()
        plotter.render_window.AddRenderer(self._renderer)

    def cover(self, actors: Iterable[Any]) -> None:
        renderer, corners = self._plotter.renderer, []
        for actor in actors:
            for corner in itertools.product(*np.reshape(actor.GetBounds(), (3, 2))):
                renderer.SetWorldPoint(*corner, 1.0)
                renderer.WorldToView()
                corners.append(renderer.GetViewPoint()[:2])
        low, high = (np.min(corners, axis=0) + 1) / 2, (np.max(corners, axis=0) + 1) / 2
        self._renderer.SetViewport(*(low - _MARGIN).clip(0, 1 - _MARGIN), *(high + _MARGIN).clip(_MARGIN, 1))
