"""The Stokes flow around the rods of a result."""

from collections.abc import Mapping
from functools import partial
from typing import Any, cast

import numpy as np

from rodfem import lie
from rodfem.errors import InputError, SolveError
from rodfem.fem.grid import Grid
from rodfem.forms.term import Immersed
from rodfem.lie import Array
from rodfem.model.model import Model
from rodfem.model.stokes import Stokes
from rodfem.parallel import communicator
from rodfem.solvers.hydrodynamics import Krylov, ambient
from rodfem.solvers.mobility import Mobility


def _dragged(mobility: Mobility, drag: Array, forces: Array) -> Array:
    return lie.applied(drag, mobility.velocities(forces))


def flow_at(model: Model | None, frames: Mapping[str, Any], points: Array) -> Array:
    """(frames, points, 3): that of the forces which move the rods as each frame has them."""
    numbers = [
        term.number or 0 for term in (model.terms() if model else ()) if isinstance(term.domain, Immersed)
    ]
    if model is None or len(numbers) != 1:
        raise InputError(
            "the flow needs a model with one Stokes load; give a result from a file its model, as "
            "dataclasses.replace(result, model=model)"
        )
    communicator()
    fluid, grid = cast(Stokes, model.components[numbers[0]]), Grid(model)
    mobility, found = Mobility(grid, fluid), []
    krylov = Krylov(3 * len(mobility.rows), 1e-8)
    for time, pose, twist in zip(frames["time"], frames["pose"], frames["twist"]):
        pose, twist, times = pose[None, mobility.rows], twist[None, mobility.rows], np.array([time])
        rotations, arms = lie.matrices(pose[..., :4]), lie.rotate(pose[..., :4], mobility.arms)
        positions, drag = (
            grid.reference[mobility.rows] + pose[..., 4:] + arms,
            lie.turned(rotations, mobility.drag),
        )
        mobility.place(positions, rotations)

        relative = twist[..., 3:] + np.cross(twist[..., :3], arms) - ambient(fluid, positions, times)
        forces = krylov.solve(partial(_dragged, mobility, drag), lie.applied(drag, relative))
        if not np.isfinite(forces).all():
            raise SolveError(f"the forces on the fluid do not converge at t = {time:g}")
        found.append(mobility.flow_at(points, forces)[0] + ambient(fluid, points[None], times)[0])
    return np.array(found)
