"""The nodal unknowns that a rank holds, and their motion on the Lie group."""

import ctypes
from collections.abc import Mapping
from typing import Any

import numpy as np

from rodfem.fem.grid import Grid
from rodfem.fem.nodes import NodeMap
from rodfem.kernels.compiler import Library
from rodfem.lie import Array, Indices


class State:
    """Arrays over the nodes of `node_map`. No method communicates, unless it says so.

    `start` holds each node's displacement (quaternion, shift) and fields when the step begins, and
    `velocity` their rates. `stages` holds those being solved for, and `history` those of the last
    step; both have all but the quaternion measured from `start`.
    """

    def __init__(self, grid: Grid, node_map: NodeMap, code: Library, stages: int, past: int) -> None:
        self.node_map, rows, size = node_map, node_map.rows, 7 + grid.field_count
        self.reference, self.length = grid.reference[rows], grid.length[rows]
        #: The length that a node's errors are measured against. An extra node's show in the others.
        self.error_length = np.where(rows < grid.first_extra, self.length, np.inf)
        self._extra = np.flatnonzero(rows >= grid.first_extra)
        self.start, self.velocity = np.zeros((len(rows), size)), np.zeros((len(rows), size - 1))
        self.stages, self.history = np.zeros((stages, len(rows), size)), np.zeros((past, len(rows), size))
        #: For a multistep scheme, the velocity at the last row of `history`.
        self.earlier = np.zeros_like(self.velocity) if past > stages else None
        self._weights, self._sizes = np.zeros((past, past)), np.zeros(2)
        own = (self.start, self.stages, self.history, self._weights, self.error_length, self._sizes)
        self._start, self._stages, self._history, self._by, self._length, self._out = (
            a.ctypes.data for a in own
        )
        self._count, signatures = (
            len(rows),
            {"combine": "llpppp", "commit": "lppp", "rates": "llppppp", "sizes": "lppp", "retract": "lpdp"},
        )
        self._code = {name: code.function(name, arguments) for name, arguments in signatures.items()}
        self._distance = code.function("distance", "lpppd", ctypes.c_double)
        self._spin = code.function("spin", "lp", ctypes.c_double)
        self._extrapolate, self._edge_rates = (
            code.function("extrapolate", "lppppdp"),
            code.function("edge_rates", "lpppdlp"),
        )
        self._seen = np.zeros_like(self.velocity)
        self._velocity, self._seen_at = self.velocity.ctypes.data, self._seen.ctypes.data

    def _named(self) -> dict[str, Array]:
        named = {
            "start": self.start,
            "velocity": self.velocity,
            "state": self.stages,
            "history": self.history,
        }
        return named if self.earlier is None else named | {"earlier": self.earlier}

    def whole(self) -> dict[str, Array]:
        """Collective: the arrays, by a frame's rows."""
        return {name: self.node_map.gather(values) for name, values in self._named().items()}

    def own(self) -> dict[str, Array]:
        """Copies of the arrays at the nodes that this rank owns."""
        return {name: values[..., : self.node_map.owned, :].copy() for name, values in self._named().items()}

    def take(self, arrays: Mapping[str, Array], rows: Indices | None = None) -> None:
        """Take what arrays over some of a frame's rows, or over all, have of this rank's nodes."""
        here: Any = slice(None)
        there = self.node_map.rows
        if rows is not None:
            _, here, there = np.intersect1d(there, rows, assume_unique=True, return_indices=True)
        for name, values in self._named().items():
            values[..., here, :] = arrays[name][..., there, :]

    def copy_owned(self, source: Array, target: Array) -> None:
        """Collective: from an array (..., nodes, n) with the same owned nodes as these, and other ghosts."""
        target[..., : self.node_map.owned, :] = source[..., : self.node_map.owned, :]
        self.node_map.update_ghosts(target.swapaxes(0, -2))

    def follow(self, other: "State") -> None:
        """Collective: take all its arrays."""
        for values, before in zip(self._named().values(), other._named().values()):
            self.copy_owned(before, values)

    def begin_at(self, pose: Array, twist: Array) -> None:
        """Take those of all nodes, for a run that has made no step."""
        self.start[:], self.velocity[:] = pose[self.node_map.rows], twist[self.node_map.rows]
        self.stand_still()
        self.history[:] = self.stages[0]

    def begin_as(self, other: "State") -> None:
        """Collective: the same, from the start of another."""
        self.copy_owned(other.start, self.start)
        self.copy_owned(other.velocity, self.velocity)
        self.stand_still()
        self.history[:] = self.stages[0]

    def stand_still(self) -> None:
        self.stages[..., :4], self.stages[..., 4:] = self.start[:, :4], 0.0

    def measure(self, increment: int) -> list[float]:
        """The largest turn, and shift over its node's length, in the vector at an address; inf for NaN."""
        self._code["sizes"](self._count, increment, self._length, self._out)
        return self._sizes.tolist()

    def retract(self, increment: int, share: float) -> bool:
        """Move by a share of the vector at an address. Returns whether an extra node changed its sign."""
        before = len(self._extra) and self._signs()
        self._code["retract"](self._count, increment, share, self._stages)
        return bool(before) and before != self._signs()

    def _signs(self) -> bytes:
        extra = self._extra
        return (self.start[extra, 4] + self.stages[:, extra, 4] >= 0).tobytes()

    def extrapolate(self, weights: Array) -> None:
        """Guess each stage as start + its row of weights·(history − start)."""
        self._weights[: len(weights)] = weights
        self._code["combine"](self._count, len(weights), self._start, self._history, self._by, self._stages)

    def predict(self, tables: tuple[int, ...], ratio: float) -> None:
        """The same from the last step's polynomial, given a scheme's tables and the ratio of the steps."""
        self._extrapolate(self._count, self._start, self._history, tables[0], tables[1], ratio, self._stages)

    def take_end_velocity(self, tables: tuple[int, ...], step: float) -> None:
        self._edge_rates(self._count, self._start, self._stages, tables[2], step, 1, self._velocity)

    def start_defect(self, tables: tuple[int, ...], step: float, turn_weight: float) -> float:
        """The `distance` of the velocity from that of the stages' polynomial at the start."""
        self._edge_rates(self._count, self._start, self._stages, tables[2], step, 0, self._seen_at)
        return self._distance(self._count, self._seen_at, self._velocity, self._length, turn_weight)

    def spin(self) -> float:
        """The largest component of any angular velocity."""
        return self._spin(self._count, self._velocity)

    def combine(self, weights: Array) -> Array:
        """The poses start + weights·(history − start), with shifts measured from `start`."""
        self._weights[0], out = weights, np.empty_like(self.start)
        self._code["combine"](self._count, 1, self._start, self._history, self._by, out.ctypes.data)
        return out

    def rates(self, stages: Array, weights: Array, at: Array) -> Array:
        """The twists, at the poses `at`, of the rates weights·(stages − start)."""
        self._weights[0, : len(stages)], out = weights, np.empty_like(self.velocity)
        self._code["rates"](
            self._count,
            len(stages),
            self._start,
            stages.ctypes.data,
            self._by,
            at.ctypes.data,
            out.ctypes.data,
        )
        return out

    def distance(self, first: Array, second: Array, turn_weight: float) -> float:
        """The largest scaled difference of two arrays of twists."""
        lengths = self.error_length.ctypes.data
        return self._distance(self._count, first.ctypes.data, second.ctypes.data, lengths, turn_weight)

    def commit(self) -> None:
        """Make the last stage the start of the next step."""
        self._code["commit"](self._count, self._start, self._stages, self._history)
