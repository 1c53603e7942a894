"""The Stokes flow around the rods of a result."""

from collections.abc import Callable, Mapping
from typing import Any, cast

import numpy as np
from mpi4py import MPI

from rodfem.errors import InputError, SolveError
from rodfem.fem.grid import Grid
from rodfem.forms.term import Immersed
from rodfem.lie import Array
from rodfem.model.model import Model
from rodfem.model.stokes import Stokes
from rodfem.parallel import communicator
from rodfem.solvers.hydrodynamics import Krylov, ambient
from rodfem.solvers.mobility import Mobility


class Flow:
    """That of the loads which move a model's rods as a frame has them. No method communicates.

    `reference` is the stress-free position of each of the frames' nodes.
    """

    def __init__(self, model: Model | None, facts: Mapping[str, Any], reference: Array) -> None:
        if facts.get("flow_was_set"):
            raise InputError(
                "the frames do not keep a background flow that was changed with `set`; give it to Stokes "
                "as a formula of t"
            )
        terms = model.terms() if model else ()
        numbers = [term.number or 0 for term in terms if isinstance(term.domain, Immersed)]
        if model is None or len(numbers) != 1:
            raise InputError(
                "the flow needs a model with one Stokes load; give a result from a file its model, as "
                "dataclasses.replace(result, model=model)"
            )
        self.fluid = cast(Stokes, model.components[numbers[0]])
        grid = Grid(model)
        nodes, size = grid.reference, max(rod.length for rod in model.rods)
        if nodes.shape != reference.shape or abs(nodes - reference).max() > 1e-6 * size:
            raise InputError(
                f"the model's {len(nodes)} nodes are not the result's {len(reference)}, or lie elsewhere; "
                "give the result the model that it was run with"
            )
        self._mobility = Mobility(grid, self.fluid, 1, communicator(MPI.COMM_SELF))
        self._krylov = Krylov(self._mobility.scale[None], 1e-8)

    def of(self, time: float, pose: Array, twist: Array) -> Callable[[Array], Array]:
        """The velocity at points (n, 3) in one frame. It holds until the next call."""
        mobility, spheres, times = self._mobility, self._mobility.spheres, np.array([time])
        spheres.place_at(pose)
        motion = twist[None, mobility.rows, :6].astype(float)
        motion[..., 3:] += np.cross(motion[..., :3], spheres.turned_arms)
        motion -= ambient(self.fluid, spheres.positions, times)
        loads = self._krylov.solve(lambda x: mobility.slip(x, 0 * x), mobility.slip(0 * motion, -motion))
        if not np.isfinite(loads).all():
            raise SolveError(f"the forces on the fluid do not converge at t = {time:g}; keep the rods apart")
        return lambda points: (
            mobility.flow_at(points, loads) + ambient(self.fluid, points[None], times)[0, :, 3:]
        )


def flow_at(flow: Flow, frames: Mapping[str, Any], points: Array) -> Array:
    """(frames, points, 3)"""
    if (wall := flow.fluid.wall) is not None and (lowest := points[:, 2].min(initial=wall)) < wall:
        raise InputError(f"a point at z = {lowest:g} is under the wall at {wall:g}; give points in the fluid")
    return np.array(
        [flow.of(*frame)(points) for frame in zip(frames["time"], frames["pose"], frames["twist"])]
    )
