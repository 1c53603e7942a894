"""A model as it starts, in the form of a result. Nothing is compiled or solved."""

from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from rodfem.errors import InputError
from rodfem.results.result import Result

if TYPE_CHECKING:
    from rodfem.model.model import Model


class Unsolved(Result):
    """It has a pose, a velocity and initial fields, and no strains or forces."""


class _Start(dict[str, Any]):
    def __missing__(self, name: str) -> NoReturn:
        raise InputError(f"a model has no {name.replace('_', ' ')} until it is solved; draw a result instead")


def unsolved(model: "Model", time: float) -> Unsolved:
    """Its loads and obstacles are drawn as they are at `time`."""
    from rodfem.fem.grid import Grid

    grid = Grid(model)
    pose, twist = grid.initial
    frame = {"time": time, "load_factor": 1.0, "pose": pose[:, :7], "twist": twist[:, :6]}
    frame |= {f"field {name}": pose[grid.field_rows, grid.span(name, 7)] for name in grid.columns}
    return Unsolved(grid.layout, _Start({name: np.array([x]) for name, x in frame.items()}), {}, model)
