"""A model as FEniCSx and PETSc objects, for a user's own forms and solvers."""

from functools import cached_property

import dolfinx
import numpy as np
import ufl
from petsc4py import PETSc

from rodfem import lie
from rodfem.analyses.frames import Frames
from rodfem.analyses.integrator import Integrator
from rodfem.analyses.ledger import named_totals
from rodfem.analyses.schemes import Scheme
from rodfem.analyses.starts import start_from
from rodfem.fem.mesh import RodMesh, curved
from rodfem.fem.weak_form import POSE, WeakForm
from rodfem.forms.accounts import ACCOUNTS
from rodfem.kernels.group import SiteGroup
from rodfem.lie import Array, Indices
from rodfem.model.component import flatten
from rodfem.model.model import Model
from rodfem.model.values import positive
from rodfem.parallel import Comm, raise_together, summed
from rodfem.results.result import Result
from rodfem.solvers.system import System


class Problem:
    """Collective, as are its members. Made by `discretize`."""

    def __init__(self, model: Model, step: float | None, start: Result | None, comm: Comm | None) -> None:
        self._system = system = System(model, comm, slack=0.0)
        system.solver.entries, system.assembler.clock["secant"][:] = True, 0.0
        if start is not None:
            start_from(system, start)
        if step is None:
            system.state.velocity[:] = 0.0
            system.assembler.set_time(np.zeros((1, 1)))
            system.assembler.begin()
        else:
            Integrator(system, Scheme(1, (1.0,)), fixed=True).prepare(step)
        system.assembler.guess()
        #: Of the rods' degree, so that dx is reference arc length.
        self.mesh: RodMesh = curved(system.discretization.mesh)

    @cached_property
    def _form(self) -> WeakForm:
        system, state = self._system, self._system.state
        clock = {name: float(values.flat[0]) for name, values in system.assembler.clock.items()}
        form = WeakForm(system.discretization, self.mesh, system.assembler.inputs, clock)
        self._nodal_dofs = self._dofs_of_nodes(form)
        (values, slopes), owned = self._embedded(state.start, form), slice(state.node_map.owned)
        form.previous.x.array[self._nodal_dofs[owned]] = values[owned]
        form.previous_rate.x.array[self._nodal_dofs[owned]] = (
            slopes @ state.velocity[:, system.freedoms, None]
        )[owned, :, 0]
        for group in (group for group in system.assembler.fixed if group.evolving.size):
            values = group.lanes.unpack(group.arrays["a0"])
            form.previous.x.array[self._dofs_of_points(form, group)] = values
        form.previous.x.scatter_forward()
        form.previous_rate.x.scatter_forward()
        form.state.x.array[:] = form.previous.x.array
        return form

    def _dofs_of_nodes(self, form: WeakForm) -> Indices:
        grid, node_map = self._system.grid, self._system.state.node_map
        dofs = np.zeros((len(node_map), len(form.entries) + grid.field_count), dtype=np.int32)
        for name, (cells, local) in self.mesh.cells_by_rod().items():
            parts = [form.dofs(part, local) for part in (POSE, *grid.columns)]
            dofs[node_map.local(grid.rods[name].nodes[cells])] = np.concatenate(parts, axis=-1)
        return dofs

    @staticmethod
    def _dofs_of_points(form: WeakForm, group: SiteGroup) -> Indices:
        parts = [form.dofs(site.domain.label, form.cells_of(site)[1]) for site in group.sites]
        return np.concatenate(parts).reshape(-1, group.lanes.points, group.evolving.size)

    def _embedded(self, nodal: Array, form: WeakForm) -> tuple[Array, Array]:
        """The nodes' dual quaternions and fields, and their derivatives in the nodes' freedoms."""
        system, count = self._system, self._system.grid.field_count
        home, position = system.state.reference.T, (system.state.reference + nodal[:, 4:7]).T
        Q = lie.displacement(nodal.T[:4], home, position)
        slopes = np.zeros((len(nodal), 8 + count, 6 + count))
        slopes[:, :8, :6], slopes[:, 8:, 6:] = (
            np.transpose([lie.push(twist, position, Q) for twist in np.eye(6)]),
            np.eye(count),
        )
        kept = np.r_[form.entries, 8 : 8 + count]
        return np.hstack([np.transpose(Q), nodal[:, 7:]])[:, kept], slopes[:, kept][..., system.freedoms]

    @property
    def space(self) -> dolfinx.fem.FunctionSpace:
        """The mixed space of the state."""
        return self._form.space

    @property
    def spaces(self) -> dict[str, dolfinx.fem.FunctionSpace]:
        """Its parts: "displacement", each field, and the unknowns at the points of each term that has any."""
        return dict(self._form.spaces)

    @property
    def state(self) -> dolfinx.fem.Function:
        return self._form.state

    @property
    def load_factor(self) -> dolfinx.fem.Constant:
        """Scales all loads, actuators and driven supports."""
        return self._form.load_factor

    @property
    def residual(self) -> ufl.Form:
        return self._form.residual

    @cached_property
    def jacobian(self) -> ufl.Form:
        return ufl.derivative(self.residual, self.state, ufl.TrialFunction(self.space))

    @cached_property
    def bcs(self) -> list[dolfinx.fem.DirichletBC]:
        """The fields' fixed values."""
        form, grid, values = self._form, self._system.grid, dolfinx.fem.Function(self.space)
        fixed, time = dolfinx.fem.Function(self.space), float(self._system.assembler.clock["time"].flat[0])
        rows = self._system.state.node_map.rows[: self._system.state.node_map.owned]
        for field in grid.model.fields:
            for at, given in field.fixed.items():
                dofs = self._nodal_dofs[: len(rows)][
                    rows == grid.node_at(at.rod, at.s), grid.span(field.name, len(form.entries))
                ]
                values.x.array[dofs] = [
                    value(0.0, time, grid.rods[at.rod].length) for value in flatten({"": given})
                ]
                fixed.x.array[dofs] = 1.0
        values.x.scatter_forward()
        fixed.x.scatter_forward()
        return [dolfinx.fem.dirichletbc(values, np.flatnonzero(fixed.x.array).astype(np.int32))]

    def _take_state(self) -> Array:
        """Put `state` into the kernels, and give its nodal part."""
        system, state = self._system, self._system.state
        if "_form" not in vars(self):
            return state.start
        form = self._form
        form.state.x.scatter_forward()
        values, Q = form.state.x.array[self._nodal_dofs], np.zeros((8, len(state.start)))
        Q[form.entries] = values.T[: len(form.entries)]
        shift = np.transpose(lie.move(list(Q), state.reference.T)) - state.reference
        nodal = np.hstack([(Q[:4] / np.linalg.norm(Q[:4], axis=0)).T, shift, values[:, len(form.entries) :]])
        state.stages[0, :, :4], state.stages[0, :, 4:] = nodal[:, :4], nodal[:, 4:] - state.start[:, 4:]
        for group in (group for group in system.assembler.fixed if group.evolving.size):
            group.arrays["a"][0] = group.lanes.pack(form.state.x.array[self._dofs_of_points(form, group)])
        system.assembler.set_levels(np.array(float(form.load_factor.value)))
        return nodal

    def assemble(self) -> PETSc.Vec:
        """The residual at `state` against each node's twist and fields, by rodfem's own kernels.

        `ksp` then solves with Newton's matrix there, from which the points' unknowns are eliminated.
        """
        system, assembler = self._system, self._system.assembler
        self._take_state()
        system.assemble(fresh=True)
        raise_together(system.comm, assembler.failure)
        for group in assembler.groups:
            group.take_laws(multipliers=True)
        system.assemble(fresh=True)
        system.solver.factor()
        for group in assembler.groups:
            group.arrays["inverse"][:] = 0.0  # so that the points' equations add nothing
        system.assemble(fresh=False)
        system.state.node_map.accumulate(system.solver.vector)
        residual = system.solver.ksp.getOperators()[0].createVecLeft()
        residual.array_w[:] = -system.solver.vector[: system.state.node_map.owned].ravel()
        return residual

    @cached_property
    def ksp(self) -> PETSc.KSP:
        """The solver of the whole system, at the state that was last assembled."""
        self.assemble()
        return self._system.solver.ksp

    def tangent_map(self) -> PETSc.Mat:
        """T, from the nodes' twists and fields to the change of `state`. Tᵀ `residual` is `assemble()`."""
        form, node_map, width = self._form, self._system.state.node_map, len(self._system.freedoms)
        slopes, index_map = (
            self._embedded(self._take_state(), form)[1][: node_map.owned],
            self.space.dofmap.index_map,
        )
        rows = index_map.local_range[0] + self._nodal_dofs[: node_map.owned, :, None]
        columns = width * node_map.index_map.local_range[0] + np.arange(node_map.owned * width).reshape(
            -1, 1, width
        )
        matrix = PETSc.Mat().createAIJ(
            ((index_map.size_local, None), (node_map.owned * width, None)), comm=node_map.comm
        )
        matrix.setPreallocationCOO(
            *(index.ravel().astype(PETSc.IntType) for index in np.broadcast_arrays(rows, columns))
        )
        matrix.setValuesCOO(slopes.ravel())
        return matrix

    def result(self) -> Result:
        """`state` as one frame, whether or not it solves anything."""
        system, state, step = (
            self._system,
            self._system.state,
            self._system.assembler.clock["per_step"].flat[0],
        )
        self.assemble()
        system.assembler.observe(at_start=False, keep=True)
        totals = summed(system.comm, system.assembler.totals[0].copy())
        frame = Frames(system).take(
            self._take_state(), state.rates(state.stages, np.array([step]), state.stages[0]), np.ones(1)
        )
        when = {"time": 1 / step if step else 0.0, "load_factor": float(self.load_factor.value)}
        return Result.of(
            system.grid.layout,
            [frame | named_totals(totals, np.zeros(len(ACCOUNTS)), totals) | when],
            {},
            system.model,
            system.comm,
        )


def discretize(
    model: Model, *, step: float | None = None, start: Result | None = None, comm: Comm | None = None
) -> Problem:
    """Collective: the model's mesh, spaces, state, residual and Jacobian, and its linear solver.

    The equations are those of statics or, with a `step`, of a backward Euler step of that length.
    The state begins as the model does, or as `start` ends.
    """
    return Problem(model, None if step is None else positive(step, "step"), start, comm)
