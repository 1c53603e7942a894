"""A term of the weak form: virtual work y·δe at one point, in UFL.

A term declares *measures* e of the displacement field (strain, pose, a gap), their conjugates y as
functions of e and its rates, and any unknowns that live at the point with their equations. It knows
nothing of time stepping or of meshes, so every analysis uses the same one.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import basix.ufl
import numpy as np
import ufl

Expr = Any  # a UFL expression, or a plain number
Role = tuple[Any, ...]

#: Where the work of a term is booked in the energy ledger.
ACCOUNTS = ("actuation", "external", "gravity", "viscous", "drag", "friction", "contact")
#: Quantities summed over the model, with their sizes.
TOTALS = {
    **dict.fromkeys(ACCOUNTS, 1),
    "kinetic": 1,
    "elastic": 1,
    "potential": 1,
    "momentum": 3,
    "angular_momentum": 3,
    "first_moment": 3,
    "mass": 1,
}


@cache
def _space() -> ufl.FunctionSpace:
    line = ufl.Mesh(basix.ufl.element("Lagrange", "interval", 1, shape=(3,)))
    return ufl.FunctionSpace(line, basix.ufl.element("DG", "interval", 0))


@dataclass(frozen=True)
class Measure:
    """Symbols for some measures, their time derivatives, and Newton's iterate of their conjugates."""

    first: int
    value: Expr
    rate: Expr
    acceleration: Expr
    conjugate: Expr


@dataclass(frozen=True)
class Unknown:
    """Symbols for a scalar unknown at the point. `held` has its value but is not differentiated."""

    index: int
    value: Expr
    rate: Expr
    held: Expr


class Term:
    """Collects one term. `conserving` says that laws are evaluated at the middle of a step."""

    def __init__(self, planar: bool = False, conserving: bool = False) -> None:
        self.planar, self.conserving = planar, conserving
        self.slots = 0
        self.roles: dict[Expr, Role] = {}
        self._symbols: dict[Role, Expr] = {}
        self.measures: list[Expr] = []
        self.conjugates: list[Expr] = []
        self.equations: list[Expr] = []
        self.projections: list[Expr] = []
        self.scales: list[Expr] = []
        self.initial: list[float] = []
        self.totals: dict[str, Expr] = {}
        self.outputs: dict[str, Expr] = {}

    def symbol(self, *role: Hashable) -> Expr:
        if role not in self._symbols:
            self._symbols[role] = ufl.Coefficient(_space())
            self.roles[self._symbols[role]] = role
        return self._symbols[role]

    def slot(self) -> list[Expr]:
        """A new dual quaternion interpolated from the nodes: a value or a slope of the field."""
        self.slots += 1
        return [self.symbol("slot", self.slots - 1, i) for i in range(8)]

    def field(self, owner: Hashable, name: str, shape: tuple[int, ...] = (), symmetric: bool = False) -> Expr:
        """Data that is given at each point. Its values never enter the compiled code."""
        if not shape:
            return self.symbol("field", owner, name, ())
        entries = np.empty(shape, dtype=object)
        for index in np.ndindex(shape):
            entries[index] = self.symbol("field", owner, name, tuple(sorted(index)) if symmetric else index)
        return ufl.as_tensor(entries.tolist())

    @property
    def origin(self) -> Expr:
        """The point from which the slots measure current positions, to keep their digits."""
        return ufl.as_vector([self.symbol("origin", i) for i in range(3)])

    def measure(self, expressions: Sequence[Expr]) -> Measure:
        first = len(self.measures)
        self.measures += [ufl.as_ufl(expression) for expression in expressions]
        self.conjugates += [ufl.as_ufl(0.0)] * len(expressions)
        indices = range(first, len(self.measures))
        kinds = ("measure", "rate", "acceleration", "conjugate")
        return Measure(first, *(ufl.as_vector([self.symbol(kind, i) for i in indices]) for kind in kinds))

    def at_end(self, measure: Measure) -> Expr:
        """The measure where constraints must hold: at the end of a conserving step."""
        if not self.conserving:
            return measure.value
        return measure.value + 0.5 * self.field("clock", "step") * measure.rate

    def work(self, measure: Measure, conjugate: Expr, account: str | None = None) -> None:
        """Add conjugate·δmeasure to the internal virtual work, and its power to an account."""
        for i in range(len(conjugate)):
            self.conjugates[measure.first + i] += conjugate[i]
        if account is not None:
            self.total(account, -ufl.dot(ufl.as_vector(conjugate), measure.rate))

    def unknown(self, initial: float = 0.0) -> Unknown:
        index = len(self.equations)
        unknown = Unknown(index, *(self.symbol(kind, index) for kind in ("unknown", "change", "held")))
        self.equations.append(unknown.value)
        self.projections.append(unknown.value)
        self.scales.append(ufl.as_ufl(0.0))
        self.initial.append(initial)
        return unknown

    def require(self, unknown: Unknown, residual: Expr, project: Expr = None, weight: Expr = 0.0) -> None:
        """Give an unknown its equation, which must depend on it or on its rate.

        Newton's iterates are replaced by `project`, and have not settled while their change times
        `weight` is large.
        """
        self.equations[unknown.index] = ufl.as_ufl(residual)
        self.scales[unknown.index] = ufl.as_ufl(weight)
        if project is not None:
            self.projections[unknown.index] = project

    def multiplier(self, constraint: Expr, penalty: Expr, active: Expr = 1.0) -> Expr:
        """The Lagrange multiplier of constraint = 0; zero where `active` is 0.

        The penalty only shapes Newton's matrix, so that the multiplier can be eliminated at the
        point. It is absent from the residual, and the constraint holds exactly.
        """
        force = self.unknown()
        self.require(force, active * (penalty * constraint + force.held) - force.value)
        return force.value

    def total(self, name: str, density: Expr) -> None:
        self.totals[name] = self.totals[name] + density if name in self.totals else ufl.as_ufl(density)

    def output(self, name: str, vector: Expr) -> None:
        """Report a vector at each point; contributions under one name add up."""
        self.outputs[name] = self.outputs[name] + vector if name in self.outputs else vector
