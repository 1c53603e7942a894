"""Gradients of an objective in a model's parameters, by the discrete adjoint."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from rodfem.analyses.forward import Forward
from rodfem.analyses.objectives import Objective, Trace, evaluate, frame_derivatives, named_objective
from rodfem.errors import AccuracyWarning, InputError, SolveError
from rodfem.lie import Array
from rodfem.model.model import Model
from rodfem.model.values import number, positive
from rodfem.results.result import Result, check_resolution
from rodfem.solvers.twins import TwinChange

Build = Callable[[dict[str, float]], Model]
_FEW = 32  # parameters whose inputs are differenced on both sides


@dataclass(frozen=True, eq=False)
class Gradient:
    """`gradient` maps each parameter to a derivative, shaped like `value`.

    `steps` are the times at which the steps ended. `differenced` names the parameters that the
    adjoint could not take, each of which cost two more runs.
    """

    value: Any
    gradient: dict[str, Any]
    result: Result
    steps: tuple[float, ...]
    differenced: tuple[str, ...]


def _either_side(
    build: Build, values: dict[str, float], name: str, step: float, both: bool
) -> list[tuple[dict[str, float], Model | None]]:
    """Values a little below and above, with their models. A bound may forbid one, which then has none."""
    sides: list[tuple[dict[str, float], Model | None]] = []
    for offset in (-step if both else 0.0, step):
        changed = values | {name: values[name] + offset}
        try:
            sides.append((changed, build(dict(changed)) if offset else None))
        except InputError:
            sides.append((values, None))
    if any(model is not None for _, model in sides):
        return sides
    if both:
        raise InputError(
            f"the model is refused on both sides of {name} = {values[name]:g}, so it has no derivative in it"
        )
    return _either_side(build, values, name, step, True)


def gradient(
    build: Build,
    parameters: Mapping[str, float],
    objective: Objective | str,
    duration: float | None = None,
    *,
    scales: Mapping[str, float] | None = None,
    memory: float = 5e8,
    **settings: Any,
) -> Gradient:
    """Collective: an objective of `build(parameters)`, and its derivative in each parameter.

    The run is static unless it has a `duration`. `objective` is a name such as "center_of_mass.x"
    or "ROD.end.y", a Functional, or a function of a trace that returns one number or several. The trace has
    an entry for each of `times` and for the end. The derivative is that of the discrete run with its steps
    held; `steps` repeats those of an earlier gradient. `scales` gives typical sizes of parameters that may
    be near zero. At most `memory` bytes of steps are held on a rank. The other keywords are `tolerance`,
    `step`, `scheme`, `start`, `progress` and `comm`, as in `simulate`.
    """
    values = {name: number(value, name) for name, value in parameters.items()}
    model = build(dict(values))
    if not isinstance(model, Model):
        raise InputError(f"build must return a Model, not a {type(model).__name__}")
    measure = named_objective(objective, model) if isinstance(objective, str) else objective
    forward = Forward(model, duration, memory=positive(memory, "memory"), **settings)
    check_resolution(forward.result)
    if any(load.one_sided(model) for load in model.loads):
        warnings.warn(
            "contact makes the objective rough: this gradient holds only while the same points touch and "
            "stick. Check it against differences, or optimize with method='cma'",
            AccuracyWarning,
            stacklevel=2,
        )
    trace = Trace(forward, values)
    value, bars = frame_derivatives(measure, trace)
    sizes = {name: max(abs(x), (scales or {}).get(name, 0.0)) or 1.0 for name, x in values.items()}
    changes, few = {}, len(values) <= _FEW
    found: dict[str, Array] = {}
    for name in values:
        (below, low), (above, high) = _either_side(
            build, values, name, (1e-6 if few else 3e-8) * sizes[name], few
        )
        if change := forward.change(low, high, above[name] - below[name], bars):
            changes[name], found[name] = change, np.zeros(value.size)
            layouts = (
                [twin.system.grid.layout for twin in change.twins]
                if isinstance(change, TwinChange)
                else [None] * 2
            )
            if trace.reads_model or name in trace.parameters_read or layouts[0]:  # with the frames held
                ends = [
                    evaluate(measure, Trace(forward, *side))
                    for side in zip((below, above), (low, high), layouts)
                ]
                found[name] += (ends[1] - ends[0]) / change.step
    columns = forward.derivatives(bars, list(changes.values()), memory) if changes else []
    for name, column in zip(list(changes), columns):
        if column is None:
            del changes[name]
        else:
            found[name] += column

    def again(values: dict[str, float]) -> Array:
        # Built again, in case `build` sets a DOLFINx coefficient that both models hold.
        model = build(dict(values))
        held = {"progress": None, "steps": forward.steps_for(model)} if duration else {"progress": None}
        return evaluate(measure, Trace(Forward(model, duration, **settings | held), values))

    for name in (name for name in values if name not in changes):
        sides = _either_side(build, values, name, 1e-5 * sizes[name], True)
        ends = [again(p) if m else value for p, m in sides]
        found[name] = np.atleast_1d(ends[1] - ends[0]) / (sides[1][0][name] - sides[0][0][name])
    if len(changes) < len(values):
        build(dict(values))
    for name in (name for name in values if not np.isfinite([*found[name], *value.ravel()]).all()):
        raise SolveError(
            f"the objective has no finite derivative in {name!r} at {values[name]:g}; keep the roots, "
            "logarithms, powers and divisors in it and in the laws in range"
        )
    derivatives = {name: found[name] if value.ndim else float(found[name][0]) for name in values}
    differenced = tuple(name for name in values if name not in changes)
    return Gradient(
        value if value.ndim else float(value), derivatives, forward.result, forward.steps, differenced
    )
