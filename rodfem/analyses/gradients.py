"""Gradients of an objective in a model's parameters, by the discrete adjoint."""

import time as clock
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from rodfem.analyses import frames
from rodfem.analyses.equilibrium import Equilibrium
from rodfem.analyses.objectives import Objective, Trace, evaluate, frame_derivatives, named_objective
from rodfem.analyses.statics import raise_loads
from rodfem.analyses.stepping import Stepper
from rodfem.analyses.tape import Tape
from rodfem.discrete.adjoint import Adjoint, FieldChange, Variant
from rodfem.discrete.system import System
from rodfem.errors import AccuracyWarning, InputError
from rodfem.forms.term import ACCOUNTS
from rodfem.lie import Array
from rodfem.model.component import choice
from rodfem.model.ground import Ground
from rodfem.model.model import Model
from rodfem.model.obstacles import Obstacle, RodContact
from rodfem.model.values import items, non_negative, number, positive
from rodfem.parallel import summed
from rodfem.results.result import Result, check_resolution

Build = Callable[[dict[str, float]], Model]
_FEW = 32  # parameters whose inputs are differenced on both sides
_FIRMNESS = 100.0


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


class Forward:
    """Collective: a static or dynamic run that can be differentiated."""

    def __init__(
        self,
        model: Model,
        duration: float | None = None,
        *,
        times: Sequence[float] | None = None,
        steps: Sequence[float] | None = None,
        memory: float = 0.0,
        progress: Any = None,
        **settings: Any,
    ) -> None:
        launched, self.tape, self.steps = clock.perf_counter(), None, tuple[float, ...]()
        for name in settings:
            choice(name, "keyword", ("times", "steps", "tolerance", "step", "scheme", "start", "comm"))
        if duration is None:
            if unknown := [*settings.keys() - {"start", "comm"}, *(["times"] if times is not None else [])]:
                raise InputError(f"{unknown[0]} belongs to a dynamic run; give a duration")
            equilibrium = Equilibrium(model, settings.get("start"), settings.get("comm"))
            self.system, self.newton, ready = equilibrium.system, equilibrium.newton, clock.perf_counter()
            stable = not raise_loads(equilibrium, equilibrium.stage_count).unstable
            self._gauges = equilibrium.gauges
            timing = {"setup_seconds": ready - launched, "solve_seconds": clock.perf_counter() - ready}
            self.result = equilibrium.result([equilibrium.frame()], stable=stable, **timing)
        else:
            duration, self._gauges = positive(duration, "duration"), []
            stops = sorted(
                {
                    duration,
                    *(non_negative(t, "times") for t in items(() if times is None else times, "times")),
                }
            )
            if stops[-1] > duration:
                raise InputError(f"times must end by the duration {duration:g}, not at {stops[-1]:g}")
            stepper = Stepper(model, duration, **settings)
            self.system, self.newton, ready = stepper.system, stepper.newton, clock.perf_counter()
            self.tape = Tape(stepper, memory if self.has_adjoint else 0.0)
            found = self.tape.run(stops, steps, progress)
            timing = {"setup_seconds": ready - launched, "solve_seconds": clock.perf_counter() - ready}
            self.result = Result.of(
                frames.layout(self.system), found, timing | vars(self.newton.effort), model, self.system.comm
            )
            self.steps = tuple(self.tape.ends)
        self._from_result = settings.get("start") is not None

    @property
    def has_adjoint(self) -> bool:
        moving = any(isinstance(load, Obstacle | RodContact) for load in self.system.model.loads)
        return not (moving or self.system.conserving or self.system.delays.delays)

    @cached_property
    def _own_fields(self) -> Variant:
        return Variant(self.system, self.system.mesh)

    def _fields_of(self, model: Model | None) -> Variant | None:
        if model is None:
            return self._own_fields
        gauged = replace(model, supports=[*model.supports, *self._gauges]) if self._gauges else model
        mesh = self.system.mesh.under(gauged)
        return None if mesh is None else Variant(self.system, mesh)

    def change(self, low: Model | None, high: Model | None, step: float) -> FieldChange | None:
        """Collective: how the fields of two models differ, if that is all that does. None is this run's."""
        if not self.has_adjoint:
            return None
        first, second = self._fields_of(low), self._fields_of(high)
        if first is None or second is None:
            return None
        change = FieldChange(self.system, first, second, step)
        return change if all(self.system.comm.allgather(change.possible)) else None

    def derivatives(self, poses: Array, totals: Array, changes: list[FieldChange], memory: float) -> Array:
        """(objectives, changes), given each objective's derivatives in the frames."""
        system: System = self.system
        adjoints, found = [Adjoint(system) for _ in poses], np.zeros((len(poses), len(changes)))
        owned, frame_at = (
            system.solver.nodes[system.owned],
            {t: i for i, t in enumerate(self.result.times.tolist())},
        )
        work = np.zeros((len(poses), len(ACCOUNTS)))
        # Newton's matrix is only near the tangent, in its penalties and its slack; bring it nearer.
        system.inputs.clock["firmness"][:] = _FIRMNESS
        system.shift[system.solver.nodes < system.mesh.first_extra] /= _FIRMNESS
        for start, end in self.tape.backward() if self.tape else [(0.0, 0.0)]:
            system.assemble(fresh=True)
            system.solver.factor()
            scheme = self.tape.stepper.scheme if self.tape else None
            for i, adjoint in enumerate(adjoints):
                adjoint.seed[:] = 0.0
                if end in frame_at:
                    adjoint.pose[system.owned] += poses[i, frame_at[end], owned]
                    adjoint.seed[-1] = totals[i, frame_at[end]]
                    work[i] += adjoint.seed[-1, : len(ACCOUNTS)]
                adjoint.seed[:, : len(ACCOUNTS)] = (
                    (end - start) * scheme.weights[:, None] * work[i] if scheme else 0.0
                )
                if scheme:
                    adjoint.undo(scheme.slopes[-1] / (end - start), scheme.input_times(start, end))
                else:
                    adjoint.undo(0.0, np.zeros((1, 1)))
                if start == 0 or adjoint.held_bytes > memory / (4 * len(adjoints)):
                    found[i] += adjoint.flush(changes)
        if self.tape and not self._from_result:
            found += [[(adjoint.twist * change.twist).sum() for change in changes] for adjoint in adjoints]
        return summed(system.comm, found)


def _either_side(build: Build, values: dict[str, float], name: str, step: float, both: bool) -> list[Any]:
    """Models a little below and above a value, and the distance between them. A bound may forbid one."""
    sides = []
    for offset in (-step if both else 0.0, step):
        try:
            sides.append((build(values | {name: values[name] + offset}) if offset else None, offset))
        except InputError:
            sides.append((None, 0.0))
    if sides[0][1] == sides[1][1] and not both:
        return _either_side(build, values, name, step, True)
    if sides[0][1] == sides[1][1]:
        raise InputError(
            f"the model is refused on both sides of {name} = {values[name]:g}, so it has no derivative in it"
        )
    return [sides[0][0], sides[1][0], sides[1][1] - sides[0][1]]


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
    or "ROD.end.y", or a function of a trace that returns one number or several. The trace has an
    entry for each of `times` and for the end. The derivative is that of the discrete run with its
    steps held; `steps` repeats those of an earlier gradient. `scales` gives typical sizes of
    parameters that may be near zero. At most `memory` bytes of steps are held on a rank. The other
    keywords are `tolerance`, `step`, `scheme`, `start`, `progress` and `comm`, as in `simulate`.
    """
    values = {name: number(value, name) for name, value in parameters.items()}
    model = build(dict(values))
    if not isinstance(model, Model):
        raise InputError(f"build must return a Model, not a {type(model).__name__}")
    measure = named_objective(objective, model) if isinstance(objective, str) else objective
    forward = Forward(model, duration, memory=positive(memory, "memory"), **settings)
    check_resolution(forward.result)
    if any(
        isinstance(c, Obstacle | RodContact) or (isinstance(c, Ground) and not model.in_plane)
        for c in model.loads
    ):
        warnings.warn(
            "contact makes the objective rough: this gradient holds only while the same points touch and "
            "stick. Check it against differences, or optimize with method='cma'",
            AccuracyWarning,
            stacklevel=2,
        )
    value, poses, totals, direct = frame_derivatives(measure, Trace(forward.result, values))
    sizes = {name: max(abs(x), (scales or {}).get(name, 0.0)) or 1.0 for name, x in values.items()}
    changes, found, few = {}, {}, len(values) <= _FEW
    # The first frame has no step before it to carry a derivative of its totals.
    at_rest = duration is not None and forward.result.times[0] == 0 and totals[:, 0, len(ACCOUNTS) :].any()
    for name in values:
        low, high, step = _either_side(build, values, name, (1e-6 if few else 3e-8) * sizes[name], few)
        change = forward.change(low, high, step)
        if change is not None and not (at_rest and change.alters_rods):
            changes[name] = change
    if changes:
        found = dict(zip(changes, forward.derivatives(poses, totals, list(changes.values()), memory).T))
    again: dict[str, Any] = settings | {"progress": None} | ({"steps": forward.steps} if duration else {})
    for name in (name for name in values if name not in changes):
        *models, step = _either_side(build, values, name, 1e-5 * sizes[name], True)
        below, above = (
            evaluate(measure, Trace(Forward(m, duration, **again).result, values)) if m else value
            for m in models
        )
        found[name] = np.atleast_1d(above - below) / step
    found |= {name: found[name] + part for name, part in direct.items()}
    derivatives = {name: found[name] if value.ndim else float(found[name][0]) for name in values}
    differenced = tuple(name for name in values if name not in changes)
    return Gradient(
        value if value.ndim else float(value), derivatives, forward.result, forward.steps, differenced
    )
