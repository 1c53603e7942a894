"""Limits that the inputs put on a step, so that none of their features is stepped over."""

import bisect
import math
from collections.abc import Sequence

import numpy as np

from rodfem.errors import InputError
from rodfem.model.component import Component
from rodfem.model.model import Model
from rodfem.model.supports import Support
from rodfem.model.values import Profile

_SAMPLES = 2048
_STATIONS = np.array([0.03, 0.29, 0.54, 0.77, 0.98])
_MOST_CHANGE = 0.45  # of an input's range, in one step


class Pacing:
    """The inputs' kinks and jumps in time, and how much the inputs vary between them."""

    def __init__(self, model: Model, components: Sequence[Component]) -> None:
        found: dict[tuple[Profile, float], None] = {}
        for original, component in zip(model.components, components):
            timed = component.timed_inputs
            rods = model.rods_of(original) or [model.rod(place.rod) for place in component.places()[:1]]
            found |= {(value, length): None for value in timed for length in {rod.length for rod in rods}}
        self._inputs = list(found)
        self._turning = [
            (value, model.rod(support.at.rod).length)
            for support in components
            if isinstance(support, Support)
            for value in support.rotation
            if value.uses_time
        ]
        self.breaks = sorted({t for value, length in found for t in value.time_breaks(length)})
        self._times, self._variation = np.array([0.0, -math.inf]), np.zeros(2)

    def next_break(self, time: float) -> float:
        after = bisect.bisect_right(self.breaks, time + 1e-13 * abs(time))
        return self.breaks[after] if after < len(self.breaks) else math.inf

    def survey(self, start: float, end: float, horizon: float) -> None:
        """Sample the inputs from start to the horizon, unless they are known as far as end."""
        if self._inputs and not self._times[0] <= start <= end <= self._times[-1]:
            try:
                self._sample(start, max(end, horizon))
            except InputError:
                self._sample(start, end)

    def _sample(self, start: float, end: float) -> None:
        times = np.linspace(start, end, _SAMPLES + 1)
        change = np.zeros(_SAMPLES)
        for value, length in self._inputs:
            values = np.atleast_2d(value(length * _STATIONS[:, None], times, length))
            # A range at the level of rounding is no feature.
            extent = max(np.ptp(values, axis=1).max(), 1e-9 * abs(values).max(), 1e-300)
            change = np.maximum(change, abs(np.diff(values)).max(axis=0) / extent)
        self._times, self._variation = times, np.cumsum([0.0, *np.clip(change, 1e-12, _MOST_CHANGE / 2)])

    def longest_step(self, time: float) -> float:
        if not self._inputs:
            return math.inf
        allowed = np.interp(time, self._times, self._variation) + _MOST_CHANGE
        return float(np.interp(allowed, self._variation, self._times, right=math.inf)) - time

    def without_whole_turns(self, time: float, step: float) -> float:
        """The step, halved until no support turns by over half a radian about an axis."""
        for value, length in self._turning:
            for _ in range(40):
                if abs(np.diff(value(0.0, time + step * np.linspace(0, 1 - 1e-9, 5), length))).sum() <= 0.5:
                    break
                step /= 2
        return step
