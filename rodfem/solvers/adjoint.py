"""One step backward: the transposed solve, and the derivative of an objective in every datum."""

import ctypes
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any, cast
from weakref import WeakKeyDictionary

import numpy as np

from rodfem.fem.discretization import Discretization
from rodfem.fem.inputs import Inputs, Key
from rodfem.fem.points import Points
from rodfem.fem.sites import Site
from rodfem.forms.accounts import TOTAL_COUNT
from rodfem.forms.integrand import Integrand
from rodfem.forms.term import Owner
from rodfem.kernels.compiler import Library, compile_integrand
from rodfem.kernels.data import aligned
from rodfem.kernels.group import Group, SiteGroup, pointers
from rodfem.kernels.lowering import identity
from rodfem.kernels.processor import LANES
from rodfem.lie import Array
from rodfem.model.values import Profile
from rodfem.solvers.contact_groups import ContactGroup
from rodfem.solvers.system import System


class _Bars(ctypes.Structure):
    _fields_ = pointers("seed multiplier right start velocity a data outputs")


class Adjoint:
    """The derivatives of one objective. Nodal ones are this rank's shares, to be summed over ranks.

    `pose` and `twist` are those at each stage of the step to be undone next, `seed` those in its
    totals, and `outputs` those in each group's outputs.
    """

    def __init__(self, system: System) -> None:
        self.system, stages = system, len(system.state.stages)
        self.seed, self._weights = np.zeros((stages, TOTAL_COUNT)), np.zeros(stages)
        self._stage = system.node_code.function("transpose_stage", "llppppppp")
        self._parts = [_SiteBars(system, group) for group in system.assembler.fixed]
        self._moving: WeakKeyDictionary[Group, _GroupBars] = WeakKeyDictionary()
        self.outputs, self._state = [part.outputs for part in self._parts], system.state
        #: For each fixed group: those in its unknowns at the end of the step last undone, and in its outputs.
        self.point_bars: list[tuple[Array, Array]] = []
        self.pose, self.twist = np.zeros((2, stages, *system.state.velocity.shape))

    def follow(self) -> None:
        """Collective. Contacts may have given the system other ghosts."""
        before, self._state = self._state, self.system.state
        if before is not self._state:
            fresh, owned = np.zeros((2, len(self.seed), *self._state.velocity.shape)), before.node_map.owned
            for old, new in zip((self.pose, self.twist), fresh):
                before.node_map.accumulate(old[-1])
                new[-1, :owned] = old[-1, :owned]
            self.pose, self.twist = fresh

    def undo(self, rates: Array, times: Array, step: float, inner: bool) -> None:
        """Collective. The system is factored at the step's solution; row i of `rates` weighs stage i's.

        Only the last stage has derivatives, unless `inner`. Afterwards it has those of the start.
        """
        system, sizes = self.system, self.system.assembler.step
        vector, start = system.solver.vector, np.zeros((2, *self.pose.shape[1:]))
        vector[:], self.point_bars = (
            0.0,
            [(part.unknowns.copy(), part.outputs.copy()) for part in self._parts],
        )
        for stage in range(0 if inner else len(rates) - 1, len(rates)):
            self._weights[:] = rates[stage]
            arrays = (self._weights, self.pose[stage], self.twist[stage], vector, start)
            self._stage(
                sizes.nodes, stage, sizes.start, sizes.state, *(array.ctypes.data for array in arrays)
            )
        moving = cast(list[ContactGroup], system.assembler.groups[len(self._parts) :])
        for group in (group for group in moving if group not in self._moving):
            self._moving[group] = _GroupBars(system, group, group.written)
        parts, nodal = [*self._parts, *(self._moving[group] for group in moving)], (self.seed, vector, *start)
        for part in parts:
            part.transpose(None, nodal)
        system.solver.solve_adjoint()
        for part in parts:
            part.transpose(sizes.increment, nodal)
        for part in self._parts:
            part.collect(times, step)
        self.pose[:-1] = self.twist[:-1] = 0.0
        self.pose[-1], self.twist[-1] = start

    def flush(self, changes: list["DataChange"]) -> Array:
        """This rank's share of the derivative along each change, over the steps since the last flush."""
        collected = [part.take() for part in self._parts]
        return np.array([change.effect(collected) for change in changes])

    @property
    def held_bytes(self) -> int:
        return sum(len(part.times) * part.timed_bytes for part in self._parts)


_transposes: dict[int, Library] = {}


class _GroupBars:
    def __init__(self, system: System, group: Group, written: Callable[[], Integrand]) -> None:
        self._addresses, lanes = (system.assembler.address, group.address), group.lanes
        if (code := id(group.facts)) not in _transposes:  # a library stays loaded, and so keeps its id
            _transposes[code] = compile_integrand(written(), adjoint=True)
        self._transpose = _transposes[code].function("transpose", "ppp")
        self.unknowns, self.outputs = (aligned(*group.arrays[name].shape) for name in ("a0", "outputs"))
        self._data = aligned(len(self.outputs), lanes.batches, lanes.points, len(group.facts["data"]), LANES)
        self._own = [array.ctypes.data for array in (self.unknowns, self._data, self.outputs)]

    def transpose(self, multiplier: int | None, nodal: Sequence[Array]) -> None:
        seed, *others = (array.ctypes.data for array in nodal)
        bars = _Bars(seed, multiplier, *others, *self._own)
        self._transpose(*self._addresses, ctypes.addressof(bars))


class _SiteBars(_GroupBars):
    def __init__(self, system: System, group: SiteGroup) -> None:
        super().__init__(system, group, partial(group.sites[0].integrand, system.assembler.inputs.components))
        self.group, self._timed, self._sum = group, group.data.timed, np.zeros_like(self._data)
        self._at_start = [(d, key.index[0]) for d, key in enumerate(group.data.keys) if key.owner == "start"]
        self.timed_bytes = self._data[..., self._timed, :].nbytes
        self.times: list[tuple[Array, float]] = []
        self._history: list[Array] = []

    def collect(self, times: Array, step: float) -> None:
        self._sum += self._data
        for d, unknown in self._at_start:
            self.unknowns[:, :, unknown] += self._data[..., d, :].sum(axis=0)
        self.outputs[:] = 0.0
        if self._timed:
            self.times.append((times, step))
            self._history.append(self._data[..., self._timed, :])

    def take(self) -> dict[Any, Array]:
        """By datum: bars as (patches, points), or as (patches, times, points) for one that varies in time."""
        unpack, total = self.group.lanes.unpack, self._sum.sum(axis=0)
        bars: dict[Any, Array] = {d: unpack(total[:, :, d]) for d in range(total.shape[2])}
        if self.times:
            history, (times, steps) = np.concatenate(self._history), zip(*self.times)
            bars |= {"times": np.concatenate(times), "steps": np.repeat(steps, len(times[0]))[:, None]}
            bars |= {
                (d, "timed"): unpack(history[..., i, :].swapaxes(0, 1)) for i, d in enumerate(self._timed)
            }
        self._sum[:], self.times, self._history = 0.0, [], []
        return bars


class Variant:
    """The data of a model with other values, on the system's mesh."""

    def __init__(self, discretization: Discretization) -> None:
        self.inputs, self.initial = (
            Inputs(discretization.grid, discretization.coefficients),
            discretization.grid.initial,
        )
        self.sites = {site.domain.label: site for site in discretization.sites()}
        self._alike: dict[Hashable, bool] = {}

    def writes_as(self, site: Site, components: Sequence[Owner]) -> bool:
        """Whether it has the same code there. A lambda is a new function in each model that is built."""
        if (own := self.sites.get(site.domain.label)) is None:
            return False
        (form, *sizes), (own_form, *own_sizes) = site.recipe(components), own.recipe(self.inputs.components)
        if (form, own_form) not in self._alike and form != own_form:
            first, second = site.integrand(components), own.integrand(self.inputs.components)
            self._alike[form, own_form] = identity(first) == identity(second) and not second.foreign
        return sizes == own_sizes and self._alike.get((form, own_form), True)

    def datum(self, label: str, key: Key) -> Any:
        return 0.0 if key.owner in ("clock", "start") else self.inputs.of(self.sites[label], key)


class DataChange:
    """The difference quotient of every datum between two models on the system's mesh.

    `possible` is False if they differ in more than the values that the laws read. `pose` and `twist`
    are the quotients of the initial state, at all nodes.
    """

    def __init__(self, system: System, low: Variant, high: Variant, step: float) -> None:
        self.step, self.possible, self._rod_changed = step, low.sites.keys() == high.sites.keys(), False
        self._entries: list[tuple[int, int, slice, Points, Any, Any]] = []
        pose, self.twist = ((b - a) / step for a, b in zip(low.initial, high.initial))
        self.pose = np.hstack([np.zeros((len(pose), 6)), pose[:, 7:]])
        for g, group in enumerate(system.assembler.fixed):
            for site, first in zip(group.sites, group.lanes.starts):
                label = site.domain.label
                if not all(
                    variant.writes_as(site, system.assembler.inputs.components) for variant in (low, high)
                ):
                    self.possible = False
                    return
                for d, key in enumerate(group.data.keys):
                    a, b = low.datum(label, key), high.datum(label, key)
                    plain = isinstance(a, float | Profile) and isinstance(b, float | Profile)
                    if not (a == b if plain else np.array_equal(a, b)):
                        timed = callable(a) or callable(b)
                        self.possible &= d >= group.facts["sizes"]["GEOMETRY"] and (
                            not timed or d in group.data.timed
                        )
                        self._rod_changed |= isinstance(key.owner, int)
                        self._entries.append((g, d, slice(first, first + len(site.ids)), site.sides[0], a, b))

    @property
    def alters_start(self) -> bool:
        """Whether a property of a rod or a body changes, or the initial state does."""
        return bool(self.twist.any() or self.pose.any()) or self._rod_changed

    def effect(self, collected: list[dict[Any, Array]]) -> float:
        total = 0.0
        for g, d, rows, points, low, high in self._entries:
            if not callable(low) and not callable(high):
                total += (collected[g][d][rows] * (high - low)).sum()
            elif "times" in collected[g]:
                low, high = (
                    _over(value, points, collected[g]["times"], collected[g]["steps"])
                    for value in (low, high)
                )
                total += (collected[g][d, "timed"][rows] * (high - low)).sum()
        return float(total) / self.step


def _over(value: Any, points: Points, times: Array, steps: Array) -> Any:
    """As (patches, times, points), or what broadcasts to that."""
    if isinstance(value, Profile):
        return value(points.s[:, None, :], times, points.length)
    return (
        value(times, steps).swapaxes(0, 1)
        if callable(value)
        else np.reshape(value, (-1, 1, np.shape(value)[-1]) if np.ndim(value) else ())
    )
