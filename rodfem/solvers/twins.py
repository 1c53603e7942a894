"""The derivative of a step in a parameter that moves the mesh or a contact.

A model a little to each side is put in the solved state of the step. Its residual, weighed by the adjoint
solution, is the effect of the parameter; nothing is solved or factored for it.
"""

import numpy as np

from rodfem import lie
from rodfem.lie import Array
from rodfem.model.model import Model
from rodfem.solvers.adjoint import Adjoint
from rodfem.solvers.contacts import Contacts
from rodfem.solvers.system import System


class Twin:
    """Collective. It `fits` if it has the system's nodes and code."""

    def __init__(self, system: System, model: Model) -> None:
        self.system = own = System(model, system.comm, system.assembler.step.stages)
        self.contacts, pairs = Contacts(own), list(zip(own.assembler.fixed, system.assembler.fixed))
        fits = (
            len(own.assembler.fixed) == len(system.assembler.fixed)
            and own.grid.node_count == system.grid.node_count
        )
        fits &= all(a.facts is b.facts and np.array_equal(a.nodes, b.nodes) for a, b in pairs)
        self.fits = all(system.comm.allgather(fits))

    def take(
        self, contacts: Contacts, whole: dict[str, Array], loaded: dict[int, Array], times: Array
    ) -> None:
        """Evaluate the step that the system of these contacts is factored at."""
        own, base, assembler = self.system, contacts.system.assembler, self.system.assembler
        own.state.take(whole)
        assembler.coefficients[:] = base.coefficients
        for name, values in base.clock.items():
            assembler.clock[name][:] = values
        assembler.groups = list(assembler.fixed)
        assembler.set_time(times)
        for group, theirs in zip(assembler.fixed, base.fixed):
            for name in ("a0", "a", "y", "B", "J", "inverse"):
                group.arrays[name][:] = theirs.arrays[name]
        assembler.begin()
        if self.contacts.active:
            self.contacts.take_as(contacts, whole, loaded, float(times[-1, 0]))
        own.solver.vector[:] = 0.0
        for each in assembler.groups:
            each.assemble(assembler.address, each.address, False)
        self.residual = own.solver.vector.copy()
        own.solver.vector[:] = 0.0
        assembler.update(1.0)
        assembler.observe(at_start=False, keep=True)

    def weighed(self, adjoint: Adjoint, multiplier: Array) -> float:
        """This rank's share of the objective's change, but for a part that both twins have."""
        own = self.system
        total = (multiplier[own.state.node_map.rows] * self.residual).sum() + (
            adjoint.seed * own.assembler.totals
        ).sum()
        for group, (unknowns, outputs) in zip(own.assembler.fixed, adjoint.point_bars):
            total += (unknowns * group.arrays["a"][-1]).sum() + (outputs * group.arrays["outputs"]).sum()
        return float(total)


class TwinChange:
    """`pose` and `twist` are the difference quotients of the initial state, at all nodes."""

    alters_start = True

    def __init__(self, low: Twin, high: Twin, step: float) -> None:
        self.twins, self.step = (low, high), step
        (first, before), (second, after) = (twin.system.grid.initial for twin in self.twins)
        turn = 2 * lie.multiply(second[:, :4], lie.inverse(first[:, :4]))[:, 1:]
        self.pose, self.twist = np.hstack([turn, (second - first)[:, 4:]]) / step, (after - before) / step

    def effect(self, adjoint: Adjoint, multiplier: Array) -> float:
        low, high = (twin.weighed(adjoint, multiplier) for twin in self.twins)
        return (high - low) / self.step
