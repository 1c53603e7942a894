"""Non-local Stokes flow in Newton's method.

The kernels hold a local drag R, so the force on the fluid is f = R v − g. The correction g is found from
M f = v by GMRES, each of whose iterations solves the rods' own system. The mobility's dense blocks
precondition it: they are right for the short waves that the rods are too stiff to follow, and near R for the
long ones.
"""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from petsc4py import PETSc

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
_MILD = 0.1  # a change that asks Newton for another iteration, but for no new matrix: the flow is linear
_ADRIFT = 1e-9  # of a rod's length in a step: the loads of a slower slip are rounding errors


def ambient(fluid: Stokes, positions: Array, times: Array) -> Array:
    """The undisturbed spin and velocity at positions (times, n, 3)."""
    flow, gradient = fluid.background(times)
    spin = 0.5 * (gradient - gradient.mT)[:, None, [2, 0, 1], [1, 2, 0]]
    return np.concatenate(np.broadcast_arrays(spin, flow[:, None] + positions @ gradient.mT), axis=-1)


class Krylov:
    """GMRES on arrays that are whole on every rank. Their norm is taken after multiplying by `scale`."""

    def __init__(self, scale: Array, tolerance: float) -> None:
        self._scale, size = scale, scale.size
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
        y.array_w[:] = (
            self._scale * self._operator(x.array_r.reshape(self._scale.shape) / self._scale)
        ).ravel()

    def solve(self, operator: Callable[[Array], Array], right: Array) -> Array:
        """NaN if it does not converge."""
        self._operator, self._right.array_w[:] = operator, (self._scale * right).ravel()
        self._ksp.solve(self._right, self._solution)
        del self._operator  # it holds its owner, and PETSc holds this
        solution = self._solution.array_r.reshape(right.shape) / self._scale
        return solution if self._ksp.getConvergedReason() > 0 else np.nan * solution


class Hydrodynamics:
    """Collective. Loads and motions are (stages, spheres, 6), and whole on every rank."""

    def __init__(self, grid: Grid, assembler: Assembler, number: int, comm: Comm) -> None:
        if assembler.conserving:
            raise InputError("the conserving scheme cannot take Stokes flow; use scheme='radau5'")
        self._assembler, self.number, self._comm = assembler, number, comm
        self._mobility = mobility = Mobility(grid, self._fluid, assembler.step.stages, comm)
        self._spheres, self._state = mobility.spheres, cast(State, None)
        self._correction, self._change, self._motion = np.zeros(
            (3, assembler.step.stages, len(mobility.rows), 6)
        )
        self._krylov = Krylov(np.broadcast_to(mobility.scale, self._change.shape).copy(), _CLOSE)
        self._size = self._viscosity = 0.0
        self._length = max(rod.length for rod in grid.model.rods)
        self._heaviest = float(self._spheres.drag[:, 1].max())
        #: The fluid as last set, its viscosity, and whether it is at rest far away.
        self._known: tuple[Stokes | None, float, bool] = None, 0.0, True

    @property
    def _fluid(self) -> Stokes:
        return cast(Stokes, self._assembler.inputs.components[self.number])

    @property
    def still(self) -> bool:
        """Whether the fluid is at rest far away."""
        return all(value.constant == 0 for value in (*self._fluid.flow, *self._fluid.flow_gradient))

    def guess(self) -> None:
        self._correction[:] = self._change[:] = 0.0

    def _place(self, state: State, solver: LinearSolver) -> Array:
        """Gives the spheres' motions through the undisturbed fluid."""
        assembler, spheres, node_map, fluid = self._assembler, self._spheres, state.node_map, self._fluid
        if state is not self._state:  # contacts have reconnected the nodes
            self._state, places = state, np.full(node_map.total, -1)
            places[node_map.rows[: node_map.owned]] = np.arange(node_map.owned)
            spheres.attach(places[self._mobility.rows], solver.vector, assembler.step.pose_freedoms)
        if fluid is not self._known[0]:
            self._known = fluid, float(fluid.drag_at(0.0, 1.0)) / (4 * np.pi), self.still
        self._viscosity = assembler.inputs.levels[self.number] * self._known[1]
        spheres.place(node_map.gather(state.start), node_map.gather(state.stages))
        self._motion = spheres.rates(assembler.coefficients)
        if self._known[2]:
            return self._motion
        return self._motion - ambient(fluid, spheres.positions, assembler.clock["time"][:, 0])

    def _respond(self, solver: LinearSolver, loads: Array) -> Array:
        """Add loads to the solver's vector and solve. Gives the change of the spheres' motions."""
        self._spheres.push(loads, self._viscosity)
        solver.solve()
        return summed(self._comm, self._spheres.pull())

    def solve(self, state: State, solver: LinearSolver) -> None:
        """Replace the solver's vector by Newton's increment."""
        relative, right = self._place(state, solver), solver.vector.copy()
        mobility, resisted = self._mobility, self._spheres.resisted

        def operator(change: Array) -> Array:
            solver.vector.fill(0.0)
            motion = self._respond(solver, change)
            return mobility.slip(change - resisted(motion), -motion)

        motion = relative + self._respond(solver, self._correction)
        loads = resisted(motion) - self._correction
        speed = self._length * abs(self._assembler.coefficients[:9]).max()
        self._size = max(abs(loads * mobility.scale).max(), _ADRIFT * self._heaviest * speed)
        self._change = self._krylov.solve(operator, mobility.slip(loads, motion))
        solver.vector[:] = right
        self._motion = self._motion + self._respond(solver, self._correction + self._change)

    def take(self, share: float) -> float:
        """Take a share of Newton's step. Returns the change, beside the largest load."""
        self._correction += share * self._change
        return min(float(abs(self._change * self._mobility.scale).max() / max(self._size, 1e-300)), _MILD)

    def book(self, totals: Array) -> None:
        """Add the power of the correction at each stage."""
        totals[:, TOTAL_PLACES["drag"]] += self._viscosity * (self._correction * self._motion).sum(
            axis=(1, 2)
        )
