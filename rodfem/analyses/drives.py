"""Inputs of a model as a vector of numbers, and the quickest way from those to the kernels' data."""

import reprlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self, runtime_checkable

import numpy as np

from rodfem.errors import InputError, unknown_name
from rodfem.fem.inputs import Key
from rodfem.kernels.data import aligned
from rodfem.kernels.group import SiteGroup
from rodfem.kernels.processor import LANES
from rodfem.lie import Array, Indices
from rodfem.model.component import Component, flatten
from rodfem.model.model import Model
from rodfem.model.values import Profile, along, items
from rodfem.solvers.system import System

_TABULATED = "retraction"
_FAR = 1e100


@runtime_checkable
class Retractable(Protocol):
    """A component whose retraction moves its data along the rod."""

    @property
    def tabulated_inputs(self) -> list[tuple[str, tuple[int, ...]]]: ...

    def movable(self) -> Self: ...

    def tabulated(self, s: Array) -> Callable[[Array], tuple[Array, float]]: ...


@dataclass(frozen=True)
class Handle:
    """One scalar input of the component with this number."""

    number: int
    name: str
    index: tuple[int, ...]

    @classmethod
    def of(cls, model: Model, given: Any) -> "Handle":
        if not isinstance(given, tuple | list) or len(given) not in (2, 3):
            raise InputError(
                f"an input is (component, name) or (component, name, index), not {reprlib.repr(given)}"
            )
        number, name, index = model.number_of(given[0]), given[1], tuple(given[2:])
        component = model.components[number]
        if not isinstance(name, str) or name not in component.inputs:
            raise unknown_name(f"input of {type(component).__name__}", name, component.inputs)
        if isinstance(whole := component.inputs[name], tuple) != bool(index):
            raise InputError(f"give the input {name!r} an index if it is a vector, and only then")
        if isinstance(whole, tuple) and index[0] not in range(-len(whole), len(whole)):
            raise InputError(f"{name} has no entry {index[0]!r}; give an index from 0 to {len(whole) - 1}")
        return cls(number, name, (int(index[0]) % len(whole),) if isinstance(whole, tuple) else ())

    def profile(self, component: Component) -> Profile:
        whole = component.inputs[self.name]
        return whole[self.index[0]] if isinstance(whole, tuple) else whole


def assigned(component: Component, values: Mapping[Handle, Any]) -> Component:
    """A checked copy with other values."""
    changes: dict[str, Any] = {}
    for handle, value in values.items():
        if isinstance(whole := component.inputs[handle.name], tuple):
            changes.setdefault(handle.name, list(whole))[handle.index[0]] = value
        else:
            changes[handle.name] = value
    return component.with_values(**changes)


def _with_components(model: Model, components: Mapping[int, Component]) -> Model:
    groups: dict[str, Any] = {}
    for number, new in components.items():
        groups.setdefault(new.group, list(vars(model)[new.group]))[number - model.first_of(new.group)] = new
    return replace(model, **groups)


def _length(model: Model, number: int) -> float:
    return [*model.rods_touched(number), *model.rods][0].length


class Drives:
    """Not collective. `model` has the inputs as numbers, at first those of t = 0.

    Checking a description takes longer than solving a small robot. So if the inputs reach the laws as they
    are, their data lie in one array that is written directly, and each is checked only outside the range
    that it has passed.
    """

    def __init__(self, model: Model, inputs: Sequence[Any]) -> None:
        self.handles = [Handle.of(model, given) for given in items(inputs, "inputs")]
        self._own: dict[int, list[int]] = {}
        self._components: dict[int, Any] = {}
        self.values = np.zeros(len(self.handles))
        for i, handle in enumerate(self.handles):
            part, label = model.components[handle.number], f"{handle.name} of {model.label(handle.number)}"
            if handle in self.handles[:i]:
                raise InputError(f"inputs has the {label} twice; remove one")
            if handle.profile(part).uses_arc_length:
                raise InputError(f"the {label} varies with s, so it is no one input; make it a number")
            self.values[i] = handle.profile(part)(0.0, 0.0, _length(model, handle.number))
            self._own.setdefault(handle.number, []).append(i)
            self._components.setdefault(handle.number, part)
            if handle.name == _TABULATED and isinstance(part, Retractable):
                self._components[handle.number] = part.movable()
        self._components = {number: self._assigned(number, self.values) for number in self._own}
        self.model = _with_components(model, self._components)
        #: Which inputs turn a place, so that a whole turn looks like none.
        self.turning = np.array(
            [h.name == "rotation" and bool(self._components[h.number].driven_rotation) for h in self.handles],
            dtype=bool,
        )
        self._low, self._high = self.values.copy(), self.values.copy()
        self._direct = all([self._survey(i) for i in range(len(self.handles))])

    def _assigned(self, number: int, values: Array) -> Component:
        return assigned(
            self._components[number], {self.handles[i]: float(values[i]) for i in self._own[number]}
        )

    def _component(self, number: int, values: Array) -> Component:
        old, new = self._components[number], self._assigned(number, values)
        if new.structure != old.structure:
            raise InputError(
                f"these inputs change the equations of a {type(old).__name__}, as friction does that "
                "becomes zero or starts there; keep them on one side"
            )
        return new

    def present_model(self) -> Model:
        return _with_components(self.model, {n: self._component(n, self.values) for n in self._own})

    def _tabulates(self, handle: Handle) -> bool:
        return handle.name == _TABULATED and isinstance(self._components[handle.number], Retractable)

    def _survey(self, i: int) -> bool:
        """Find a range that an input may take. Returns whether no other of the law's inputs follows it."""
        handle, value, length = self.handles[i], self.values[i], _length(self.model, self.handles[i].number)
        old, variants, step = self._components[handle.number], [], 1e-3 * (abs(value) or 1.0)
        for trial in (value + step, value - step, 0.0, -_FAR, _FAR):
            try:
                variants.append(
                    self._component(
                        handle.number, np.where(np.arange(len(self.values)) == i, trial, self.values)
                    )
                )
            except InputError:
                if trial != value - step or variants:
                    continue
                raise
            self._low[i], self._high[i] = min(self._low[i], trial), max(self._high[i], trial)
        s = np.linspace(0.0, length, 34)[1:-1]
        pairs = zip(flatten(old.inputs), flatten(variants[0].inputs))
        changed = sum(not np.array_equal(along(a, s, length), along(b, s, length)) for a, b in pairs)
        return self._tabulates(handle) or (changed == 1 and not old.one_sided(self.model))

    def allowed(self) -> tuple[Array, Array]:
        """Bounds that need no search: zero, for an input that may not be negative."""
        return np.where(self._low == 0, 0.0, -np.inf), np.full(len(self.values), np.inf)

    def check(self, values: Array) -> None:
        if not (outside := (values < self._low) | (values > self._high)).any():
            return
        for number in {self.handles[i].number for i in np.flatnonzero(outside)}:
            self._component(number, values)
        for i in np.flatnonzero(outside):  # with room to go on, or a steady motion is checked at each step
            further = values.copy()
            further[i] += values[i] - (self._high[i] if values[i] < self._low[i] else self._low[i])
            try:
                self._component(self.handles[i].number, further)
            except InputError:
                further = values
            self._low[i], self._high[i] = min(self._low[i], further[i]), max(self._high[i], further[i])

    def _data(self, number: int) -> Iterator[tuple[SiteGroup, int, Key, Indices, Array]]:
        """Each datum that a component gives, with its places in that datum's array and their arc lengths."""
        for group in self._assembler.fixed:
            lanes = group.lanes
            ends = [*lanes.starts[1:-1], len(lanes.patches)]
            for d in sorted(group.data.readers.get(number, ())):
                key = group.data.keys[d]
                for site, first, end in zip(group.sites, lanes.starts, ends):
                    if site.terms[key.member or 0].number == number and not (key.in_s or key.in_t):
                        s = np.broadcast_to(site.sides[0].s, site.weights.shape)
                        yield (
                            group,
                            d,
                            key,
                            lanes.places[first:end].ravel(),
                            s[lanes.patches[first:end] - first],
                        )

    def attach(self, system: System) -> None:
        """Take over the data that the inputs give. The system is that of `model`, at t = 0."""
        self._assembler, firsts, size = system.assembler, dict[tuple[SiteGroup, int], int](), 0
        places: list[list[Indices]] = [[np.zeros(0, int)] for _ in self.handles]
        self._tables: list[_Table] = []
        for number, own in self._own.items() if self._direct else ():
            part, pulled = self._components[number], [i for i in own if self._tabulates(self.handles[i])]
            rows, found = part.tabulated_inputs if pulled else [], []
            for group, d, key, where, s in self._data(number):
                handle = Handle(number, key.name, key.index)
                if handle not in self.handles and (key.name, key.index) not in rows:
                    continue
                if (group, d) not in firsts:
                    firsts[group, d], size = size, size + group.lanes.places.size
                if handle in self.handles:
                    places[self.handles.index(handle)].append(firsts[group, d] + where)
                else:
                    found.append((rows.index((key.name, key.index)), firsts[group, d] + where, s.ravel()))
            if pulled:
                self._tables.append(_Table(part, {i: self.handles[i].index[0] for i in pulled}, found))
        self._flat = aligned(size)
        for (group, d), first in firsts.items():
            own_data = self._flat[first : first + group.lanes.places.size]
            own_data.reshape(-1, LANES)[:] = group.data._buffers[d].reshape(-1, LANES)
            group.data._point_at(d, own_data, 0, 1)
        self._places = [np.concatenate(parts) for parts in places]
        self._all_places = np.concatenate([np.zeros(0, int), *self._places])
        self._sources = np.arange(len(places)).repeat([len(where) for where in self._places])
        self.set(self.values)

    def set(self, values: Array) -> None:
        if self._direct:
            for table in self._tables:
                table.take(values)
                self._flat[table.places] = table.rows[0]
            self._flat[self._all_places] = values[self._sources]
        for number, own in () if self._direct else self._own.items():
            if (values[own] != self.values[own]).any():
                self._replace(number, values)
        self.values = values

    def _replace(self, number: int, values: Array) -> None:
        self._assembler.replace(number, self._component(number, values))
        self._assembler.set_time(np.zeros((1, 1)))

    def nudge(self, i: int, step: float) -> float:
        """Change one input's data by about a step, until `restore`. Returns the step that was taken."""
        if not self._direct:
            unit = np.arange(len(self.values)) == i
            try:
                self._replace(self.handles[i].number, self.values + step * unit)
            except InputError:
                self._replace(self.handles[i].number, self.values + (step := -step) * unit)
            return step
        for table in self._tables:
            if i in table.tubes:
                self._flat[table.places], step = table.rows[1 + table.tubes[i]], table.step
        self._flat[self._places[i]] = self.values[i] + step
        return step

    def restore(self, i: int) -> None:
        if not self._direct:
            return self._replace(self.handles[i].number, self.values)
        for table in self._tables:
            if i in table.tubes:
                self._flat[table.places] = table.rows[0]
        self._flat[self._places[i]] = self.values[i]


class _Table:
    """The data that follow a robot's retractions. `tubes` has the tube of each input that is one."""

    def __init__(self, robot: Any, tubes: dict[int, int], data: list[tuple[int, Indices, Array]]) -> None:
        self.tubes, self._inputs, self._driven = tubes, list(tubes), list(tubes.values())
        self._behind = np.array([value.constant for value in robot.inputs[_TABULATED]])
        self.places = np.concatenate([np.zeros(0, int), *(where for _, where, _ in data)])
        s, point = np.unique(np.concatenate([np.zeros(0), *(s for *_, s in data)]), return_inverse=True)
        rows = np.array([row for row, *_ in data], dtype=int).repeat([len(where) for _, where, _ in data])
        self._picks, self._table = rows * len(s) + point, robot.tabulated(s)

    def take(self, values: Array) -> None:
        self._behind[self._driven] = values[self._inputs]
        found, self.step = self._table(self._behind)
        self.rows = found.reshape(len(found), -1).take(self._picks, axis=1)
