"""Frames: a system's state and outputs as arrays by name, and the way back for their derivatives."""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from rodfem.errors import SolveError
from rodfem.forms.accounts import TOTAL_PLACES, TOTALS
from rodfem.kernels.group import Group
from rodfem.lie import Array, Indices
from rodfem.parallel import summed
from rodfem.results.result import Frame
from rodfem.slabs import Slab, cuts, delivered
from rodfem.solvers.adjoint import Adjoint
from rodfem.solvers.system import System


def _values(whole_or_slab: Any) -> Any:
    return getattr(whole_or_slab, "values", whole_or_slab)


class Frames:
    """The arrays of a frame lie end to end, and each rank adds its shares to them."""

    def __init__(self, system: System) -> None:
        self.system, grid, fields = system, system.grid, system.grid.layout.fields
        self._shapes = {
            "pose": (grid.node_count, 7),
            "twist": (grid.node_count, 6),
            "strain": (grid.point_count, 6),
            "stress": (grid.point_count, 6),
            "contact_force": (grid.cell_node_count, 3),
            "reactions": (len(system.model.supports), 6),
            **({"hinges": (len(grid.layout.hinges), 3)} if grid.layout.hinges else {}),
            **{f"tendon {label}": (1, 2) for label in grid.tendon_labels.values()},
            **{
                f"{kind} {name}": (grid.cell_node_count, math.prod(f.shape))
                for name, f in fields.items()
                for kind in ("field", "rate")[: 1 + f.nodal]
            },
        }
        *firsts, self._size = np.cumsum([0, *map(math.prod, self._shapes.values())]).tolist()
        self._offsets, self.bytes = dict(zip(self._shapes, firsts)), 8 * self._size
        self._spans = [
            (x, slice(at, at + a * b), (a, b)) for (x, (a, b)), at in zip(self._shapes.items(), firsts)
        ]
        self._routes: dict[Group, tuple[Indices, Indices, Array]] = {}
        self._last_two: dict[Group, Array] = {}

    def _arrays(self, flat: Array) -> dict[str, Array]:
        return {name: flat[span].reshape(shape) for name, span, shape in self._spans}

    @cached_property
    def _nodal(self) -> list[tuple[Indices, Indices]]:
        """For the poses and for the twists of this rank's nodes: places in them, and those in a frame."""
        grid, owned, found = self.system.grid, self.system.discretization.owned, []
        local = np.full(grid.node_count if grid.columns else 0, -1, np.int32)
        if grid.columns:
            local[owned] = np.arange(len(owned))
        for name, kind, size in (("pose", "field", 7), ("twist", "rate", 6)):
            parts: list[Any] = [(name, np.arange(len(owned)), np.arange(size), owned)]
            for field in grid.columns:
                rows, span = np.flatnonzero(local[grid.field_rows] >= 0), grid.span(field, size)
                parts.append((f"{kind} {field}", local[grid.field_rows[rows]], np.r_[span], rows))
            sources = [(size + grid.field_count) * nodes[:, None] + own for _, nodes, own, _ in parts]
            targets = [
                self._offsets[x] + len(own) * rows[:, None] + np.arange(len(own)) for x, _, own, rows in parts
            ]
            found.append((np.concatenate(sources, axis=None), np.concatenate(targets, axis=None)))
        return found

    def _route(self, group: Group) -> tuple[Indices, Indices, Array]:
        if group not in self.system.assembler.fixed:
            return group.routes(self._offsets)
        if group not in self._routes:
            self._routes[group] = group.routes(self._offsets)
        return self._routes[group]

    def remember(self, first: bool) -> None:
        """Keep the outputs of a step with one stage, beside those of the step before unless it is the
        `first`.
        """
        for group in self.system.assembler.fixed:
            now = group.arrays["outputs"]
            self._last_two[group] = np.concatenate(
                [now if first or group not in self._last_two else self._last_two[group][1:], now]
            )

    def _shares(self, pose: Array, twist: Array, weights: Array) -> tuple[Indices, Array]:
        (of_pose, to_pose), (of_twist, to_twist) = self._nodal
        places, values = [to_pose, to_twist], [pose.take(of_pose), twist.take(of_twist)]
        for group in self.system.assembler.groups:
            sources, targets, factors = self._routes.get(group) or self._route(group)
            if len(sources):
                outputs = group.arrays["outputs"]
                if len(weights) > len(outputs):
                    outputs = self._last_two[group] if group in self._last_two else outputs[[0, 0]]
                places.append(targets)
                values.append(factors * weights.dot(outputs.reshape(len(weights), -1)).take(sources))
        return np.concatenate(places), np.concatenate(values)

    def take(self, pose: Array, twist: Array, weights: Array) -> Frame:
        """Collective: the whole state, with a weighted sum over stages of the outputs that were kept."""
        flat = np.bincount(*self._shares(pose, twist, weights), self._size).astype(float, copy=False)
        return self._arrays(summed(self.system.comm, flat))

    def take_slabs(self, pose: Array, twist: Array, weights: Array) -> dict[str, Slab]:
        """Collective: the same, with each rank keeping a part."""
        comm, (places, values) = self.system.comm, self._shares(pose, twist, weights)
        rows = np.array([cuts(count, comm.size) for count, _ in self._shapes.values()])
        widths = np.array([[width] for _, width in self._shapes.values()])
        sizes = np.diff(rows) * widths  # by array and rank
        starts, local = sizes.cumsum() - sizes.ravel(), sizes.cumsum(axis=0) - sizes
        part = np.searchsorted(starts, places, side="right") - 1
        places += (local.ravel() - starts)[part]
        flat = delivered(comm, part % comm.size, places, values, int(sizes[:, comm.rank].sum()))
        return {
            name: Slab(
                flat[at[comm.rank] :][: size[comm.rank]].reshape(-1, width), int(first[comm.rank]), count
            )
            for (name, (count, width)), at, size, first in zip(self._shapes.items(), local, sizes, rows)
        }

    def pull_back(self, bars: Mapping[str, Array], adjoint: Adjoint, stage: int) -> None:
        """The transpose of taking a frame, and its totals, at one stage."""
        flat, grid, node_map = np.zeros(self._size), self.system.grid, self.system.state.node_map
        arrays = self._arrays(flat)
        nodal = {name: np.zeros((grid.node_count, 6 + grid.field_count)) for name in ("pose", "twist")}
        for name, bar in bars.items():
            kind, _, field = name.partition(" ")
            if name in TOTALS:
                adjoint.seed[stage, TOTAL_PLACES[name] :][: TOTALS[name]] += bar
            elif kind in ("field", "rate") and field in grid.columns:
                whole = nodal["pose" if kind == "field" else "twist"]
                np.add.at(whole[:, grid.span(field, 6)], grid.field_rows, bar)
            else:
                (nodal if name in nodal else arrays)[name][: len(bar), : bar.shape[1]] += bar
        rows = node_map.rows[: node_map.owned]
        adjoint.pose[stage, : len(rows)] += nodal["pose"][rows]
        adjoint.twist[stage, : len(rows)] += nodal["twist"][rows]
        for group, outputs in zip(self.system.assembler.fixed, adjoint.outputs):
            sources, targets, factors = self._route(group)
            np.add.at(outputs[stage].reshape(-1), sources, factors * flat[targets])

    def check_stretch(self, frame: Frame, at: float, measure: str = "t =") -> None:
        """Not collective: of a whole frame, or of this rank's slabs."""
        strain = _values(frame["strain"])
        flat = strain.base  # they are all parts of one
        suspects = () if math.isfinite(np.vdot(flat, flat)) else frame.items()
        for name in (name for name, own in suspects if not np.isfinite(_values(own)).all()):
            raise SolveError(
                f"the {name.replace('_', ' ')} is not finite at {measure} {at:.6g}; check the laws and inputs"
            )
        if len(stretch := strain[:, 3]) and stretch[stretch.argmin()] <= -1:
            row = stretch.argmin() + getattr(frame["strain"], "first", 0)
            rod = [name for name, on in self.system.grid.rods.items() if on.first_point <= row][-1]
            raise SolveError(
                f"rod {rod!r} is squeezed inside out at {measure} {at:.6g}: its stretch is "
                f"{1 + stretch.min():.3g}; lower the load, raise EA, or give it a stored energy that "
                "resists compression"
            )
