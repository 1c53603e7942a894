"""RATTLE and the discrete Lagrange-d'Alembert step, which keep the constraints at every node."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from odecore.errors import InputError
from odecore.integrators.scheme import Flow, Step
from odecore.numeric.evaluation import evaluate
from odecore.numeric.graph import Graph, ca
from odecore.numeric.linear import split
from odecore.symbolic.sampling import RANK_TOLERANCE, generic_points, lowest_eigenvalue
from odecore.systems.model import Mechanics

Point = tuple[Graph, Graph, Graph]


def _has_full_inertia(mechanics: Mechanics) -> bool:
    arguments = mechanics.momentum.sx_in()
    metric = ca.jacobian(mechanics.momentum(*arguments), arguments[2])
    (values,) = evaluate(
        [ca.vertcat(*arguments)], [metric], generic_points(sum(a.numel() for a in arguments))
    )
    values = values[np.isfinite(values).all(axis=(1, 2))]
    return not len(values) or bool((np.abs(lowest_eigenvalue(values)) > RANK_TOLERANCE).any())


def _constrained_step(flow: Flow, t: Graph, x: Graph, h: Graph, name: str, trapezoid: bool) -> Step:
    """Balance momentum at both ends of a step, with a constraint impulse at each.

    The discrete Lagrangian is sampled at the midpoint, or by the trapezoid rule at both ends. Holonomic
    constraints hold at the new position; the others hold at the midpoint and for the new velocity.
    """
    if flow.model.mechanics is None:
        raise InputError(f"{name} needs a System or a LagrangianSystem; use Gauss")
    m = flow.model.mechanics(flow.model.compiled)
    q0, xi0 = m.unpack(t, x)
    rank, count, samples = xi0.numel(), m.constraints.size1_out(0), 2 if trapezoid else 1
    if trapezoid and not _has_full_inertia(m):
        raise InputError("Rattle needs inertia on every velocity, allowed or not; use LagrangeDAlembert")
    guess = ca.vertcat(q0 + h * m.drift(t, q0, xi0), ca.repmat(xi0, samples + 1), ca.SX.zeros(2 * count))
    unknowns = ca.SX.sym("unknowns", guess.numel())
    q1, xi1, inner, impulse0, impulse1 = split(unknowns, q0.numel(), rank, samples * rank, count)
    start, end = (t, q0, xi0), (t + h, q1, xi1)
    middle = (t + h / 2, (q0 + q1) / 2, (inner[:rank] + inner[-rank:]) / 2)
    first, last = ((t, q0, inner[:rank]), (t + h, q1, inner[rank:])) if trapezoid else (middle, middle)
    force: Callable[[Point], Graph] = lambda point: m.force(*point) + flow.applied(point[0], m.pack(*point))  # noqa: E731
    holonomic = m.holonomic(t + h, q1)
    residual = ca.vertcat(
        q1 - q0 - h / 2 * (m.drift(*first) + m.drift(*last)),
        m.momentum(*first) - m.momentum(*start) - h / 2 * force(first) - m.normals(*start).T @ impulse0,
        m.momentum(*last) - m.momentum(*first) if trapezoid else ca.SX(0, 1),
        m.momentum(*end) - m.momentum(*last) - h / 2 * force(last) - m.normals(*end).T @ impulse1,
        holonomic / h,
        split(m.constraints(*middle), holonomic.numel())[1],
        m.constraints(*end),
    )
    return Step(m.pack(*end), unknowns, guess, residual, stages=m.pack(*middle))


@dataclass(frozen=True)
class Rattle:
    """Order 2. Classical RATTLE, and so symplectic, for holonomic constraints; symmetric for all."""

    order: ClassVar[int] = 2

    def step(self, flow: Flow, t: Graph, x: Graph, h: Graph) -> Step:
        return _constrained_step(flow, t, x, h, "Rattle", trapezoid=True)


@dataclass(frozen=True)
class LagrangeDAlembert:
    """Order 2: the discrete Lagrange-d'Alembert principle with the midpoint discrete Lagrangian.

    On a Lie algebra, the derivative of the exponential is cut after its first commutator.
    """

    order: ClassVar[int] = 2

    def step(self, flow: Flow, t: Graph, x: Graph, h: Graph) -> Step:
        return _constrained_step(flow, t, x, h, "LagrangeDAlembert", trapezoid=False)
