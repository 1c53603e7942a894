"""A vector that depends on time and state, given as formulas or as a Python function."""

import inspect
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from odecore.checks import EPSILON, Array, brief
from odecore.errors import InputError
from odecore.numeric.evaluation import Batched
from odecore.numeric.graph import ca
from odecore.symbolic.expressions import as_column
from odecore.systems.dynamics import Dynamics

_DIFFERENCE = EPSILON ** (1 / 3)


def is_function(given: Any) -> bool:
    return callable(given) and not hasattr(given, "free_symbols")


class StateFunction:
    """Formulas become `formula`, a CasADi function of (t, x); a Python function becomes `callback`.

    `is_signal` says that it depends on time alone.
    """

    def __init__(self, system: Dynamics, given: Any, what: str, count: int) -> None:
        self.system, self.what, self.count = system, what, count
        self.callback: Callable[[float, Array], Any] | None = None
        self.formula: Any = None
        if is_function(given):
            self.is_signal = not _takes_state(given, what)
            self.callback = (lambda t, x: given(t)) if self.is_signal else given
        else:
            model = system.parametric
            self.graph = ca.SX(system.graph(as_column(given, system.vocabulary, what, count)))
            self.formula = system.model.function(self.graph)
            self._batched = Batched(self.formula)
            self.is_signal = not ca.depends_on(self.graph, ca.vertcat(model.x, model.p))

    def at(self, time: float, state: Array) -> Array:
        if self.callback is None:
            return self._batched([time], state)[0].ravel()
        given = self.callback(float(time), state.copy())
        try:
            values = np.asarray(given, dtype=float).ravel()
        except (TypeError, ValueError):
            values = np.array([np.nan])
        if len(values) != self.count or not np.isfinite(values).all():
            raise InputError(
                f"{self.what} must return {self.count} finite numbers; at t = {time:g} it gave {brief(given)}"
            )
        return values

    def along(self, times: Array, states: Array) -> Array:
        if self.callback is None:
            return self._batched(times, states)[0][:, :, 0]
        return np.array([self.at(time, state) for time, state in zip(times, states)]).reshape(
            len(times), self.count
        )

    def slopes(self, time: float, state: Array, sizes: Array) -> Array:
        """The Jacobian in (t, x, parameters). A Python function is differenced, in steps set by `sizes`."""
        if self.callback is None:
            return self._slopes([time], state)[0][0]
        point, slopes = (
            np.append(time, state),
            np.zeros((self.count, 1 + len(state) + len(self.system.parameters))),
        )
        for index in np.flatnonzero(sizes):
            step = _DIFFERENCE * sizes[index] * (np.arange(len(point)) == index)
            ahead, behind = (self.at(moved[0], moved[1:]) for moved in (point + step, point - step))
            slopes[:, index] = (ahead - behind) / (2 * step[index])
        return slopes

    @cached_property
    def _slopes(self) -> Batched:
        model = self.system.model
        return Batched(model.function(ca.jacobian(self.graph, ca.vertcat(model.t, model.x, model.p))))


def _takes_state(given: Callable[..., Any], what: str) -> bool:
    """Whether a function is f(t, x) and not f(t)."""
    if isinstance(given, np.ufunc):
        return given.nin == 2
    try:
        signature = inspect.signature(given)
    except (TypeError, ValueError):
        return False
    for arguments in ((0,), (0, 0)):
        try:
            signature.bind(*arguments)
        except TypeError:
            continue
        variadic = any(p.kind is p.VAR_POSITIONAL for p in signature.parameters.values())
        return len(arguments) == 2 or variadic
    raise InputError(f"{what} must take (t) or (t, state), not {signature}")
