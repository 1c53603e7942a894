"""The weak form at one point, as virtual work y·δe in UFL.

An integrand declares *quantities* e of the nodal unknowns (strain, pose, a gap, a field), their
conjugates y as functions of e and its rates, and any unknowns that live at the point with their
equations. It knows nothing of time stepping or of meshes, so every analysis uses the same one.

Each symbol has a role:

    ("slot", side, order, entry)    a derivative in the cell's own coordinate of an entry of the dual
                                    quaternion (0 to 7), or of a field (name, component)
    ("data", owner, name, index, (order in s, order in t))      a number that is given at each point
    ("value" | "rate" | "acceleration" | "conjugate" | "held value", i)     of quantity i
    ("unknown" | "change" | "held", i)                                      of unknown i
    ("origin", i), ("test", entry, order)

A held symbol has the value of its twin, but is not differentiated.
"""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from typing import Any, NoReturn

import basix.ufl
import numpy as np
import ufl
from ufl.corealg.traversal import traverse_unique_terminals

from rodfem.forms.wrenches import Expr, Symbolic

Role = tuple[Any, ...]
Shape = tuple[int, ...]
#: Of a quantity: the power of length in its unit or, for a field, (name, component, order in s).
Kind = int | tuple[str, int, int]
#: The entries of a dual quaternion that a motion in the xy plane has.
PLANAR_ENTRIES = [0, 3, 5, 6]
being_written: ContextVar["Integrand"] = ContextVar("being_written")


@cache
def _space() -> ufl.FunctionSpace:
    # Not of degree 0, whose gradients UFL would silently take for zero.
    line = ufl.Mesh(basix.ufl.element("Lagrange", "interval", 1, shape=(3,)))
    return ufl.FunctionSpace(line, basix.ufl.element("DG", "interval", 1))


class Symbol(ufl.Coefficient):
    def evaluate(self, *_: Any, **__: Any) -> NoReturn:
        """`float` comes here, and would otherwise recurse for ever."""
        raise TypeError("a symbol has no value")


@dataclass(frozen=True)
class Quantity:
    """Symbols for some quantities, their time derivatives, and Newton's iterate of their conjugates."""

    first: int
    value: Symbolic
    rate: Symbolic
    acceleration: Symbolic
    conjugate: Symbolic


@dataclass(frozen=True)
class Unknown:
    """Symbols for a scalar unknown at the point."""

    index: int
    value: Symbolic
    held: Symbolic


class Integrand:
    """`conserving` says that laws are evaluated at the middle of a step.

    `fields` are the shapes of the nodal fields here, and `stored` those of fields that are data.
    """

    def __init__(
        self,
        planar: bool = False,
        conserving: bool = False,
        fields: Mapping[str, Shape] | None = None,
        stored: Mapping[str, Shape] | None = None,
    ) -> None:
        self.planar, self.conserving = planar, conserving
        self.fields, self.stored = dict(fields or {}), dict(stored or {})
        self.roles: dict[Symbolic, Role] = {}
        self._symbols: dict[Role, Symbolic] = {}
        #: The DOLFINx functions and constants that the laws hold.
        self.foreign: list[Symbolic] = []
        self.quantities: list[Expr] = []
        self.kinds: list[Kind] = []
        self.conjugates: list[Expr] = []
        #: The quantities that are strains, and for each quantity that is asked, the one that is its slope.
        self.strains: set[int] = set()
        self.slopes: dict[int, int] = {}
        #: The quantities that place the first section's centre, and users' laws with their labels.
        self.centers: set[int] = set()
        self.laws: list[tuple[str, Symbolic]] = []
        self.equations: list[Expr] = []
        self.projections: list[Expr] = []
        self.weights: list[Expr] = []
        self.initial: list[float] = []
        #: The position of the member that is writing, and the unknowns of members' named states.
        self.member = 0
        self.states: dict[tuple[int, str], list[Unknown]] = {}
        #: The unknowns that are a section's force.
        self.forces: list[Unknown] = []
        #: A hinge's, with its whole turns, which the poses do not tell.
        self.angles: list[Unknown] = []
        self.totals: dict[str, Expr] = {}
        self.outputs: dict[str, Expr] = {}

    @contextmanager
    def writing(self) -> Iterator[None]:
        token = being_written.set(self)
        try:
            yield
        finally:
            being_written.reset(token)

    def coefficients_in(self, expressions: Iterable[Expr]) -> tuple[list[Role], list[Symbolic]]:
        """The roles of the symbols that some expressions hold, and the DOLFINx functions and constants."""
        found = list(traverse_unique_terminals(ufl.classes.ExprList(*map(ufl.as_ufl, expressions))))
        others: list[Symbolic] = [
            node
            for node in found
            if isinstance(node, ufl.Coefficient | ufl.Constant) and not isinstance(node, Symbol)
        ]
        return [self.roles[node] for node in found if isinstance(node, Symbol)], others

    def symbol(self, *role: Hashable) -> Symbolic:
        if role not in self._symbols:
            symbol = Symbol(_space())
            # As a variable, since UFL takes `diff` of a bare coefficient for zero before it can be seen.
            self.roles[symbol], self._symbols[role] = role, ufl.variable(symbol)
        return self._symbols[role]

    def data(
        self, owner: Hashable, name: str, shape: Shape = (), symmetric: bool = False, orders: Shape = (0, 0)
    ) -> Symbolic:
        """What is given at each point. Its values never enter the compiled code."""
        entries = np.empty(shape, dtype=object)
        for index in np.ndindex(shape):
            entries[index] = self.symbol(
                "data", owner, name, tuple(sorted(index)) if symmetric else index, orders
            )
        return ufl.as_tensor(entries.tolist()) if shape else entries.item()

    def clock(self, name: str) -> Symbolic:
        return self.data("clock", name)

    def foreign_data(self, coefficient: Symbolic, order: int = 0) -> Symbolic:
        """The data that stands for a DOLFINx function or constant, or for a derivative of it in s."""
        number = next((i for i, known in enumerate(self.foreign) if known is coefficient), len(self.foreign))
        self.foreign[number : number + 1] = [coefficient]
        return self.data(("foreign", number), "", coefficient.ufl_shape, orders=(order, 0))

    @property
    def origin(self) -> Symbolic:
        """The point from which the slots measure current positions, to keep their digits."""
        return ufl.as_vector([self.symbol("origin", i) for i in range(3)])

    def quantity(self, expressions: Sequence[Expr], kinds: Sequence[Kind]) -> Quantity:
        first = len(self.quantities)
        self.quantities += [ufl.as_ufl(expression) for expression in expressions]
        self.conjugates += [ufl.as_ufl(0.0)] * len(expressions)
        self.kinds += kinds
        indices, names = range(first, len(self.quantities)), ("value", "rate", "acceleration", "conjugate")
        return Quantity(first, *(ufl.as_vector([self.symbol(name, i) for i in indices]) for name in names))

    def at_end(self, quantity: Quantity) -> Symbolic:
        """Where constraints must hold: at the end of a conserving step."""
        return (
            quantity.value + 0.5 * self.clock("step") * quantity.rate if self.conserving else quantity.value
        )

    def work(self, quantity: Quantity, conjugate: Expr, account: str | None = None) -> None:
        """Add conjugate·δquantity to the internal virtual work, and its power to an account."""
        for i in range(len(conjugate)):
            self.conjugates[quantity.first + i] += conjugate[i]
        if account is not None:
            self.total(account, -ufl.dot(ufl.as_vector(conjugate), quantity.rate))

    def unknown(self, initial: float = 0.0) -> Unknown:
        index = len(self.equations)
        unknown = Unknown(index, self.symbol("unknown", index), self.symbol("held", index))
        self.equations.append(unknown.value)
        self.projections.append(unknown.value)
        self.weights.append(ufl.as_ufl(0.0))
        self.initial.append(initial)
        return unknown

    def state(self, name: str, size: int = 1, initial: float = 0.0) -> list[Unknown]:
        """The writing member's unknowns of this name, whose values reach the result."""
        key = self.member, name
        if key not in self.states:
            self.states[key] = [self.unknown(initial) for _ in range(size)]
            self.output(f"state {self.member} {name}", ufl.as_vector([a.value for a in self.states[key]]))
        return self.states[key]

    def require(self, unknown: Unknown, residual: Expr, project: Expr = None, weight: Expr = 0.0) -> None:
        """Give an unknown its equation, which must depend on it or on its rate.

        Newton's iterates are replaced by `project`, and have not settled while their change times
        `weight` is large.
        """
        self.equations[unknown.index] = ufl.as_ufl(residual)
        self.weights[unknown.index] = ufl.as_ufl(weight)
        if project is not None:
            self.projections[unknown.index] = project

    def errors_left(self, errors: Sequence[Expr], units: Sequence[Expr], held: Expr = None) -> list[Expr]:
        """The writing member's errors, less the gap that a static analysis has yet to close."""
        scaled = [
            error / unit * (1.0 if held is None else held[i])
            for i, (error, unit) in enumerate(zip(errors, units))
        ]
        self.output("misfit", ufl.as_vector(scaled))
        gap = self.data(("member", self.member), "gap", (len(errors),))
        return [error - unit * gap[i] for i, (error, unit) in enumerate(zip(errors, units))]

    def multiplier(self, constraint: Expr, penalty: Expr, active: Expr = 1.0) -> Symbolic:
        """The Lagrange multiplier of constraint = 0; zero where `active` is 0.

        The penalty only shapes Newton's matrix, so that the multiplier can be eliminated at the
        point. It is absent from the residual, and the constraint holds exactly.
        """
        force = self.unknown()
        self.require(force, active * (penalty * constraint + force.held) - force.value)
        return force.value

    def yielding(
        self, error: Expr, compliance: Expr, penalty: Expr, force: Unknown | None = None, weight: Expr = 0.0
    ) -> tuple[Symbolic, Symbolic]:
        """The force for which error = compliance · force, and the stiffness that Newton's matrix has for it.

        That is no more than the penalty, so any compliance keeps its digits, and zero makes a multiplier.
        """
        force, stiffness = force or self.unknown(), penalty / ufl.max_value(1.0, penalty * compliance)
        self.require(
            force, stiffness * (error - compliance * force.held) + force.held - force.value, weight=weight
        )
        return force.value, stiffness

    def total(self, name: str, density: Expr) -> None:
        self.totals[name] = self.totals[name] + density if name in self.totals else ufl.as_ufl(density)

    def output(self, name: str, vector: Expr) -> None:
        """Report a vector at each point; contributions under one name add up."""
        self.outputs[name] = self.outputs[name] + vector if name in self.outputs else vector
