"""The discrete system: a nodal state, the compiled terms and their linear solver, kept in step."""

from collections.abc import Sequence

import numpy as np

from rodfem.errors import InputError
from rodfem.fem.discretization import Discretization
from rodfem.fem.nodes import NodeMap
from rodfem.forms.term import Immersed
from rodfem.kernels.assembler import Assembler
from rodfem.kernels.compiler import compile_nodes
from rodfem.kernels.group import Group, Memory
from rodfem.kernels.state import State
from rodfem.lie import Array, Flags
from rodfem.model.fields import FIXING
from rodfem.model.model import Model, require_model
from rodfem.parallel import Comm, communicator, largest, together
from rodfem.solvers.elimination import Elimination
from rodfem.solvers.hydrodynamics import Hydrodynamics
from rodfem.solvers.linear import LinearSolver
from rodfem.solvers.memory import check_memory


class System:
    """Collective, as are its methods unless they say otherwise.

    A node's unknowns are the `freedoms` among its twist and its fields. `slack` is the stiffness,
    relative to the rods' own, that Newton's matrix gives to motions that nothing resists. A system for
    a multistep scheme shares the mesh and the inputs of another.
    """

    def __init__(
        self,
        model: Model,
        comm: Comm | None = None,
        stages: int = 1,
        conserving: bool = False,
        slack: float = 1e-9,
        inertial: bool = True,
        multistep_of: "System | None" = None,
    ) -> None:
        require_model(model)
        self.model, self.comm, self._slack = model, communicator(comm), slack
        self.parallel = self.comm.size > 1
        check_memory(model, self.comm, stages)
        like, self._past = multistep_of, stages + bool(multistep_of)
        self.discretization: Discretization = (
            like.discretization if like else Discretization(model, self.comm, inertial)
        )
        #: A dead force on the freedoms of a frame's rows.
        self.extra_force: Array | None = None
        #: In statics, a force against the motion since the start, in units of `softness`.
        self.drag = 0.0
        self.grid = grid = self.discretization.grid
        self.freedoms = np.r_[slice(2, 5) if model.in_plane else slice(6), 6 : 6 + grid.field_count]
        with together(self.comm):
            initial = grid.initial
            self.assembler: Assembler = Assembler(
                self.discretization, stages, conserving, bool(like), like.assembler.inputs if like else None
            )
            self.node_code = compile_nodes(
                self.assembler.step.pose_freedoms, grid.field_count, stages, self._past
            )
        self._connect()
        self.state.begin_at(*initial)
        immersed = [
            terms[0].number or 0
            for domain, terms in self.discretization.domains.values()
            if isinstance(domain, Immersed)
        ]
        if len(immersed) > 1:
            raise InputError("a model takes one Stokes load; let it act on all the rods that share the fluid")
        self.flow = Hydrodynamics(grid, self.assembler, immersed[0], self.comm) if immersed else None

    def softness(self) -> Array:
        """Not collective: the stiffness of each rod's softest bending mode, spread over its nodes'
        freedoms.
        """
        softness = np.zeros((self.grid.node_count, 6 + self.grid.field_count))
        for names, nodes in self.grid.alike:
            rod = self.model.rod(names[0])
            softness[nodes, :6] = (
                rod.softest_bending / nodes[0].size * np.repeat([1 / rod.length, 1 / rod.length**3], 3)
            )
        return softness[self.state.node_map.rows][:, self.freedoms]

    def unused(self) -> Flags:
        """Not collective: (nodes, freedoms), true where no term has an equation."""
        rows = self.state.node_map.rows
        extra = (rows >= self.grid.first_extra)[:, None] & (np.arange(6) != 3)
        return np.hstack([extra, ~self.grid.lives[rows]])[:, self.freedoms]

    def _connect(self) -> None:
        """Make room for the nodes that this rank's groups touch, and for their couplings."""
        grid, groups, stages = self.grid, self.assembler.groups, self.assembler.step.stages
        patches = [group.nodes for group in groups]
        reached = np.concatenate([np.zeros(0, int), *(nodes.ravel() for nodes in patches)])
        node_map = NodeMap(self.comm, self.discretization.owned, reached, grid.node_count)
        self.state = State(grid, node_map, self.node_code, stages, self._past)
        elimination = Elimination(
            node_map, patches, self.node_code, stages * len(self.freedoms), grid.first_extra
        )
        self.solver = LinearSolver(elimination, node_map)
        for group in groups:
            group.bind(node_map, elimination.block_of)
        self.assembler.attach(self.state, elimination.vector, elimination.blocks)
        #: What Newton's matrix starts from on its diagonal.
        self.shift = np.ascontiguousarray(self._slack * self.softness() + self.unused())
        extra = node_map.rows >= grid.first_extra  # rounding ties its idle freedoms to forces of any size
        self.shift[extra] *= FIXING
        self.shift[node_map.owned :] = 0.0

    def slacken(self, factor: float) -> None:
        """Not collective: scale the slack."""
        self._slack *= factor
        self.shift[~self.unused()] *= factor

    def replace_contacts(self, groups: Sequence[Group]) -> None:
        """Swap the groups that follow the motion. Reconnect if they couple nodes that were apart."""
        self.assembler.groups, apart = [*self.assembler.fixed, *groups], 0.0
        try:
            for group in groups:
                group.bind(self.state.node_map, self.solver.elimination.block_of)
        except LookupError:
            apart = 1.0
        if largest(self.comm, np.array([apart]))[0]:
            before = self.state
            self._connect()
            self.state.follow(before)

    def assemble(self, fresh: bool) -> None:
        """Not collective: minus the residual into the solver's vector and, if `fresh`, its matrix."""
        self.solver.vector.fill(0.0)
        if self.extra_force is not None:
            node_map = self.state.node_map
            self.solver.vector[: node_map.owned] = self.extra_force[node_map.rows[: node_map.owned]]
        shift = self.shift
        if self.drag:
            state, owned = self.state, slice(self.state.node_map.owned)
            shift, dragging = shift.copy(), self.drag * self.softness()[owned]
            shift[owned] += dragging
            self.solver.vector[owned] -= (
                dragging * state.rates(state.stages, np.ones(1), state.stages[0])[owned, self.freedoms]
            )
        if fresh:
            self.solver.elimination.reset(shift)
        self.assembler.assemble(bool(fresh))

    def guess(self) -> None:
        """Not collective: start Newton's iterates beside the nodes from the last step's."""
        self.assembler.guess()
        if self.flow:
            self.flow.guess()

    def solve(self) -> None:
        """Replace the solver's vector by Newton's increment."""
        if self.flow:
            self.flow.solve(self.state, self.solver)
        else:
            self.solver.solve()

    def update(self, share: float) -> float:
        """Not collective: take a share of Newton's step beside the nodes. Returns how much that changed."""
        change = self.assembler.update(share)
        return max(change, self.flow.take(share)) if self.flow else change

    def refresh_coefficients(self) -> None:
        """Take the present values of the DOLFINx functions and constants that laws hold."""
        self.discretization.coefficients.refresh()
        if self.assembler.holds_coefficients:
            self.assembler.reload(lambda key: key.foreign is not None)

    def accept(self) -> None:
        """Not collective: make the last stage the start of the next step."""
        self.state.commit()
        for group in self.assembler.groups:
            group.accept()

    def memory(self) -> Memory:
        """Not collective: what this rank's points remember."""
        return {label: part for group in self.assembler.fixed for label, part in group.memory().items()}
