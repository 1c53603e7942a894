"""Symplectic Euler and Störmer-Verlet, on positions and momenta that need not separate."""

from dataclasses import dataclass
from typing import ClassVar

from odecore.errors import InputError
from odecore.integrators.scheme import Flow, Step
from odecore.integrators.tableau import STORMER_VERLET, SYMPLECTIC_EULER, Tableau
from odecore.numeric.graph import Graph, ca


def canonical_step(tableau: Tableau, flow: Flow, t: Graph, x: Graph, h: Graph) -> Step:
    """The unknowns are states, so the Legendre transform need not be inverted."""
    model = flow.model
    lift = model.function(model.canonical)
    slopes = model.function(ca.jacobian(model.canonical, ca.vertcat(model.t, model.x)))
    count = len(tableau.weights)
    states = ca.SX.sym("states", model.size, count + 1)
    nodes = [*tableau.nodes.tolist(), 1.0]
    points = [(t + node * h, state) for node, state in zip(nodes, ca.horzsplit(states))]
    rates = ca.horzcat(*(slopes(*point) @ ca.vertcat(1, flow.rate(*point)) for point in points[:-1]))
    upper, lower = ca.vertsplit(rates, [0, model.positions, model.size])
    changes = ca.vertcat(upper @ ca.DM(tableau.positions.T), lower @ ca.DM(tableau.momenta.T))
    changes = ca.horzcat(changes, rates @ ca.DM(tableau.weights))
    residual = ca.horzcat(*(lift(*point) - lift(t, x) for point in points)) - h * changes
    return Step(states[:, -1], ca.vec(states), ca.repmat(x, count + 1), ca.vec(residual), stages=states)


@dataclass(frozen=True)
class _Partitioned:
    tableau: ClassVar[Tableau]

    def step(self, flow: Flow, t: Graph, x: Graph, h: Graph) -> Step:
        if flow.model.canonical is None:
            raise InputError(
                f"{type(self).__name__} needs positions and momenta, which this system lacks; use Gauss"
            )
        return canonical_step(self.tableau, flow, t, x, h)


@dataclass(frozen=True)
class SymplecticEuler(_Partitioned):
    """Order 1: implicit in the momenta, explicit in the positions."""

    order: ClassVar[int] = 1
    tableau: ClassVar[Tableau] = SYMPLECTIC_EULER


@dataclass(frozen=True)
class StormerVerlet(_Partitioned):
    """Order 2: half a step in the momenta, a whole one in the positions, and half again."""

    order: ClassVar[int] = 2
    tableau: ClassVar[Tableau] = STORMER_VERLET
