"""The statement of an optimal control problem."""

import copy
import math
import re
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from odecore.checks import Array, brief, finite, frozen, named_vector, positive, settle
from odecore.control.formulation import Formulation
from odecore.control.pontryagin import ControlGeometry
from odecore.errors import InputError
from odecore.symbolic.expressions import Symbolic, as_column, as_expression, column, vocabulary
from odecore.systems.dynamics import Dynamics, require_system
from odecore.systems.inputs import Inputs


@dataclass(frozen=True, eq=False, repr=False)
class ControlProblem:
    """Minimise ∫ running_cost dt + terminal_cost over the inputs u1, u2, ..., from `start` at t = 0.

    `end` fixes components of the final state; those that are None or unnamed are free. `end_equations`
    must vanish there, and `end_pose` is a pose on the system's group. A `duration` of (shortest, longest)
    is free between the two. The default running cost is ½ |u|². `input_bounds` is one (low, high) pair for
    all inputs, or one per input. Each of `path_constraints` is an inequality, or an expression kept ≥ 0.
    """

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
    formulation: Formulation = field(init=False)

    def __post_init__(self) -> None:
        system = require_system(self.system)
        u = self.input_symbols
        names = vocabulary((*system.vocabulary.values(), *u))
        running = sum(ui**2 for ui in u) / 2 if self.running_cost is None else self.running_cost
        settle(
            self,
            start=system.checked_start(self.start),
            duration=_as_duration(self.duration),
            end=self._as_end(self.end),
            end_pose=self._as_pose(self.end_pose),
            end_equations=_as_equations(self.end_equations, system.vocabulary),
            running_cost=as_expression(running, names, "the running cost"),
            terminal_cost=as_expression(self.terminal_cost, system.vocabulary, "the terminal cost"),
            input_bounds=_as_bounds(self.input_bounds, len(u)),
            path_constraints=_as_inequalities(self.path_constraints, names),
        )
        settle(self, formulation=Formulation(self))

    def __repr__(self) -> str:
        return (
            f"ControlProblem({self.system.names} from {self.start.tolist()} to {self.end} in {self.duration})"
        )

    @cached_property
    def input_symbols(self) -> tuple[Symbolic, ...]:
        return tuple(sp.symbols(f"u1:{self.system.input_graph(self.inputs).size2() + 1}"))

    @cached_property
    def geometry(self) -> ControlGeometry:
        """The Lagrangian and Hamiltonian forms of the problem, as SymPy."""
        return ControlGeometry(self.system, self.inputs, self.input_symbols, self.running_cost)

    @property
    def has_free_time(self) -> bool:
        return isinstance(self.duration, tuple)

    def moved(
        self, start: Any = None, end: Any = None, end_pose: Any = None, duration: Any = None
    ) -> "ControlProblem":
        """The problem with other boundary values. What was derived is kept if the same things are fixed."""
        moved = copy.copy(self)
        if start is not None:
            settle(moved, start=self.system.checked_start(start))
        if end is not None:
            settle(moved, end=self._as_end(end))
        if end_pose is not None:
            settle(moved, end_pose=self._as_pose(end_pose))
        if duration is not None:
            settle(moved, duration=_as_duration(duration))
        if moved._pattern() != self._pattern():
            settle(moved, formulation=Formulation(moved))
        return moved

    def _pattern(self) -> tuple[Any, ...]:
        return tuple(value is None for value in self.end), self.end_pose is None, self.has_free_time

    def _as_end(self, end: Any) -> tuple[float | None, ...]:
        values = named_vector(
            {} if end is None else end, self.system.names, "the end state", missing=math.nan
        )
        return tuple(None if math.isnan(value) else value for value in values.tolist())

    def _as_pose(self, pose: Any) -> Array | None:
        if pose is None:
            return None
        if self.system.pose_group is None:
            raise InputError("`end_pose` needs a pose in the state; state the problem on system.with_pose()")
        return frozen(self.system.pose_group.coordinates_of(pose))


def _as_duration(duration: Any) -> float | tuple[float, float]:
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


def _as_bounds(bounds: Any, count: int) -> Array:
    """One row (low, high) per input, infinite where there is no bound."""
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
            f"input_bounds must be a pair (low, high) with low < high, or one for each of the {count} "
            f"inputs, not {brief(bounds)}"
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
