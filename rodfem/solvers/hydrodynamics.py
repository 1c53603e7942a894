"""Non-local Stokes flow in Newton's method.

The kernels hold a local drag R, so the force on the fluid is f = R v − g. The correction g is found from
M f = v by GMRES, each of whose iterations solves the rods' own system.
"""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from petsc4py import PETSc

from rodfem import lie
from rodfem.errors import InputError
from rodfem.fem.grid import Grid
from rodfem.forms.accounts import TOTAL_PLACES
from rodfem.kernels.assembler import Assembler
from rodfem.kernels.state import State
from rodfem.lie import Array
from rodfem.model.stokes import Stokes
from rodfem.parallel import PETSC_PREFIX, Comm, summed
from rodfem.solvers.linear import LinearSolver
from rodfem.solvers.mobility import Mobility

_CLOSE = 1e-2  # of the residual, in each of Newton's iterations


def ambient(fluid: Stokes, positions: Array, times: Array) -> Array:
    """The undisturbed flow at positions (times, n, 3)."""
    values = (*fluid.flow, *fluid.flow_gradient)
    if all(value.constant == 0 for value in values):
        return np.zeros_like(positions)
    given = np.stack([value(0.0, times, 1.0) + 0 * times for value in values], axis=-1)
    return given[:, None, :3] + positions @ given[:, 3:].reshape(-1, 3, 3).mT


class Krylov:
    """GMRES on arrays that are whole on every rank."""

    def __init__(self, size: int, tolerance: float) -> None:
        self._ksp, self._operator = PETSc.KSP().create(PETSc.COMM_SELF), cast(Callable[[Array], Array], None)
        matrix = PETSc.Mat().createPython(size, self, PETSc.COMM_SELF)
        self._solution, self._right = matrix.createVecs()
        self._ksp.setOptionsPrefix(f"{PETSC_PREFIX}stokes_")
        self._ksp.setOperators(matrix)
        self._ksp.getPC().setType("none")
        self._ksp.setGMRESRestart(100)
        self._ksp.setTolerances(rtol=tolerance, atol=0.0, max_it=500)
        self._ksp.setFromOptions()

    def mult(self, _: object, x: Any, y: Any) -> None:
        y.array_w[:] = self._operator(x.array_r.reshape(self._shape)).ravel()

    def solve(self, operator: Callable[[Array], Array], right: Array) -> Array:
        """NaN if it does not converge."""
        self._operator, self._shape, self._right.array_w[:] = operator, right.shape, right.ravel()
        self._ksp.solve(self._right, self._solution)
        del self._operator  # it holds its owner, and PETSc holds this
        return self._solution.array_r.reshape(right.shape) * (
            1.0 if self._ksp.getConvergedReason() > 0 else np.nan
        )


class Hydrodynamics:
    """Collective. Arrays are (stages, spheres, 3), and whole on every rank; each sums the flow at its
    share.
    """

    def __init__(self, grid: Grid, assembler: Assembler, number: int, comm: Comm) -> None:
        if assembler.conserving:
            raise InputError("the conserving scheme cannot take Stokes flow; use scheme='radau5'")
        self._grid, self._assembler, self._number, self._comm = grid, assembler, number, comm
        self._mobility, self._stages = Mobility(grid, self._fluid), assembler.step.stages
        count = len(self._mobility.rows)
        self._share = slice(count * comm.rank // comm.size, count * (comm.rank + 1) // comm.size)
        self._correction, self._change = np.zeros((2, self._stages, count, 3))
        self._krylov = Krylov(self._correction.size, _CLOSE)
        self._posed = slice(2, 5) if grid.model.in_plane else slice(6)
        self._size = 0.0
        self._has_arms = bool(self._mobility.arms.any())

    @property
    def _fluid(self) -> Stokes:
        return cast(Stokes, self._assembler.inputs.components[self._number])

    def guess(self) -> None:
        self._correction[:] = self._change[:] = 0.0

    def _place(self, state: State) -> None:
        mobility, gather = self._mobility, state.node_map.gather
        start, stages = gather(state.start)[mobility.rows], gather(state.stages)[:, mobility.rows]
        rotations = lie.matrices(stages[..., :4])
        self._arms, before, moved = mobility.arms, mobility.arms, stages[..., 4:7]
        if self._has_arms:
            self._arms, before = (
                lie.applied(rotations, mobility.arms),
                lie.rotate(start[:, :4], mobility.arms),
            )
            moved = moved + self._arms - before
        positions = self._grid.reference[mobility.rows] + start[:, 4:7] + before + moved
        mobility.place(positions, rotations)
        self._velocity, self._drag = self._rates(moved), lie.turned(rotations, mobility.drag)
        self._relative = self._velocity - ambient(self._fluid, positions, self._assembler.clock["time"][:, 0])
        self._viscosity = (
            self._assembler.inputs.levels[self._number] * self._fluid.drag_at(0.0, 1.0) / (4 * np.pi)
        )
        places = np.full(self._grid.node_count, -1)
        places[state.node_map.rows[: state.node_map.owned]] = np.arange(state.node_map.owned)
        self._mine = np.flatnonzero(places[mobility.rows] >= 0)
        self._local = places[mobility.rows[self._mine]]

    def _rates(self, changes: Array) -> Array:
        weights = self._assembler.coefficients[:9].reshape(3, 3)[: self._stages, : self._stages]
        return np.einsum("ij,jnk->ink", weights, changes)

    def _resisted(self, velocity: Array) -> Array:
        return lie.applied(self._drag, velocity)

    def _respond(self, solver: LinearSolver, force: Array) -> Array:
        """Add a force to the solver's vector and solve. Gives the change of the spheres' velocities."""
        nodal, twist = (
            solver.vector.reshape(len(solver.vector), self._stages, -1),
            np.zeros((*force.shape[:2], 6)),
        )
        twist[..., 3:], width = self._viscosity * force, self._assembler.step.pose_freedoms
        if self._has_arms:
            twist[..., :3] = np.cross(self._arms, twist[..., 3:])
        np.add.at(nodal[..., :width], self._local, twist[:, self._mine, self._posed].swapaxes(0, 1))
        solver.solve()
        twist[:] = 0.0
        twist[:, self._mine, self._posed] = nodal[self._local, :, :width].swapaxes(0, 1)
        summed(self._comm, twist)
        return self._rates(
            twist[..., 3:] + np.cross(twist[..., :3], self._arms) if self._has_arms else twist[..., 3:]
        )

    def _slip(self, velocity: Array, correction: Array) -> Array:
        """R (M f − v), which is zero where the fluid sticks to the rods."""
        found = np.zeros_like(velocity)
        found[:, self._share] = self._mobility.velocities(self._resisted(velocity) - correction, self._share)
        return self._resisted(summed(self._comm, found) - velocity)

    def solve(self, state: State, solver: LinearSolver) -> None:
        """Replace the solver's vector by Newton's increment."""
        self._place(state)
        right = solver.vector.copy()

        def operator(change: Array) -> Array:
            solver.vector[:] = 0.0
            return -self._slip(self._respond(solver, change), change)

        velocity = self._relative + self._respond(solver, self._correction)
        self._size = abs(self._resisted(velocity) - self._correction).max()
        self._change = self._krylov.solve(operator, self._slip(velocity, self._correction))
        solver.vector[:] = right
        self._velocity = self._velocity + self._respond(solver, self._correction + self._change)

    def take(self, share: float) -> float:
        """Take a share of Newton's step. Returns the change, beside the largest force."""
        self._correction += share * self._change
        return float(abs(self._change).max() / max(self._size, 1e-300))

    def book(self, totals: Array) -> None:
        """Add the power of the correction at each stage."""
        totals[:, TOTAL_PLACES["drag"]] += self._viscosity * (self._correction * self._velocity).sum(
            axis=(1, 2)
        )
