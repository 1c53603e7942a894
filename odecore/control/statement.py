"""The statement of an optimal control problem, checked."""

import math
import re
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, fields
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from odecore.checks import (
    Array,
    Derives,
    FrozenMapping,
    brief,
    finite,
    frozen,
    named_vector,
    positions_of,
    positive,
    settle,
)
from odecore.errors import InputError, unknown_name
from odecore.symbolic.expressions import (
    Symbolic,
    as_column,
    as_expression,
    as_symbols,
    column,
    symbols_in,
    vocabulary,
)
from odecore.systems.dynamics import Driven, Dynamics, require_system
from odecore.systems.inputs import Inputs

_RELATIONS = {sp.Eq: "=", sp.Le: "<", sp.Lt: "<", sp.Ge: ">", sp.Gt: ">"}


class IntegralConstraint(NamedTuple):
    """∫ integrand dt equals `bound`, or lies on one side of it."""

    integrand: Symbolic
    relation: str
    bound: Symbolic


@dataclass(frozen=True, eq=False, repr=False)
class Statement(Derives):
    """The fields of a `ControlProblem`. A free component is NaN in `start`, and None in `end`."""

    system: Dynamics
    inputs: Inputs
    _: KW_ONLY
    start: Any
    duration: Any
    end: Any = None
    end_equations: Symbolic = ()
    end_pose: Any = None
    running_cost: Symbolic = None
    terminal_cost: Symbolic = 0
    input_bounds: Any = None
    path_constraints: Symbolic = ()
    periodic: Any = False
    shift: Any = None
    integral_constraints: Any = ()
    design: Any = None

    def __post_init__(self) -> None:
        system = require_system(self.system)
        if not isinstance(self.inputs, Inputs):
            raise InputError(
                f"inputs must be Forces(...), Accelerations(...) or Inputs(), not {brief(self.inputs)}"
            )
        settle(self, design=self._as_design(self.design))
        u = self.input_symbols
        added = [name for name in self.design if name not in system.vocabulary]
        known = vocabulary(system.vocabulary.values(), added)
        names = {name: sp.Symbol(name) for name in self.driven.outputs} | vocabulary((*known.values(), *u))
        final = {symbol.name: symbol for symbol in self.start_symbols} | known
        running = sum(ui**2 for ui in u) / 2 if self.running_cost is None else self.running_cost
        settle(
            self,
            start=self._as_start(self.start),
            duration=as_duration(self.duration),
            end=self._as_end(self.end),
            end_pose=self._as_pose(self.end_pose, "end_pose"),
            shift=self._as_pose(self.shift, "shift"),
            end_equations=_as_equations(self.end_equations, final),
            running_cost=as_expression(running, names, "the running cost"),
            terminal_cost=as_expression(self.terminal_cost, final, "the terminal cost"),
            input_bounds=as_bounds(self.input_bounds, len(u), "input_bounds"),
            path_constraints=_as_inequalities(self.path_constraints, names),
            periodic=self._as_offsets(self.periodic),
            integral_constraints=self._as_integrals(names),
        )
        used = symbols_in(*self.formulas)
        for name in added:
            if name not in used:
                raise unknown_name("design parameter", name, system.parameters)

    @cached_property
    def driven(self) -> Driven:
        return self.system.driven_by(self.inputs)

    @cached_property
    def input_symbols(self) -> tuple[Symbolic, ...]:
        return self.system.input_symbols(self.driven.u.numel())

    @cached_property
    def start_symbols(self) -> tuple[Symbolic, ...]:
        """The initial state, as end equations and the terminal cost name it."""
        return tuple(sp.Symbol(f"{name}_start") for name in self.system.names)

    @property
    def formulas(self) -> tuple[Symbolic, ...]:
        integrals = [part for integrand, _, bound in self.integral_constraints for part in (integrand, bound)]
        return (self.running_cost, self.terminal_cost, self.end_equations, self.path_constraints, *integrals)

    @property
    def has_free_time(self) -> bool:
        return isinstance(self.duration, tuple)

    def _contents(self) -> dict[str, Any]:
        """The arguments that build this problem again."""
        given = {field.name: getattr(self, field.name) for field in fields(self)}
        return given | {"start": [None if math.isnan(value) else value for value in self.start]}

    def _as_start(self, start: Any) -> Array:
        values = named_vector(
            {} if start is None else start, self.system.names, "the initial state", missing=math.nan
        )
        return values if np.isnan(values).any() else self.system.checked_start(values)

    def _as_design(self, design: Any) -> Mapping[str, tuple[float, float]]:
        if not isinstance(design, Mapping | None):
            raise InputError(f"design must map each name to its limits (low, high), not {brief(design)}")
        system, limits = self.system, {}
        for key, pair in (design or {}).items():
            name = as_symbols([key], "design parameters")[0].name
            if name in system.vocabulary:
                system.require_variable(name)
            low, high = limits[name] = tuple(
                named_vector(pair, ("low", "high"), f"the limits of {name}").tolist()
            )
            if not low < high:
                raise InputError(
                    f"the limits of {name} must be (low, high) with low < high, not {brief(pair)}"
                )
        return FrozenMapping(limits)

    def _as_offsets(self, periodic: Any) -> Mapping[str, float]:
        """What each periodic component gains in one period."""
        names, group = self.system.names, self.system.pose_group
        if isinstance(periodic, bool | None):
            periodic = names[len(group.coordinates) if group else 0 :] if periodic else ()
        places = positions_of(periodic, names, "periodic component")
        offsets = periodic.values() if isinstance(periodic, Mapping) else [0.0] * len(places)
        return FrozenMapping(
            {names[i]: finite(gain, f"the gain of {names[i]}") for i, gain in zip(places, offsets)}
        )

    def _as_integrals(self, names: Mapping[str, Symbolic]) -> tuple[IntegralConstraint, ...]:
        constants, found = {*self.system.parameters, *self.design}, []
        for item in _listed(self.integral_constraints):
            if isinstance(item, str):
                item = tuple(re.split("([<>=])=?", item))
            elif type(item) in _RELATIONS:
                item = (item.lhs, _RELATIONS[type(item)], item.rhs)
            if not (isinstance(item, tuple) and len(item) == 3 and item[1] in ("<", "=", ">")):
                raise InputError(f'an integral constraint is like "u1**2 <= 3" or "x = 0", not {brief(item)}')
            integrand, bound = (as_expression(side, names, "an integral constraint") for side in item[::2])
            if not set(symbols_in(bound)) <= constants:
                raise InputError(
                    f"the bound {bound} of an integral must be constant; put the integrand on the left"
                )
            found.append(IntegralConstraint(integrand, item[1], bound))
        return tuple(found)

    def _as_end(self, end: Any) -> tuple[float | None, ...]:
        values = named_vector(
            {} if end is None else end, self.system.names, "the end state", missing=math.nan
        )
        return tuple(None if math.isnan(value) else value for value in values.tolist())

    def _as_pose(self, pose: Any, what: str) -> Array | None:
        if pose is None:
            return None
        if self.system.pose_group is None:
            raise InputError(f"`{what}` needs a pose in the state; state the problem on system.with_pose()")
        return frozen(self.system.pose_group.coordinates_of(pose))


def as_duration(duration: Any) -> float | tuple[float, float]:
    if not isinstance(duration, tuple | list):
        if duration is None:
            raise InputError("give `duration` a number, or (shortest, longest) to leave it free")
        return positive(duration, "duration")
    limits = [finite(limit, "each limit of a free duration") for limit in duration]
    if len(limits) != 2 or not 0 <= limits[0] < limits[1]:
        raise InputError(
            f"a free duration is (shortest, longest) with 0 <= shortest < longest, not {duration}"
        )
    return limits[0], limits[1]


def as_bounds(bounds: Any, count: int, what: str) -> Array:
    """One row (low, high) per component, infinite where there is no bound."""
    try:
        pairs = [(None, None)] if bounds is None else list(bounds)
        pairs = [pairs] if len(pairs) == 2 and not any(map(np.iterable, pairs)) else pairs
        rows = [(None, None) if pair is None else pair for pair in pairs]
        limits = np.array(
            [[-np.inf if lo is None else lo, np.inf if hi is None else hi] for lo, hi in rows], float
        )
        limits = np.broadcast_to(limits, (count, 2))
    except (TypeError, ValueError):
        limits = np.full((1, 2), np.nan)
    if not (limits[:, 0] < limits[:, 1]).all():
        raise InputError(
            f"{what} must be a pair (low, high) with low < high, or {count} such pairs, not {brief(bounds)}"
        )
    return frozen(limits)


def _listed(items: Any) -> list[Any]:
    return list(items) if np.iterable(items) and not isinstance(items, str) else [items]


def _as_equations(items: Any, names: Mapping[str, Symbolic]) -> Symbolic:
    def residual(item: Any) -> Any:
        if isinstance(item, str) and len(sides := re.split("==?", item)) == 2:
            return f"({sides[0]}) - ({sides[1]})"
        return item.lhs - item.rhs if isinstance(item, sp.Eq) else item

    return as_column([residual(item) for item in _listed(items)], names, "the end equations")


def _as_inequalities(items: Any, names: Mapping[str, Symbolic]) -> Symbolic:
    def margin(item: Any) -> Any:
        if isinstance(item, str) and len(parts := re.split("([<>])=?", item)) == 3:
            return f"({parts[0]}) - ({parts[2]})" if parts[1] == ">" else f"({parts[2]}) - ({parts[0]})"
        return item.gts - item.lts if isinstance(item, sp.Ge | sp.Gt | sp.Le | sp.Lt) else item

    return column(as_expression(margin(item), names, "a path constraint") for item in _listed(items))
