"""A static or dynamic run that can be walked backward, for the derivatives of its frames."""

import time as clock
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from rodfem.analyses.equilibrium import Equilibrium
from rodfem.analyses.pacing import Pacing
from rodfem.analyses.statics import raise_loads
from rodfem.analyses.stepping import Stepper
from rodfem.analyses.tape import Tape
from rodfem.errors import InputError
from rodfem.forms.accounts import ACCOUNTS
from rodfem.lie import Array
from rodfem.model.component import choice
from rodfem.model.model import Model
from rodfem.model.values import items, non_negative, positive
from rodfem.parallel import summed
from rodfem.results.result import Result
from rodfem.solvers.adjoint import Adjoint, DataChange, Variant
from rodfem.solvers.twins import Twin, TwinChange
from rodfem.solvers.watches import watches

_FIRMNESS = 100.0
#: Factors on the penalty on stretch, and the share by which a derivative may change from one to the next.
_TAUTNESS, _STEADY = (1e-3, 1e-2, 1e-1, 1.0), 1e-4
_LEAST_MEMORY = 5e8


@dataclass(frozen=True)
class Bars:
    """The derivatives of `count` objectives in arrays of the `frames`, and in those of `Forward.stages`.

    Each is (objectives, frames, ...), and that of a pose is taken along a twist.
    """

    count: int
    frames: dict[str, Array] = field(default_factory=dict)
    stages: dict[str, Array] = field(default_factory=dict)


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
        self._memory, self._dynamic = memory, duration is not None
        for name in settings:
            choice(name, "keyword", ("times", "steps", "tolerance", "step", "scheme", "start", "comm"))
        if duration is None:
            if unknown := [*settings.keys() - {"start", "comm"}, *(["times"] if times is not None else [])]:
                raise InputError(f"{unknown[0]} belongs to a dynamic run; give a duration")
            equilibrium = Equilibrium(model, settings.get("start"), settings.get("comm"))
            self.system, self.newton, ready = equilibrium.system, equilibrium.newton, clock.perf_counter()
            self._contacts, self._remembers = equilibrium.contacts, equilibrium.remembers
            stable = not raise_loads(equilibrium, equilibrium.stage_count).unstable
            self._gauges, self._frames = equilibrium.gauges, equilibrium.frames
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
            self.system, self.newton, ready = stepper.system, stepper.integrator.newton, clock.perf_counter()
            self._frames, self._contacts, self._remembers = stepper.frames, stepper.contacts, False
            self.tape = Tape(stepper, memory if self.has_adjoint else 0.0)
            found = self.tape.run(stops, steps, progress)
            timing = {"setup_seconds": ready - launched, "solve_seconds": clock.perf_counter() - ready}
            self.result = Result.of(
                self.system.grid.layout, found, timing | vars(self.newton.effort), model, self.system.comm
            )
            self.steps = tuple(self.tape.ends)
        self._from_result = settings.get("start") is not None

    @cached_property
    def has_adjoint(self) -> bool:
        assembler, grid = self.system.assembler, self.system.grid
        held = any(self.system.comm.allgather(assembler.holds_coefficients))
        return not (
            self._remembers
            or held
            # Against a tendon of given length near the axis, the penalty on stretch is soft.
            or (self._dynamic and self.newton.slender and grid.node_count > grid.first_extra)
            or self.system.flow
            or assembler.conserving
            or assembler.inputs.delays.delays
        )

    @cached_property
    def stages(self) -> tuple[Result, Array]:
        """Frames at which to integrate over time, and their weights (steps, points)."""
        if self.tape is None:
            raise InputError("a Functional with over_time needs a dynamic run; give a duration")
        if (size := 3 * len(self.steps) * self._frames.bytes) > max(self._memory, _LEAST_MEMORY):
            raise InputError(f"integrating over time takes {size:.3g} bytes here; raise `memory` to that")
        found, weights = self.tape.stage_frames()
        return Result.of(self.result.layout, found, {}, self.result.model), weights

    def _breaks(self, model: Model, searched: bool) -> Array:
        """The times in the run at which a model's inputs have a kink or a jump: those declared, or all."""
        end, lengths = self.steps[-1], {rod.length for rod in model.rods}
        timed = {value for component in model.components for value in component.timed_inputs}
        if searched and (other := self.system.discretization.under(model)):
            pacing = Pacing(other.grid, model.components, watches(other))
            pacing.survey(0.0, end, end)
            found = pacing.breaks_until(end)
        else:
            found = [t for value in timed for length in lengths for t in value.time_breaks(length)]
        return np.unique([t for t in found if 0 < t < end])

    @cached_property
    def _own_breaks(self) -> tuple[Array, bool]:
        """And whether it takes a search to find them."""
        if self.tape is None or not (found := self.tape.stepper.pacing.breaks_until(self.steps[-1])):
            return np.zeros(0), False
        return np.array(found), not np.isin(found, self._breaks(self.system.model, False)).all()

    def steps_for(self, model: Model | None) -> tuple[float, ...]:
        """This run's steps for a model that is almost its own. Those that land on a break move with it."""
        (own, searched), steps = self._own_breaks, np.array(self.steps)
        if (
            model is None
            or len(steps) < 2
            or not len(own)
            or not len(theirs := self._breaks(model, searched))
        ):
            return self.steps
        for before in own:
            after, at = theirs[abs(theirs - before).argmin()], abs(steps[:-1] - before).argmin()
            if abs(steps[at] - before) < 1e-12 * steps[-1] < abs(after - before) < 1e-3 * steps[-1]:
                steps[at] = after
        return tuple(np.unique(steps).tolist())

    def _gauged(self, model: Model | None) -> Model:
        if model is None:
            return self.system.model
        return replace(model, supports=[*model.supports, *self._gauges]) if self._gauges else model

    def _variant(self, model: Model | None) -> Variant | None:
        """None if it has another mesh, or other contacts."""
        if model is None:
            return self._own
        other = self.system.discretization.under(self._gauged(model))
        return (
            None
            if other is None or (self._contacts.active and not self._contacts.search.is_like(other))
            else Variant(other)
        )

    @cached_property
    def _own(self) -> Variant:
        return Variant(self.system.discretization)

    def change(
        self, low: Model | None, high: Model | None, step: float, bars: Bars
    ) -> DataChange | TwinChange | None:
        """Collective: how two models differ, if the adjoint can take that. None is this run's."""
        if not self.has_adjoint or self.steps_for(high or low) != self.steps:
            return None
        change: DataChange | TwinChange | None = None
        if (first := self._variant(low)) and (second := self._variant(high)):
            data = DataChange(self.system, first, second, step)
            change = data if all(self.system.comm.allgather(data.possible)) else None
        if change is None:
            twins = [Twin(self.system, self._gauged(model)) for model in (low, high)]
            if not all(twin.fits for twin in twins) or (self._from_result and not (first and second)):
                return None
            change = TwinChange(twins[0], twins[1], step)
        possible = (
            bool(self.tape) or not change.pose[:, 6:].any()
        )  # a field may keep something of how it began
        if (
            self.tape and self.result.times[0] == 0
        ):  # no step comes before that frame, to carry its derivatives
            read = {name for name, bar in bars.frames.items() if bar[:, 0].any()} - set(ACCOUNTS)
            read -= set() if change.pose[:, :6].any() else {"pose"}
            possible = not (read & {"stress", "reactions"} or (read and change.alters_start))
        return change if all(self.system.comm.allgather(possible)) else None

    def derivatives(
        self, bars: Bars, changes: list[DataChange | TwinChange], memory: float
    ) -> list[Array | None]:
        """Of the objectives along each change, given theirs in the frames; None where they are not sure."""
        system = self.system
        # Newton's matrix is only near the tangent, in its penalties and its slack; bring it nearer.
        system.assembler.clock["firmness"][:] = _FIRMNESS
        system.slacken(1 / _FIRMNESS)
        if self.tape or not self.newton.slender:
            return list(self._walk_back(bars, changes, memory).T)
        # A stiff penalty on stretch loses bending to rounding, and a soft one lets a taut rod give. Which
        # matters depends on the shape, so take the derivative where it depends least on the penalty.
        found = np.empty((len(_TAUTNESS), bars.count, len(changes)))
        for i, tautness in enumerate(_TAUTNESS):
            system.assembler.clock["tautness"][:] = tautness
            found[i] = self._walk_back(bars, changes, memory)
        middles = (found[1:] + found[:-1]) / 2
        spread = abs(np.diff(found, axis=0)).max(axis=1) / np.maximum(abs(middles).max(axis=1), 1e-300)
        return [
            None if spread[rung, i] > _STEADY else middles[rung, :, i]
            for i, rung in enumerate(spread.argmin(0))
        ]

    def _walk_back(self, bars: Bars, changes: list[DataChange | TwinChange], memory: float) -> Array:
        system, scheme = self.system, self.tape.stepper.integrator.scheme if self.tape else None
        adjoints, found = [Adjoint(system) for _ in range(bars.count)], np.zeros((bars.count, len(changes)))
        frame_at, work = (
            {t: i for i, t in enumerate(self.result.times.tolist())},
            np.zeros((bars.count, len(ACCOUNTS))),
        )
        of_data = {i: change for i, change in enumerate(changes) if isinstance(change, DataChange)}
        of_twins = {i: change for i, change in enumerate(changes) if isinstance(change, TwinChange)}
        for back, (start, end) in enumerate(self.tape.backward() if self.tape else [(0.0, 0.0)], 1):
            system.assembler.clock["frozen"][:] = 1.0
            system.assemble(fresh=True)
            system.solver.factor(refined=bool(self._contacts.stored_energy))
            times = scheme.input_times(start, end) if scheme else np.zeros((1, 1))
            if of_twins:
                whole, loaded = system.state.whole(), self._contacts.loaded() if self._contacts.active else {}
                for twin in (twin for change in of_twins.values() for twin in change.twins):
                    twin.take(self._contacts, whole, loaded, times)
            for i, adjoint in enumerate(adjoints):
                adjoint.follow()
                adjoint.seed[:], stages = 0.0, len(adjoint.seed)
                if end in frame_at:
                    self._frames.pull_back(
                        {name: bar[i, frame_at[end]] for name, bar in bars.frames.items()}, adjoint, -1
                    )
                    work[i] += adjoint.seed[-1, : len(ACCOUNTS)]
                for stage in range(stages if bars.stages else 0):
                    self._frames.pull_back(
                        {name: bar[i, stage - back * stages] for name, bar in bars.stages.items()},
                        adjoint,
                        stage,
                    )
                adjoint.seed[:, : len(ACCOUNTS)] = (
                    (end - start) * scheme.weights[:, None] * work[i] if scheme else 0.0
                )
                rates = scheme.slopes[1:] / (end - start) if scheme else np.zeros((1, 1))
                adjoint.undo(rates, times, end - start or 1.0, bool(bars.stages))
                if of_twins:
                    multiplier = system.state.node_map.gather(system.solver.vector)
                    found[i, list(of_twins)] += [
                        change.effect(adjoint, multiplier) for change in of_twins.values()
                    ]
                if start == 0 or adjoint.held_bytes > memory / (4 * len(adjoints)):
                    found[i, list(of_data)] += adjoint.flush(list(of_data.values()))
            system.assembler.clock["frozen"][:] = 0.0  # the tape may solve a stretch again
        if self.tape and not self._from_result:
            rows = system.state.node_map.rows
            found += [
                [(a.twist[-1] * c.twist[rows] + a.pose[-1] * c.pose[rows]).sum() for c in changes]
                for a in adjoints
            ]
        return summed(system.comm, found)
