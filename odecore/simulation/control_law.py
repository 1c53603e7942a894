"""The values of the inputs during a run: formulas, or a Python function."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from odecore.checks import Array, brief
from odecore.errors import InputError
from odecore.numeric.evaluation import Batched
from odecore.symbolic.expressions import as_column
from odecore.symbolic.translation import Graph, ca
from odecore.systems.dynamics import Dynamics
from odecore.systems.inputs import Inputs


class ControlLaw:
    """u(t, x). Formulas become `formula`, a CasADi function; a Python function becomes `callback`."""

    def __init__(self, system: Dynamics, inputs: Inputs | None, control: Any) -> None:
        if (inputs is None) != (control is None):
            raise InputError(
                "give both `inputs`, such as Forces(on=...), and their values in `control`, or neither"
            )
        model = system.model
        self.inputs = inputs
        self.columns: Graph = ca.SX(model.size, 0) if inputs is None else system.input_graph(inputs)
        self.count = int(self.columns.size2())
        self.callback: Callable[[float, Array], Any] | None = None
        self.formula: Any = None
        if callable(control) and not hasattr(control, "free_symbols"):
            self.callback = control if _takes_state(control) else lambda t, x: control(t)
        else:
            formulas = as_column(
                () if control is None else control, system.vocabulary, "the control", self.count
            )
            self.formula = model.function(system.translator(model.t, model.x)(formulas))
            self._batched = Batched(self.formula)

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
                f"the control must return {self.count} finite numbers; at t = {time:g} it gave {brief(given)}"
            )
        return values

    def along(self, times: Array, states: Array) -> Array:
        if self.callback is None:
            return self._batched(times, states)[0][:, :, 0]
        return np.array([self.at(time, state) for time, state in zip(times, states)]).reshape(
            len(times), self.count
        )


def _takes_state(control: Callable[..., Any]) -> bool:
    """Whether a function is u(t, x) and not u(t)."""
    if isinstance(control, np.ufunc):
        return control.nin == 2
    try:
        signature = inspect.signature(control)
    except (TypeError, ValueError):
        return False
    for arguments in ((0,), (0, 0)):
        try:
            signature.bind(*arguments)
        except TypeError:
            continue
        variadic = any(p.kind is p.VAR_POSITIONAL for p in signature.parameters.values())
        return len(arguments) == 2 or variadic
    raise InputError(f"the control must take (t) or (t, state), not {signature}")
