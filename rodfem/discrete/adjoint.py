"""One step backward: the transposed solve, and the derivative of an objective in every field."""

import ctypes
from collections.abc import Hashable
from typing import Any

import numpy as np

from rodfem.discrete.compiler import compile_term
from rodfem.discrete.fields import Inputs, Key, aligned
from rodfem.discrete.group import TOTAL_COUNT, Group, declared
from rodfem.discrete.mesh import Mesh
from rodfem.discrete.processor import LANES
from rodfem.discrete.system import System
from rodfem.lie import Array
from rodfem.model.values import Profile


class _Bars(ctypes.Structure):
    _fields_ = [(name, ctypes.c_void_p) for name in "seed multiplier right start velocity a data".split()]


class Adjoint:
    """The derivatives of one objective. Nodal ones are this rank's shares, to be summed over ranks.

    `pose` and `twist` are those in the state that ends the step to be undone next, and `seed`
    those in its totals at each stage.
    """

    def __init__(self, system: System) -> None:
        self.system, stages = system, system.stages
        self.pose, self.twist = np.zeros((2, len(system.start), 6))
        self.seed, self._weights = np.zeros((stages, TOTAL_COUNT)), np.zeros(stages)
        self._end = declared(system.node_code, "transpose_end", "lpppppp")
        self._end_arguments = [
            array.ctypes.data for array in (self._weights, self.pose, self.twist, system.solver.vector)
        ]
        self._parts = [_GroupBars(self, group) for group in system.groups]

    def undo(self, end_rate: Any, times: Array) -> None:
        """Collective. The system is factored at the step's solution; `end_rate` weighs its end velocity."""
        system = self.system
        self._weights[:] = end_rate
        self._end(system.step.nodes, system.step.start, system.step.state, *self._end_arguments)
        for part in self._parts:
            part.transpose(None)
        system.solver.solve(transposed=True)
        for part in self._parts:
            part.transpose(system.step.increment)
            part.collect(times)

    def flush(self, changes: list["FieldChange"]) -> Array:
        """This rank's share of the derivative along each change, over the steps since the last flush."""
        collected = [part.take() for part in self._parts]
        return np.array([change.effect(collected) for change in changes])

    @property
    def held_bytes(self) -> int:
        return sum(len(part.times) * part.timed_bytes for part in self._parts)


class _GroupBars:
    def __init__(self, adjoint: Adjoint, group: Group) -> None:
        system, fields = adjoint.system, group.fields
        self.group, self._step = group, system.address
        self._transpose = declared(
            compile_term(system.term_of(group.sites[0]), adjoint=True), "transpose", "ppp"
        )
        self._unknowns = aligned(*group.arrays["a0"].shape)
        self._data = aligned(system.stages, fields.batches, fields.points, len(fields.keys), LANES)
        arrays = (system.solver.vector, adjoint.pose, adjoint.twist, self._unknowns, self._data)
        self._bars = _Bars(adjoint.seed.ctypes.data, None, *(array.ctypes.data for array in arrays))
        self._timed, self._sum = fields.timed, np.zeros_like(self._data)
        self.timed_bytes = self._data[..., self._timed, :].nbytes
        self.times: list[Array] = []
        self._history: list[Array] = []

    def transpose(self, multiplier: int | None) -> None:
        self._bars.multiplier = multiplier
        self._transpose(self._step, self.group.address, ctypes.addressof(self._bars))

    def collect(self, times: Array) -> None:
        self._sum += self._data
        if self._timed:
            self.times.append(times)
            self._history.append(self._data[..., self._timed, :])

    def take(self) -> dict[Any, Array]:
        """By field: bars as (patches, points), or as (patches, times, points) for one that varies in time."""
        by_patch, total = self.group.by_patch, self._sum.sum(axis=0)
        bars: dict[Any, Array] = {f: by_patch(total[:, :, f]) for f in range(total.shape[2])}
        if self.times:
            history, bars["times"] = np.concatenate(self._history), np.concatenate(self.times)
            bars |= {
                (f, "timed"): by_patch(history[..., i, :].swapaxes(0, 1)) for i, f in enumerate(self._timed)
            }
        self._sum[:], self.times, self._history = 0.0, [], []
        return bars


class Variant:
    """The fields of a model with other values, on the system's mesh."""

    def __init__(self, system: System, mesh: Mesh) -> None:
        self.inputs, self.twist = Inputs(mesh.model.components, system.stages), mesh.initial[1]
        self.sites = {site.label: site for site in system.builder.on(mesh).sites()}
        self._known: dict[Any, Any] = {}

    def recipe(self, label: str) -> Hashable:
        return self.sites[label].recipe(self.inputs.components) if label in self.sites else None

    def field(self, label: str, key: Key) -> Any:
        return 0.0 if key[0] == "clock" else self.inputs.of(self.sites[label], key, self._known)


class FieldChange:
    """The difference quotient of every field between two models on the system's mesh.

    `possible` is False if they differ in more than the values that the laws read.
    """

    def __init__(self, system: System, low: Variant, high: Variant, step: float) -> None:
        self.step, self.possible, self._rod_changed = step, True, False
        self._entries: list[tuple[int, int, slice, Any, Any, Any]] = []
        self.twist = (high.twist - low.twist)[system.solver.nodes] / step
        for g, group in enumerate(system.groups):
            for site, first in zip(group.sites, group.fields.starts):
                recipe = site.recipe(system.inputs.components)
                if any(variant.recipe(site.label) != recipe for variant in (low, high)):
                    self.possible = False
                    return
                rows = slice(first, first + len(site.nodes))
                for f, key in enumerate(group.fields.keys):
                    a, b = low.field(site.label, key), high.field(site.label, key)
                    if not (
                        a == b
                        if isinstance(a, float | Profile) and isinstance(b, float | Profile)
                        else np.array_equal(a, b)
                    ):
                        timed = callable(a) or callable(b)
                        self.possible &= f >= group.facts["sizes"]["GEOMETRY"] and (
                            not timed or f in group.fields.timed
                        )
                        self._rod_changed |= isinstance(key[0], int)
                        self._entries.append((g, f, rows, site.sides[0], a, b))
        self.possible &= low.sites.keys() == high.sites.keys()

    @property
    def alters_rods(self) -> bool:
        """Whether a property of a rod or a body changes, or the initial velocity does."""
        return bool(self.twist.any()) or self._rod_changed

    def effect(self, collected: list[dict[Any, Array]]) -> float:
        total = 0.0
        for g, f, rows, points, low, high in self._entries:
            if not callable(low) and not callable(high):
                total += (collected[g][f][rows] * (high - low)).sum()
            elif "times" in collected[g]:
                at = points.s[:, None, :], collected[g]["times"], points.length
                low, high = (value(*at) if callable(value) else value for value in (low, high))
                total += (collected[g][f, "timed"][rows] * (high - low)).sum()
        return float(total) / self.step
