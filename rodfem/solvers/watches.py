"""The parts of users' laws that depend only on time and position, whose features a step could jump over."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from ufl import classes
from ufl.corealg.traversal import unique_pre_traversal

from rodfem.fem.discretization import Discretization
from rodfem.fem.points import PROPERTIES
from rodfem.forms.integrand import Integrand, Role
from rodfem.intervals import Interval, unseen
from rodfem.kernels.lowering import Evaluator
from rodfem.lie import Indices, entry
from rodfem.model.component import Component
from rodfem.model.rod import Rod
from rodfem.model.values import Profile, profile
from rodfem.parallel import largest
from rodfem.solvers.system import System

_UNSEEN = 0.1  # of a function's range within a rod's length


def _erf(x: Any) -> Any:
    from scipy.special import erf

    return erf(x)


_OPERATIONS: dict[type, Callable[..., Any] | None] = {
    **{
        getattr(classes, name): getattr(np, name.lower())
        for name in "Sqrt Exp Cos Sin Tan Cosh Sinh Tanh".split()
    },
    **{classes.Acos: np.arccos, classes.Asin: np.arcsin, classes.Atan: np.arctan, classes.Erf: _erf},
    **{classes.LE: np.less_equal, classes.GE: np.greater_equal, classes.LT: np.less, classes.GT: np.greater},
    **{
        classes.Sum: np.add,
        classes.Product: np.multiply,
        classes.Division: np.divide,
        classes.Power: np.power,
    },
    **{classes.Ln: np.log, classes.Abs: np.abs, classes.MinValue: np.minimum, classes.MaxValue: np.maximum},
    **{classes.AndCondition: np.logical_and, classes.OrCondition: np.logical_or},
    **{classes.NotCondition: np.logical_not, classes.Conditional: np.where},
    **dict.fromkeys((classes.EQ, classes.NE, classes.Atan2)),
}


@dataclass(frozen=True, eq=False)
class _Part:
    """An operation, or else the `leaf` that it is: a number or a role. `reads` is None if the state
    matters.
    """

    reads: frozenset[Role] | None
    operation: Callable[..., Any] | None = None
    operands: tuple["_Part", ...] = ()
    leaf: Any = None

    def __add__(self, other: "_Part") -> "_Part":
        return _combined(np.add, self, other)

    def value(self, leaves: Callable[[Role], Any], known: dict["_Part", Any]) -> Any:
        if self not in known:
            if self.operation:
                known[self] = self.operation(*(part.value(leaves, known) for part in self.operands))
            else:
                known[self] = leaves(self.leaf) if self.reads else self.leaf
        return known[self]

    def below(self, seen: dict["_Part", None]) -> dict["_Part", None]:
        """Itself and all that it is made of, operands first."""
        for part in (part for part in self.operands if part not in seen):
            part.below(seen)
        seen[self] = None
        return seen


def _combined(operation: Callable[..., Any] | None, *operands: _Part) -> _Part:
    reads = [part.reads for part in operands if part.reads is not None]
    known = operation is not None and len(reads) == len(operands)
    return _Part(frozenset[Role]().union(*reads) if known else None, operation, operands)


def _parts(integrand: Integrand) -> list[_Part]:
    def leaf(role: Role) -> _Part:
        match role:
            case ("value", index) if (
                index in integrand.centers
            ):  # measured from the origin, which stands for it
                return _Part(frozenset(), leaf=0.0)
            case ("data", ("foreign", number), _, index, (0, 0)) if isinstance(
                integrand.foreign[number], classes.Constant
            ):
                role = ("constant", integrand.foreign[number], index)
            case ("data", owner, name, _, (0, 0)) if owner == ("member", 0) or (
                owner in (0, "clock") and name in ("time", "s", "length", *PROPERTIES)
            ):
                pass
            case _ if role[0] != "origin":
                return _Part(None)
        return _Part(frozenset([role]), leaf=role)

    operations = {kind: partial(_combined, operation) for kind, operation in _OPERATIONS.items()}
    evaluate = Evaluator(integrand, leaf, lambda number: _Part(frozenset(), leaf=number), operations)
    seen: dict[_Part, None] = {}
    for root in evaluate([x for _, law in integrand.laws for x in (law if law.ufl_shape else [law])]):
        root.below(seen)
    return list(seen)


def _curved(parts: Sequence[_Part], varies: Callable[[Role], bool]) -> list[_Part]:
    """Those free of the state that are not affine in what varies."""
    found: dict[_Part, None] = {}
    for part in (part for part in parts if part.operation and part.reads):
        varying = [any(map(varies, operand.reads or ())) for operand in part.operands]
        scaled = (part.operation is np.multiply and not all(varying)) or (
            part.operation is np.divide and not varying[1]
        )
        if any(varying) and (
            any(operand in found for operand in part.operands) or not (part.operation is np.add or scaled)
        ):
            found[part] = None
    return list(found)


def _input(component: Component, role: Role) -> Profile | None:
    if role[:2] != ("data", ("member", 0)) or role[2] == "level":
        return None
    whole = component.inputs[role[2]]
    return whole[role[3][0]] if isinstance(whole, tuple) else whole


def _leaf(component: Component, rod: Rod, s: Any, t: Any, position: Sequence[Any], role: Role) -> Any:
    if role[0] != "data":
        return position[role[1]] if role[0] == "origin" else float(role[1].value[role[2]])
    if (value := _input(component, role)) is not None:
        return value.bounds(s, t, rod.length) if isinstance(t, Interval) else value(s, t, rod.length)
    plain = {"time": t, "s": s, "length": rod.length, "level": 1.0}
    return plain[role[2]] if role[2] in plain else entry(PROPERTIES[role[2]](rod, s + np.zeros(())), role[3])


@dataclass(frozen=True)
class _Signal:
    """A part as a function of s and t. Two are equal if they read equal `inputs`."""

    part: _Part
    inputs: Hashable
    component: Component = field(compare=False)
    rod: Rod = field(compare=False)

    def __call__(self, s: Any, t: Any) -> Any:
        with np.errstate(all="ignore"):
            value = 1.0 * self.part.value(partial(_leaf, self.component, self.rod, s, t, ()), {})
        # A branch that the law does not take need not be finite.
        return value if isinstance(value, Interval) else np.nan_to_num(value, posinf=0.0, neginf=0.0)


class Watch:
    """What the laws of one kind of term hold."""

    def __init__(self, integrand: Integrand) -> None:
        self._parts = _parts(integrand)
        #: The labels of the laws that hold a switch.
        self.switching = [
            label
            for label, law in integrand.laws
            if any(isinstance(x, classes.Conditional) for x in unique_pre_traversal(law))
        ]
        self.in_space = _curved(self._parts, lambda role: role[0] == "origin")
        placed = {part for part in self._parts if any(role[0] == "origin" for role in part.reads or ())}
        self._unplaced = [part for part in self._parts if part not in placed]

    def signals(self, component: Component, rod: Rod) -> Iterator[Profile]:
        """The largest parts that change in time alone."""

        def timed(role: Role) -> bool:
            return role[1:3] == ("clock", "time") or (
                (x := _input(component, role)) is not None and x.uses_time
            )

        return self._largest(timed, component, rod)

    def shapes(self, component: Component, rod: Rod) -> Iterator[Profile]:
        """The largest parts that change along the rod, whatever its state."""
        return self._largest(lambda role: role[1:3] == (0, "s"), component, rod)

    def _largest(self, varies: Callable[[Role], bool], component: Component, rod: Rod) -> Iterator[Profile]:
        found = _curved(self._unplaced, varies)
        inner = {operand for part in found for operand in part.operands}
        for part in (part for part in found if part not in inner):
            signal = _Signal(
                part, frozenset((role, _input(component, role)) for role in part.reads or ()), component, rod
            )
            yield profile(signal, "a law")


def watches(discretization: Discretization) -> list[tuple[int, Rod, Watch]]:
    """For the whole model: each component's number with a rod that it acts on."""
    model, known = discretization.model, dict[Hashable, Watch]()
    found: dict[tuple[int, str], tuple[int, Rod, Watch]] = {}
    for domain, terms in discretization.domains.values():
        for term in terms:
            if term.number is not None and model.components[term.number].has_own_laws:
                if (kind := discretization.kind([term])) not in known:
                    known[kind] = Watch(discretization.written([term]))
                found.setdefault((term.number, domain.rod), (term.number, model.rod(domain.rod), known[kind]))
    return list(found.values())


class Lookout:
    """Collective. Finds what the laws hold between the positions at which a solved step has read them."""

    def __init__(
        self, system: System, watched: Sequence[tuple[int, Rod, Watch]], fractions: Sequence[float]
    ) -> None:
        self._system, self._fractions = system, np.array([0.0, *fractions])
        self._watched = [(number, rod, watch.in_space) for number, rod, watch in watched if watch.in_space]

    def clear_share(self, start: float, end: float) -> float:
        """The share of the step at which it meets something that it has not seen; 1 if it never does."""
        if not self._watched:
            return 1.0
        cells, least = self._system.discretization.cells, 1.0
        with np.errstate(all="ignore"):
            for number, rod, parts in self._watched:
                if rod.name in cells:
                    least = min(
                        least,
                        self._first(self._system.assembler.inputs.components[number], rod, parts, start, end),
                    )
        return -float(largest(self._system.comm, np.array([-least]))[0])

    def _first(
        self, component: Component, rod: Rod, parts: Sequence[_Part], start: float, end: float
    ) -> float:
        state, on, fractions = self._system.state, self._system.grid.rods[rod.name], self._fractions
        cells = self._system.discretization.cells[rod.name]
        nodes, s = state.node_map.local(on.nodes[cells]).ravel(), on.node_arc_lengths[cells].ravel()
        path = (state.reference + state.start[:, 4:7])[nodes] + np.vstack(
            [np.zeros((1, len(nodes), 3)), state.stages[:, nodes, 4:7]]
        )
        legs, count = np.diff(path, axis=0).reshape(-1, 3), len(nodes)
        s, corners = np.tile(s, len(path) - 1), path[:-1].reshape(-1, 3)

        def at(which: Indices, x: Any, beside: Any = 0.0) -> Any:
            leg = which // count
            t = start + (end - start) * (fractions[leg] + x * np.diff(fractions)[leg])
            position = [corners[which, i] + x * legs[which, i] + beside for i in range(3)]
            leaves, known = partial(_leaf, component, rod, s[which], t, position), dict[_Part, Any]()
            found = [Interval.of(part.value(leaves, known)) for part in parts]
            low, high = np.array([(value.low, value.high) for value in found]).transpose(1, 2, 0)
            return Interval(low, high) if isinstance(x, Interval) else low

        every, whole = np.arange(len(legs)), Interval(np.zeros(len(legs)), np.ones(len(legs)))
        ends = at(np.tile(every, 2), np.repeat([0.0, 1.0], len(legs))).reshape(2, len(legs), -1)
        around = at(every, whole, Interval(-rod.length, rod.length))
        size = np.where(
            np.isfinite(around.high - around.low), around.high - around.low, abs(ends).max(axis=0)
        )
        found = unseen(
            at,
            at,
            whole,
            Interval(ends.min(axis=0), ends.max(axis=0)),
            _UNSEEN * size + 1e-9 * abs(ends).max(axis=0),
        )
        return float((fractions[every // count] + found * np.diff(fractions)[every // count]).min())
