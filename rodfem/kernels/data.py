"""The data that compiled code reads at each point, laid out as (stage, batch, point, lane)."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rodfem.fem.alike import LikeSites, like_sites
from rodfem.fem.inputs import Inputs, Key
from rodfem.fem.sites import Site
from rodfem.kernels.processor import LANES
from rodfem.lie import Array, Indices
from rodfem.model.values import Profile

_CACHE_LINE = 64
#: `flowing` is 1 if time passes and 0 in statics, where `gripping` is 1 if contacts have friction. `firmness`
#: stiffens penalties, and divides `settling`; `tautness` stiffens those on stretch and shear. With no
#: `secant`, Newton's matrix has a contact's true slope. With `frozen`, friction keeps its branch.
#: `longest_contact` limits the τ of contacts.
_CLOCK = {
    "time": 0.0,
    "step": 1.0,
    "per_step": 0.0,
    "firmness": 1.0,
    "tautness": 1.0,
    "flowing": 0.0,
    "settling": 0.0,
    "gripping": 0.0,
    "secant": 1.0,
    "frozen": 0.0,
    "longest_contact": 1e300,
}


def aligned(*shape: int) -> Array:
    """Zeros that start on a cache line."""
    size = math.prod(shape)
    raw = np.zeros(size + _CACHE_LINE // 8)
    skip = -raw.ctypes.data % _CACHE_LINE // 8
    return raw[skip : skip + size].reshape(shape)


def new_clock(stages: int) -> dict[str, Array]:
    clock = {name: aligned(stages, LANES) for name in _CLOCK}
    for name, value in _CLOCK.items():
        clock[name][:] = value
    return clock


class Lanes:
    """The patches of some sites, in batches that fill a vector register."""

    def __init__(self, counts: Sequence[int], points: int) -> None:
        self.starts = np.cumsum([0, *counts])
        self.batches, self.points = -(-int(self.starts[-1]) // LANES), points
        self.shorten(int(self.starts[-1]))
        #: For each lane's patch and point, its place in a flat (batch, point, lane) array.
        by_batch = np.arange(self.patches.size * self.points).reshape(self.batches, -1, LANES)
        self.places = by_batch.swapaxes(1, 2).reshape(-1, self.points)

    def shorten(self, count: int) -> None:
        """Hold so many patches, in the same batches."""
        self.starts[-1], self.spare = count, slice((count - 1) % LANES + 1, None)
        #: The patch in each lane. Spare lanes repeat the last one, with no weight.
        self.patches = np.minimum(np.arange(self.batches * LANES), count - 1)

    def pack(self, values: Any) -> Any:
        """(patches, ...) as (batch, ..., lane)."""
        lanes = np.moveaxis(values[self.patches].reshape(self.batches, LANES, *values.shape[1:]), 1, -1)
        if values.dtype != float:
            return np.ascontiguousarray(lanes, dtype=np.int32)
        result = aligned(*lanes.shape)
        result[...] = lanes
        return result

    def unpack(self, array: Array) -> Array:
        return np.moveaxis(array, -1, 1).reshape(len(array) * LANES, *array.shape[1:-1])[: self.starts[-1]]


@dataclass(frozen=True)
class _Varying:
    """Fills some columns of a (stages, all points) array from a column of times."""

    target: Array
    where: Indices | slice
    evaluate: Callable[[Array], Any]


class Data:
    """What the sites of one group give. `start` holds the points' unknowns when the step began."""

    def __init__(
        self,
        keys: Sequence[Key],
        sites: Sequence[Site],
        lanes: Lanes,
        inputs: Inputs,
        clock: dict[str, Array],
        start: Array,
    ) -> None:
        self.keys, self._sites, self._lanes, self._inputs = keys, sites, lanes, inputs
        self._clock, self._start = clock, start
        self.table = np.zeros((len(keys) + 1, 3), dtype=np.int64)  # address, and strides by stage and point
        self._buffers: dict[int, Array] = {}
        self._varying: dict[int, list[_Varying]] = {}
        self._uniform = list(aligned(len(keys) + 1, LANES))
        #: For each component's number, the data that come from it.
        self.readers: dict[int | None, set[int]] = {}
        for member in {key.member for key in keys if key.member is not None}:
            own = {d for d, key in enumerate(keys) if key.member == member}
            for number in {site.terms[member].number for site in sites}:
                self.readers[number] = self.readers[number] | own if number in self.readers else own
        self.load(range(len(keys)))

    def load(self, numbers: Iterable[int]) -> None:
        alike: list[LikeSites] = []
        for d in numbers:
            key = self.keys[d]
            self._varying.pop(d, None)
            if key.owner == "clock":
                self._point_at(d, self._clock[key.name], 1, 0)
            elif key.owner == "start":
                self._point_at(d, self._start[:, :, key.index[0]], 0, self._start.shape[2])
            elif key.of_rods:
                self._store_given(d, key, alike := alike or like_sites(self._sites))
            else:
                self._store(d, [self._inputs.of(site, key) for site in self._sites])

    def _point_at(self, d: int, buffer: Array, per_stage: int, per_point: int) -> None:
        self._buffers[d], self.table[d] = buffer, (buffer.ctypes.data, per_stage, per_point)

    def _store_given(self, d: int, key: Key, alike: list[LikeSites]) -> None:
        starts = self._lanes.starts
        dense = np.empty((starts[-1], self._lanes.points))
        for sites in alike:
            first = sites.numbers[0]
            rows = starts[sites.numbers, None] + np.arange(starts[first + 1] - starts[first])
            dense[rows] = sites.given(key.owner, key.name, key.index, key.in_s)
        self._store_dense(d, dense)

    def _store(self, d: int, values: list[Any]) -> None:
        starts = self._lanes.starts
        if len(values) == 1 and isinstance(values[0], float):
            return self._store_uniform(d, values[0])
        if all(isinstance(value, float) for value in values):
            if len(set(values)) == 1:
                return self._store_uniform(d, values[0])
            return self._store_dense(
                d, np.repeat(values, np.diff(starts) * self._lanes.points).reshape(starts[-1], -1)
            )
        dense = np.zeros((starts[-1], self._lanes.points))
        for value, start, end in zip(values, starts.tolist(), starts[1:].tolist()):
            if not callable(value):
                dense[start:end] = value
        return (
            self._store_varying(d, values, dense)
            if any(map(callable, values))
            else self._store_dense(d, dense)
        )

    def _store_dense(self, d: int, dense: Array) -> None:
        if (dense != dense[0, 0]).any():
            return self._point_at(d, self._lanes.pack(dense), 0, 1)
        return self._store_uniform(d, dense[0, 0])

    def _store_uniform(self, d: int, value: float) -> None:
        (row := self._uniform[d]).fill(value)
        if self._buffers.get(d) is not row:
            self._point_at(d, row, 0, 0)

    def _store_varying(self, d: int, values: list[Any], dense: Array) -> None:
        lanes, sites = self._lanes, self._sites
        buffer = aligned(len(self._clock["time"]), lanes.places.size)
        buffer[:] = lanes.pack(dense).ravel()
        self._point_at(d, buffer, lanes.batches * lanes.points, 1)
        users: dict[Any, list[int]] = {}
        for i, value in enumerate(values):
            if callable(value):
                users.setdefault((getattr(value, "family", value), sites[i].sides[0].length), []).append(i)
        ends = [*lanes.starts[1:-1], len(lanes.patches)]
        self._varying[d] = []
        for (_, length), numbers in users.items():
            value = values[numbers[0]]
            where = np.concatenate([lanes.places[lanes.starts[i] : ends[i]] for i in numbers]).ravel()
            own = [lanes.patches[lanes.starts[i] : ends[i]] - lanes.starts[i] for i in numbers]
            order = np.argsort(where)
            if isinstance(value, Profile):
                s = [np.broadcast_to(sites[i].sides[0].s, sites[i].weights.shape) for i in numbers]
                which = np.arange(len(numbers)).repeat([len(rows) * lanes.points for rows in own])[order]
                at = np.concatenate([part[rows] for part, rows in zip(s, own)]).ravel()[order]
                evaluate = Profile.at([values[i] for i in numbers], which, at, length)
            else:
                evaluate = self._picked(value, own[0], order)
            whole = len(where) == lanes.places.size
            self._varying[d].append(_Varying(buffer, slice(None) if whole else where[order], evaluate))

    def _picked(
        self, value: Callable[..., Array], patches: Indices, order: Indices
    ) -> Callable[[Array], Any]:
        steps = self._clock["step"][:, :1]
        return lambda times: value(times, steps)[:, patches].reshape(len(times), -1)[:, order]

    @property
    def timed(self) -> list[int]:
        """The data that vary in time."""
        return list(self._varying)

    def evaluate(self, times: Array) -> None:
        """Refresh what depends on time, given a column with the time of each stage."""
        for entries in self._varying.values():
            for entry in entries:
                entry.target[:, entry.where] = entry.evaluate(times)
