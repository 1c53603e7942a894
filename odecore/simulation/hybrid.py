"""A run as smooth stretches with events between them."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np

from odecore.checks import Array, brief, frozen
from odecore.errors import InputError, OdecoreError, SolveError
from odecore.simulation.control_law import ControlLaw
from odecore.simulation.events import Event, Lookout, Occurrence, Trigger, accumulation
from odecore.simulation.sensitivity import Leg
from odecore.simulation.stretch import Stretch
from odecore.simulation.trajectory import Trajectory
from odecore.systems.dynamics import Dynamics

MAX_EVENTS = 100_000
_BURST = 100
_INSTANT = 1e-9


class Runner(Protocol):
    def run(self, start: Array, span: tuple[float, float], lookout: Lookout) -> Stretch: ...


class HybridRun:
    """Everything that the events may switch to is read at once, so that a mistake shows before the run."""

    def __init__(
        self, law: ControlLaw, control: Any, events: Any, runner: Callable[[ControlLaw], Runner]
    ) -> None:
        events = [events] if isinstance(events, Event) else events
        if not isinstance(events, Sequence) or not all(isinstance(event, Event) for event in events):
            raise InputError(f"events must be an Event or a list of them, not {brief(events)}")
        self._system, self._inputs, self._runner = law.system, law.inputs, runner
        systems = dict.fromkeys([law.system, *(event.system for event in events if event.system)])
        for system in systems:
            if system.names != law.system.names:
                raise InputError(
                    f"an event can switch only to a system of {law.system.names}, not {system.names}"
                )
        for event in events:
            if event.during is not None and event.during not in systems:
                raise InputError(f"an event applies during {brief(event.during)}, which this run never uses")
        controls = {-1: control} | {i: e.control for i, e in enumerate(events) if e.control is not None}
        self._laws = {
            (system, source): law
            if (system, source) == (law.system, -1)
            else ControlLaw(system, law.inputs, given)
            for system in systems
            for source, given in controls.items()
        }
        self._triggers = {
            system: [
                Trigger(i, event, system) for i, event in enumerate(events) if event.during in (None, system)
            ]
            for system in systems
        }
        self._stretches: list[tuple[Stretch, ControlLaw, tuple[Trigger, ...]]] = []
        self._occurrences: list[Occurrence] = []

    def run(self, start: Array, span: tuple[float, float], degree: int) -> Trajectory:
        try:
            self._advance(start, span)
        except OdecoreError as error:
            if any(len(stretch.times) > 1 for stretch, *_ in self._stretches):
                error.trajectory = self._joined(degree)
            raise
        return self._joined(degree)

    def _advance(self, state: Array, span: tuple[float, float]) -> None:
        system, source, time, duration = self._system, -1, span[0], span[1] - span[0]
        runners: dict[ControlLaw, Runner] = {}
        crossed: dict[int, float] = {}
        while True:
            law, lookout = self._laws[system, source], Lookout(self._triggers[system])
            if law not in runners:
                runners[law] = self._runner(law)
            for trigger in lookout.triggers:
                trigger.arm(law, time, state, duration, crossed.get(trigger.index))
            stretch = runners[law].run(state, (time, span[1]), lookout)
            self._stretches.append((stretch, law, tuple(lookout.fired)))
            if stretch.failure is not None:
                raise stretch.failure
            if not lookout.fired:
                return
            time, state = float(stretch.times[-1]), stretch.states[-1]
            crossed = {trigger.index: trigger.condition.at(time, state).item() for trigger in lookout.fired}
            for trigger in lookout.fired:
                event = trigger.event
                system, source = event.system or system, source if event.control is None else trigger.index
                state = self._apply(trigger, system, time, state, duration)
            if time >= span[1] or any(trigger.event.stop for trigger in lookout.fired):
                if any(trigger.event.reset is not None for trigger in lookout.fired):
                    last = Stretch(np.array([time]), state[None], stretch.interpolant)
                    self._stretches.append((last, self._laws[system, source], ()))
                return

    def _apply(self, trigger: Trigger, system: Dynamics, time: float, state: Array, duration: float) -> Array:
        after, seen = trigger.reset.at(time, state), self._occurrences
        if trigger.event.reset is not None or trigger.event.system is not None:
            try:
                system.checked_start(after, time)
            except InputError as error:
                raise type(error)(f"after {trigger.label} at t = {time:g}: {error}") from None
        seen.append(Occurrence(time, trigger.index, trigger.event.name, frozen(state), frozen(after)))
        if len(seen) > _BURST and time - seen[-_BURST].time < _INSTANT * duration:
            raise SolveError(accumulation(trigger.label, time))
        if len(seen) > MAX_EVENTS:
            raise SolveError(f"the run met over {MAX_EVENTS} events by t = {time:g}; split it")
        return after

    def _joined(self, degree: int) -> Trajectory:
        stretches, laws, fired = zip(*self._stretches)
        firsts = np.cumsum([0, *(len(stretch.times) for stretch in stretches)]).tolist()
        spanning = [index for index, stretch in enumerate(stretches) if len(stretch.times) > 1]
        openings = [stretches[index].times[0] for index in spanning]

        def read(times: Array, width: int, values: Callable[[int, np.ndarray], Array]) -> Array:
            """At an event, the stretch that begins there."""
            found, owners = np.empty((len(times), width)), np.searchsorted(openings[1:], times, side="right")
            for owner in np.unique(owners):
                found[owners == owner] = values(spanning[owner], owners == owner)
            return found

        size, count = len(self._system.state), laws[0].count
        return Trajectory(
            self._system,
            np.concatenate([stretch.times for stretch in stretches]),
            np.vstack([stretch.states for stretch in stretches]),
            lambda at: read(at, size, lambda k, chosen: stretches[k].interpolant(at[chosen])),
            lambda at, x: read(at, count, lambda k, chosen: laws[k].along(at[chosen], x[chosen])),
            self._inputs,
            events=tuple(self._occurrences),
            _legs=tuple(Leg(first, law.system, law, ended) for first, law, ended in zip(firsts, laws, fired)),
            _degree=degree,
        )
