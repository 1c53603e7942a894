"""The features of inputs in time, found by sampling them ahead."""

import bisect
import math
import warnings
from collections.abc import Callable, Hashable, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np

from rodfem.basis import gauss
from rodfem.errors import AccuracyWarning, InputError
from rodfem.fem.layout import RodLayout
from rodfem.intervals import Interval, unseen
from rodfem.lie import Array
from rodfem.model.functions import Entry, jumps
from rodfem.model.sampled import Sampled
from rodfem.model.values import Profile
from rodfem.parallel import Comm, largest, together

#: Values, with the length and the node count of a rod that reads each, and that rod's mesh.
Timed = Mapping[tuple[Profile, float, int], RodLayout]
#: The change in each interval, the breaks, and each pulse's times and change.
_Found = tuple[Array, set[float], list[tuple[Array, Array]]]
_SAMPLES = 2048
_FEWEST_SAMPLES = 64
_STATIONS, _ALL_STATIONS = (12, 256), 8192  # the fewest and the most of one input, and about those of all
_PULSE_STATIONS = (0.03, 0.29, 0.52, 0.77, 0.98)  # of the rod
_PULSE_SAMPLES, _MOST_PULSES = 257, 8  # the most between two samples
_MANY = 32  # inputs, which are then dealt out among the ranks
_MOST_CHANGE = 0.45  # of an input's range, in one step
_ORDER = 6  # of the differences in which a small pulse stands out from a large, slow input


def _stations(value: Profile, on: RodLayout, most: int) -> Array:
    """A column of the arc lengths at which the laws read a value; on a fine mesh, a spread of them."""
    if not value.uses_arc_length:
        return np.zeros((1, 1))
    points = on.arc_length(on.cells, gauss(on.degree)[0])
    s = np.union1d(points, on.node_arc_lengths)
    if len(s) > most:
        breaks = np.array([0.0, *value.arc_breaks(on.length), on.length])
        s = np.union1d(s[:: -(-len(s) // most)], (breaks[1:] + breaks[:-1]) / 2)
    return s[:, None]


def _all_jumps(signal: Callable[[Array], Array], times: Array, values: Array, depth: int = 2) -> list[float]:
    """Where jumps crowd the samples, some may hide between them, so look closer."""
    found = jumps(signal, times, values, or_steep=True)
    if len(found) <= len(times) // 32 or not depth:
        return found
    ends = np.linspace(times[0], times[-1], 9)
    parts = np.linspace(ends[:-1], ends[1:], len(times), axis=1)
    return [time for part in parts for time in _all_jumps(signal, part, signal(part), depth - 1)]


def _roughness(values: Array, broken: Array, noise: float) -> Array:
    """About the radians that the signal's quickest part turns in each interval, away from breaks."""
    rough, extent = np.zeros(len(broken)), max(float(np.ptp(values)), 1e3 * noise, 1e-300)
    passed = np.append(0, broken.cumsum())
    for stride in (1, 8):
        differences, reach = values, _ORDER * stride
        for _ in range(_ORDER):
            differences = differences[stride:] - differences[:-stride]
        seen = (abs(differences) > noise) & (passed[reach:] == passed[:-reach])
        turn = (seen * abs(differences) / extent) ** (1 / _ORDER) / stride
        rough = np.maximum(rough, turn.take(np.arange(len(rough)) - reach // 2, mode="clip"))
    return rough


def _features(
    value: Profile,
    length: float,
    stations: Array,
    known: Sequence[float],
    times: Array,
    resolved: Array | None = None,
) -> tuple[Array, list[float]]:
    """One input's change in each interval, over its range, and its breaks."""
    values = np.atleast_2d(value(stations, times, length)) if resolved is None else resolved
    # Uneven weights, so that the features of different stations do not cancel.
    weights = 0.5 + np.arange(len(values)) ** 2 * 0.618034 % 1
    size, signal, found = abs(values).max(), weights @ values, []
    if resolved is None:
        found = _all_jumps(lambda t: weights @ np.atleast_2d(value(stations, t, length)), times, signal)
    breaks, marks = list(known), np.array([times[0], *known])
    breaks += [time for time in found if abs(marks - time).min() > 1e-12 * times[-1]]
    broken = np.zeros(len(times) - 1, dtype=bool)
    # A break on a sample spoils the intervals on both sides.
    after = np.searchsorted(
        times, np.add.outer([*known, *found], [-1e-12 * times[-1], 1e-12 * times[-1]]), "right"
    )
    broken[after[(after > 0) & (after < len(times))] - 1] = True
    # A range at the level of rounding is no feature.
    extent = max(np.ptp(values, axis=1).max(), 1e-9 * size, 1e-300)
    rough = _MOST_CHANGE * _roughness(signal, broken, 1e-10 * size * len(values))
    change = np.minimum(abs(np.diff(values)).max(axis=0) / extent, _MOST_CHANGE / 2)
    return np.maximum(change, rough), breaks


def _pulses(value: Profile, length: float, stations: Array, times: Array) -> list[Array]:
    """Finer samples around each feature that lies wholly between two of these."""
    s = stations[np.unique((len(stations) * np.array(_PULSE_STATIONS)).astype(int))]
    values = value(s, times, length) + np.zeros((len(s), len(times)))
    if np.isnan(value.bounds(s, Interval(times[:1], times[1:2]), length).low).all():
        return _sampled_pulses(value, length, s, times, values)
    steps = np.pad(abs(np.diff(values)), ((0, 0), (1, 1)))
    margin = np.maximum(steps[:, :-2], steps[:, 2:]) + 0.01 * np.ptp(values) + 1e-9 * abs(values).max()
    sides = np.stack([values[:, :-1], values[:, 1:]]).reshape(2, -1, 1)
    at, low, high = (part.ravel() for part in np.broadcast_arrays(s, times[:-1], times[1:]))
    rows, windows = np.arange(len(at)), _barely_seen(value, length, s, times, values)
    for _ in range(_MOST_PULSES):
        found = unseen(
            lambda i, t, s=at[rows]: (value(s[i], t, length) + 0 * t)[:, None],  # type: ignore[misc]
            lambda i, t, s=at[rows]: _column(value.bounds(s[i], t, length), t),  # type: ignore[misc]
            Interval(low, high),
            Interval(sides[:, rows].min(axis=0), sides[:, rows].max(axis=0)),
            margin.reshape(-1, 1)[rows],
        )
        if not len(hit := np.flatnonzero(np.isfinite(found))):
            break
        before, after = _extent(
            value, length, at[rows[hit]], found[hit], sides[0, rows[hit], 0], times[1] - times[0]
        )
        for time, first, last in sorted(zip(found[hit], before, after)):
            if not any(window[0] <= time <= window[-1] for window in windows[-len(s) :]):
                windows.append(np.linspace(max(first, times[0]), min(last, times[-1]), _PULSE_SAMPLES))
        rows, low, high = np.tile(rows[hit], 2), np.r_[low[hit], after], np.r_[before, high[hit]]
        if not (left := low < high).any():
            break
        rows, low, high = rows[left], low[left], high[left]
    return windows


def _barely_seen(value: Profile, length: float, s: Array, times: Array, values: Array) -> list[Array]:
    """Finer samples around each pulse that only a few of these hit."""
    quick, windows = (
        (abs(np.diff(values, 4)) > 0.05 * np.ptp(values) + 1e-9 * abs(values).max()).any(axis=0),
        [],
    )
    edges = np.flatnonzero(np.diff(np.r_[False, np.convolve(quick, np.ones(5)) > 0, False])).reshape(-1, 2)
    for first, last in edges[np.diff(edges)[:, 0] < 32]:
        part, ends = values[:, first:last], values[:, [first, last - 1]]
        beyond = np.maximum(part - ends.max(axis=1)[:, None], ends.min(axis=1)[:, None] - part)
        if beyond.max() > 0.01 * np.ptp(values):
            j, i = np.unravel_index(beyond.argmax(), beyond.shape)
            span = _extent(
                value, length, s[j], times[[first + i]], ends[j, :1], (times[last - 1] - times[first]) / 2
            )
            windows.append(_window(span[:, 0].clip(times[0], times[-1])))
    return windows


def _window(ends: Array) -> Array:
    return np.linspace(ends[0], ends[1], _PULSE_SAMPLES)


def _column(found: Interval, spans: Interval) -> Interval:
    return Interval(*((end + 0 * spans.low)[:, None] for end in (found.low, found.high)))


def _extent(value: Profile, length: float, s: Array, inside: Array, beside: Array, most: float) -> Array:
    """Times well before and after pulses, given a time inside each and the value beside it."""
    offsets = most * 0.5 ** np.arange(48.0)[::-1] * np.array([-1.0, 1.0])[:, None, None]
    height = abs(value(s[:, None], np.maximum(inside[:, None] + offsets, 0.0), length) - beside[:, None])
    faded = (height < 0.05 * np.maximum.accumulate(height, axis=-1)) | (abs(offsets) == most)
    return inside + 4 * np.take_along_axis(offsets, faded.argmax(axis=-1)[:, None], axis=-1)[:, 0]


def _sampled_pulses(value: Profile, length: float, s: Array, times: Array, values: Array) -> list[Array]:
    """The same for a function that intervals cannot go through, by finer samples. One that seems constant
    is suspect.
    """
    if len(times) < _SAMPLES or isinstance(value.function, Sampled):
        return []
    constant = not np.ptp(values, axis=1).any()
    if (
        constant
        and isinstance(value.function, Entry)
        and np.ptp(value.function.whole(s[0], times, length), axis=0).any()
    ):
        return []
    finer = 32 if constant else 8
    fine = np.linspace(times[0], times[-1], finer * (len(times) - 1) + 1)
    found = (value(s, fine[:-1], length) + 0 * s).reshape(len(s), -1, finer)
    sides, steps = (
        np.stack([values[:, :-1], values[:, 1:]])[..., None],
        np.pad(abs(np.diff(values)), ((0, 0), (1, 1))),
    )
    margin = (
        np.maximum(steps[:, :-2], steps[:, 2:])[..., None] + 0.01 * np.ptp(values) + 1e-9 * abs(values).max()
    )
    changes = (np.maximum(found - sides.max(axis=0), sides.min(axis=0) - found) > margin).any(axis=0).ravel()
    if constant and not changes.any():
        warnings.warn(
            f"{value.name} is the same at every multiple of {fine[1] - fine[0]:.2g} in time, and its "
            "function cannot be searched for a briefer pulse; if it has one, write it as a formula",
            AccuracyWarning,
            stacklevel=2,
        )
    edges = np.flatnonzero(np.diff(np.r_[False, changes, False])).reshape(-1, 2) + [-3, 2]
    return [_window(fine[pair.clip(0, len(fine) - 1)]) for pair in edges]


def _between(x: float, xs: Any, ys: Any, beyond: float) -> float:
    """numpy.interp for one number, in a fifth of its time."""
    i = bisect.bisect_right(xs, x)
    if i in (0, len(xs)):
        return beyond if x > xs[-1] else ys[-bool(i)]
    return ys[i - 1] + (ys[i] - ys[i - 1]) * (x - xs[i - 1]) / (xs[i] - xs[i - 1])


class Survey:
    """Kinks and jumps, and how much the inputs vary between them.

    `fleeting` inputs may soon be replaced, so they are first sampled only a little way ahead.
    """

    def __init__(self, timed: Timed, fleeting: bool, comm: Comm | None = None) -> None:
        self.timed, self._fleeting = timed, fleeting
        families: dict[Hashable, list[tuple[Profile, float, RodLayout]]] = {}
        for (value, length, nodes), on in timed.items():
            if not value.held:
                families.setdefault((value.family, length, nodes), []).append((value, length, on))
        self._inputs = [own[i] for own in families.values() for i in Profile.typical([x[0] for x in own])]
        self._comm = comm if comm and comm.size > 1 and len(self._inputs) > _MANY else None
        self._held = [value.held for value, _, _ in timed if value.held]
        self._breaks: list[float] = []
        self._times, self._variation = np.array([0.0, -math.inf]), np.zeros(2)

    def next_break(self, time: float) -> float:
        after = bisect.bisect_right(self._breaks, time + 1e-13 * abs(time))
        found = self._breaks[after] if after < len(self._breaks) else math.inf
        for value in self._held:
            found = min(found, value.next_jump(time))
        return found

    def cover(self, start: float, end: float, horizon: float) -> None:
        """Sample the inputs from start to the horizon, unless they are known as far as end."""
        if self._inputs and not self._times[0] <= start <= end <= self._times[-1]:
            horizon = max(end, horizon)
            reach = min(horizon, start + 8 * (end - start)) if self._fleeting else horizon
            count = max(_FEWEST_SAMPLES, round(_SAMPLES * (reach - start) / (horizon - start)))
            self._fleeting = False
            try:
                self._sample(np.linspace(start, reach, count + 1))
            except InputError:
                self._sample(np.linspace(start, end, count + 1))

    def _found_in(self, inputs: Sequence[tuple[Profile, float, RodLayout]], times: Array) -> _Found:
        change, breaks, pulses = np.zeros(len(times) - 1), set[float](), []
        most = int(np.clip(_ALL_STATIONS // len(self._inputs), *_STATIONS))
        for value, length, on in inputs:
            stations, known = _stations(value, on, most), value.time_breaks(length)
            resolved = value.resolved(stations, times, length)
            own_change, own_breaks = _features(value, length, stations, known, times, resolved)
            change = np.maximum(change, own_change)
            breaks.update(own_breaks)
            for window in _pulses(value, length, stations, times) if resolved is None else ():
                own_change, own_breaks = _features(value, length, stations, known, window)
                breaks.update([window[0], *own_breaks, window[-1]])
                pulses.append((window, own_change))
        return change, breaks, pulses

    def _found_together(self, comm: Comm, times: Array) -> _Found:
        first, last = (len(self._inputs) * rank // comm.size for rank in (comm.rank, comm.rank + 1))
        with together(comm), warnings.catch_warnings(record=True) as caught:
            change, *own = self._found_in(self._inputs[first:last], times)
        breaks, pulses, warned = zip(*comm.allgather((*own, [warning.message for warning in caught])))
        for message in chain(*warned):
            warnings.warn(message, stacklevel=2)
        return largest(comm, change), set().union(*breaks), [*chain(*pulses)]

    def _sample(self, times: Array) -> None:
        comm = self._comm
        change, breaks, pulses = (
            self._found_together(comm, times) if comm else self._found_in(self._inputs, times)
        )
        self._times, self._breaks = (
            np.unique(np.concatenate([times, *(w for w, _ in pulses)])),
            sorted(breaks),
        )
        self._variation = np.interp(self._times, times, np.append(0.0, np.maximum(change, 1e-12).cumsum()))
        for window, change in pulses:
            self._variation += np.interp(self._times, window, np.cumsum([0.0, *change]))

    def longest_step(self, time: float) -> float:
        if not self._inputs:
            return math.inf
        times, variation = self._times.data, self._variation.data
        allowed = _between(time, times, variation, variation[-1]) + _MOST_CHANGE
        return _between(allowed, variation, times, math.inf) - time
