"""The data that a compiled term reads: evaluated in NumPy, so that no number is ever compiled in."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rodfem.discrete.processor import LANES
from rodfem.discrete.sites import Site
from rodfem.lie import Array
from rodfem.model.component import Component
from rodfem.model.values import Profile

_CACHE_LINE = 64
Key = tuple[Any, str, tuple[int, ...]]


def aligned(*shape: int) -> Array:
    """Zeros that start on a cache line."""
    size = math.prod(shape)
    raw = np.zeros(size + _CACHE_LINE // 8)
    skip = -raw.ctypes.data % _CACHE_LINE // 8
    return raw[skip : skip + size].reshape(shape)


class Inputs:
    """What may change during a run: the components, their shares of the load factor, and the clock."""

    def __init__(self, components: Sequence[Component], stages: int) -> None:
        self.components = list(components)
        self.levels = np.ones(len(self.components))
        self.clock = {name: aligned(stages, LANES) for name in ("time", "step", "per_step", "firmness")}
        self.clock["firmness"][:] = self.clock["step"][:] = 1.0
        #: Gives, for some points and a delay, a function from times to their strains then.
        self.remembered: Any = None

    def of(self, site: Site, key: Key, known: dict[Any, Any]) -> Any:
        """A number, an array over the site's points, or a function of time."""
        owner, name, index = key
        if name == "delayed_strain":
            return self.remembered(site.sides[1], index[0], self.components[site.members[0]].delay)  # type: ignore[attr-defined]
        if isinstance(owner, int):
            if (site, owner, name) not in known:
                known[site, owner, name] = np.asarray(site.given(owner, name))
            return known[site, owner, name][(..., *index)]
        number = site.members[owner[1]]
        if name == "level":
            return self.levels[number]
        value: Any = self.components[number].inputs[name]
        value = value[index[0]] if index else value
        if value.constant is not None:
            return value.constant
        return value if value.uses_time else value(site.sides[0].s, 0.0, site.sides[0].length)


@dataclass(frozen=True)
class _Varying:
    """Fills some columns of a (stages, all points) array from a column of times."""

    target: Array
    where: Any
    evaluate: Callable[[Array], Any]


class Fields:
    """The fields of the sites of one group, laid out as (stage, batch, point, lane)."""

    def __init__(self, keys: Sequence[Any], sites: Sequence[Site], inputs: Inputs, stages: int) -> None:
        self.keys: list[Key] = [
            (o if isinstance(o, int | str) else tuple(o), n, tuple(i)) for o, n, i in keys
        ]
        self.sites, self.inputs, self.stages = sites, inputs, stages
        self.starts = np.cumsum([0, *(len(site.nodes) for site in sites)])
        self.batches, self.points = -(-int(self.starts[-1]) // LANES), sites[0].weights.shape[1]
        #: The patch in each lane. Spare lanes repeat the last one, with no weight.
        self.patches = np.minimum(np.arange(self.batches * LANES), self.starts[-1] - 1)
        #: For each lane's patch and point, its place in a flat (batch, point, lane) array.
        by_batch = np.arange(self.patches.size * self.points).reshape(self.batches, -1, LANES)
        self.places = by_batch.swapaxes(1, 2).reshape(-1, self.points)
        self.table = np.zeros((len(keys) + 1, 3), dtype=np.int64)  # address, and strides by stage and point
        self.buffers: dict[int, Array] = {}
        self._varying: dict[int, list[_Varying]] = {}
        self._uniform = aligned(len(keys) + 1, LANES)
        self._uniform_address = self._uniform.ctypes.data
        self.readers: dict[int, set[int]] = {}
        for f, (owner, _, _) in enumerate(self.keys):
            for site in sites if isinstance(owner, tuple) else ():
                self.readers.setdefault(site.members[owner[1]], set()).add(f)
        self.load(range(len(keys)))

    def in_lanes(self, values: Any) -> Any:
        """(patches, ...) as (batch, ..., lane)."""
        lanes = np.moveaxis(values[self.patches].reshape(self.batches, LANES, *values.shape[1:]), 1, -1)
        if values.dtype != float:
            return np.ascontiguousarray(lanes, dtype=np.int32)
        result = aligned(*lanes.shape)
        result[...] = lanes
        return result

    def load(self, numbers: Iterable[int]) -> None:
        known: dict[Any, Any] = {}
        for f in numbers:
            owner, name, _ = self.keys[f]
            self._varying.pop(f, None)
            if owner == "clock":
                self._point_at(f, self.inputs.clock[name], 1, 0)
            else:
                self._store(f, [self.inputs.of(site, self.keys[f], known) for site in self.sites])

    def _point_at(self, f: int, buffer: Array, per_stage: int, per_point: int) -> None:
        self.buffers[f], self.table[f] = buffer, (buffer.ctypes.data, per_stage, per_point)

    def _store(self, f: int, values: list[Any]) -> None:
        first = values[0]
        if not all(isinstance(value, float) and value == first for value in values):
            dense = np.zeros((self.starts[-1], self.points))
            for value, start, end in zip(values, self.starts, self.starts[1:]):
                dense[start:end] = 0.0 if callable(value) else value
            first = dense[0, 0]
            if any(map(callable, values)):
                return self._store_varying(f, values, dense)
            if (dense != first).any():
                return self._point_at(f, self.in_lanes(dense), 0, 1)
        self._uniform[f] = first
        self.buffers[f], self.table[f] = self._uniform[f], (self._uniform_address + 8 * LANES * f, 0, 0)

    def _store_varying(self, f: int, values: list[Any], dense: Array) -> None:
        buffer = aligned(self.stages, self.places.size)
        buffer[:] = self.in_lanes(dense).ravel()
        self._point_at(f, buffer, self.batches * self.points, 1)
        users: dict[Any, list[int]] = {}
        for i, value in enumerate(values):
            if callable(value):
                users.setdefault((value, self.sites[i].sides[0].length), []).append(i)
        ends = [*self.starts[1:-1], len(self.patches)]
        self._varying[f] = []
        for (value, length), numbers in users.items():
            where = np.concatenate([self.places[self.starts[i] : ends[i]] for i in numbers]).ravel()
            own = [self.patches[self.starts[i] : ends[i]] - self.starts[i] for i in numbers]
            order = np.argsort(where)
            if isinstance(value, Profile):
                s = [np.broadcast_to(self.sites[i].sides[0].s, self.sites[i].weights.shape) for i in numbers]
                at = np.concatenate([part[rows] for part, rows in zip(s, own)]).ravel()[order]
                evaluate = value.at(at, length)
            else:
                evaluate = _picked(value, own[0], order)
            self._varying[f].append(
                _Varying(buffer, slice(None) if len(where) == self.places.size else where[order], evaluate)
            )

    @property
    def timed(self) -> list[int]:
        """The fields that vary in time."""
        return list(self._varying)

    def evaluate(self, times: Array) -> None:
        """Refresh what depends on time, given a column with the time of each stage."""
        for entries in self._varying.values():
            for entry in entries:
                entry.target[:, entry.where] = entry.evaluate(times)


def _picked(value: Callable[[Array], Array], patches: Any, order: Any) -> Callable[[Array], Any]:
    return lambda times: value(times)[:, patches].reshape(len(times), -1)[:, order]
