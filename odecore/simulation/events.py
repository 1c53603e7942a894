"""Events: where a run stops, jumps or switches."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import Chebyshev
from scipy.optimize import brentq

from odecore.checks import EPSILON, TINY, Array, FrozenMapping, brief, positions_of, settle, whole
from odecore.errors import InputError, SolveError
from odecore.simulation.control_law import ControlLaw
from odecore.simulation.state_function import StateFunction
from odecore.systems.dynamics import Dynamics, require_system

_NOISE = 1e-12
_SAMPLES = (1 - np.cos(np.linspace(0, np.pi, 9))) / 2
_OPENING = 0.25 ** np.arange(20, 2, -1)


@dataclass(frozen=True, eq=False)
class Event:
    """The instant at which `condition`, a formula or a function of (t, state), changes sign.

    `direction` 1 takes only rises and -1 only falls. `reset` gives the new state, as formulas by name or
    in order, or as a function. `control` and `system` replace the run's own. The run stops if there is
    none of those, unless `stop` says otherwise. With `during`, the event applies only while that system runs.
    """

    condition: Any
    direction: int = 0
    _: KW_ONLY
    reset: Any = None
    control: Any = None
    system: Dynamics | None = None
    during: Dynamics | None = None
    stop: bool | None = None
    name: str | None = None

    def __post_init__(self) -> None:
        whole(self.direction, "the direction of an event", -1, 1)
        for system in (self.system, self.during):
            if system is not None:
                require_system(system)
        if not isinstance(self.name, str | None) or not isinstance(self.stop, bool | None):
            raise InputError(
                f"an event's name is text and `stop` is True or False, not {brief((self.name, self.stop))}"
            )
        if isinstance(self.reset, Mapping):
            settle(self, reset=FrozenMapping(self.reset))
        if self.stop is None:
            settle(self, stop=not self.acts)

    @property
    def acts(self) -> bool:
        return any(action is not None for action in (self.reset, self.control, self.system))


class Occurrence(NamedTuple):
    """An event in a run: its place in `events`, its name, and the states on either side."""

    time: float
    event: int
    name: str | None
    before: Array
    after: Array


class Trigger:
    """An event, read against one system."""

    def __init__(self, index: int, event: Event, system: Dynamics) -> None:
        self.index, self.event, reset = index, event, event.reset
        self.label = f"event {event.name!r}" if event.name else f"event {index}"
        self.condition = StateFunction(system, event.condition, f"the condition of {self.label}", 1)
        if isinstance(reset, Mapping):
            changed = dict(zip(positions_of(reset, system.names, "state component"), reset.values()))
            reset = [changed.get(place, symbol) for place, symbol in enumerate(system.state)]
        given = system.state if reset is None else reset
        self.reset = StateFunction(system, given, f"the reset of {self.label}", len(system.state))
        self.sign = self.peak = self.noise = 0.0
        self.forbidden = 0.0
        """The side that the state was just turned back from."""

    def arm(self, law: ControlLaw, time: float, state: Array, span: float, crossed: float | None) -> None:
        """Begin a stretch of the run. If the event has just occurred, its condition was then `crossed`."""
        value = self.condition.at(time, state).item()
        self.sign, self.noise, self.forbidden = np.sign(value), 0.0, 0.0
        if crossed is not None and abs(value) <= (noise := 4 * abs(crossed) + _NOISE * self.peak):
            self.sign, self.noise = 0.0, noise
            sizes = np.append(span, np.where(state != 0, np.abs(state), np.abs(state).max()))
            rate = np.append(1.0, law.rates(np.array([time]), state[None]))
            slope = self.condition.slopes(time, state, sizes)[0, : len(rate)] @ rate
            if self.event.acts and slope * crossed <= 0:
                self.forbidden = np.sign(crossed)

    def value(self, times: Array, state_at: Callable[[Array], Array]) -> Array:
        return self.condition.along(times, state_at(times))[:, 0]

    def bracket(self, times: Array, values: Array) -> tuple[float, float] | None:
        """The first two samples between which the event occurs. The first sample was seen before."""
        if not np.isfinite(values).all():
            raise _at(
                InputError(f"the condition of {self.label} is undefined; check its formula"),
                times[np.isfinite(values).argmin()],
            )
        self.peak = max(self.peak, np.abs(values).max())
        sign = self.sign
        for index in range(1, len(times)):
            if abs(values[index]) <= self.noise:
                continue
            before, sign, self.noise = sign, np.sign(values[index]), 0.0
            if before == 0 and sign == self.forbidden:
                raise _at(SolveError(accumulation(self.label, times[0])), times[index - 1])
            if before == -sign and self.event.direction in (0, sign):
                return times[index - 1], times[index]
        self.sign = sign
        return None

    def root(self, early: float, late: float, state_at: Callable[[Array], Array]) -> float:
        """The first time, to rounding, at which the sign has changed."""

        def value(time: float) -> float:
            return self.value(np.array([time]), state_at).item()

        side = np.sign(value(late))
        time = (
            early
            if value(early) * side >= 0
            else brentq(value, early, late, xtol=EPSILON * (late - early) + TINY)
        )
        nudge = EPSILON * max(abs(time), late - early)
        while time < late and (time == early or value(time) * side <= 0):
            time, nudge = min(time + nudge, late), 2 * nudge
        return time


def accumulation(label: str, time: float) -> str:
    return (
        f"{label} recurs without end near t = {time:.9g}: the state cannot leave the surface of its "
        "condition. Stop the run before that, or switch to a system that moves along the surface"
    )


def _at(error: Any, time: float) -> Any:
    error.time = float(time)
    return error


class Lookout:
    """Watches the triggers of one stretch of a run."""

    def __init__(self, triggers: Sequence[Trigger]) -> None:
        self.triggers, self._is_opening = triggers, True
        self.fired: list[Trigger] = []

    def over_nodes(self, times: Array, states: Array, state_at: Callable[[Array], Array]) -> float | None:
        """The time of the first event, as seen from the nodes of fixed steps."""
        if opening := len(early := self._opening(times[0], times[1])):
            times, states = (
                np.insert(times, [1] * opening, early),
                np.insert(states, [1] * opening, state_at(early), axis=0),
            )
        return self._first([(times, t.condition.along(times, states)[:, 0]) for t in self.triggers], state_at)

    def over_step(self, start: float, end: float, state_at: Callable[[Array], Array]) -> float | None:
        """The time of the first event in one long step. Extrema are sampled too, to see a brief crossing."""
        nodes, early, samples = start + (end - start) * _SAMPLES, self._opening(start, end), []
        states = state_at(nodes)
        for trigger in self.triggers:
            times, values = nodes, trigger.condition.along(nodes, states)[:, 0]
            more = early
            if 0 < np.abs(values).min() < np.ptp(values) or not values.all() and values.any():
                turns = Chebyshev.fit(_SAMPLES, values, len(nodes) - 1).deriv().roots()
                inside = turns.real[(turns.imag == 0) & (turns.real > 0) & (turns.real < 1)]
                more = np.append(early, start + (end - start) * inside)
            if len(more):
                times, values = np.append(times, more), np.append(values, trigger.value(more, state_at))
            order = np.argsort(times, kind="stable")
            samples.append((times[order], values[order]))
        return self._first(samples, state_at)

    def _opening(self, start: float, end: float) -> Array:
        """Times ever nearer the start of a stretch, where a small bounce would hide."""
        shares, self._is_opening = _OPENING if self._is_opening else np.zeros(0), False
        return np.asarray(start + (end - start) * shares, dtype=float)

    def _first(self, samples: list[tuple[Array, Array]], state_at: Callable[[Array], Array]) -> float | None:
        brackets = [trigger.bracket(*sample) for trigger, sample in zip(self.triggers, samples)]
        roots = {t: t.root(*pair, state_at) for t, pair in zip(self.triggers, brackets) if pair is not None}
        if not roots:
            return None
        first = min(roots.values())
        self.fired = [trigger for trigger, root in roots.items() if root - first <= 16 * EPSILON * abs(first)]
        return max(roots[trigger] for trigger in self.fired)
