"""Frames: a system's state and outputs as whole arrays, and the way back for their derivatives."""

import math
from collections.abc import Mapping

import numpy as np

from rodfem.errors import SolveError
from rodfem.forms.accounts import TOTAL_PLACES, TOTALS
from rodfem.kernels.group import Group
from rodfem.lie import Array, Indices
from rodfem.parallel import summed
from rodfem.results.result import Frame
from rodfem.solvers.adjoint import Adjoint
from rodfem.solvers.system import System


class Frames:
    """The arrays of a frame lie end to end, so that one sum over the ranks makes them whole."""

    def __init__(self, system: System) -> None:
        self.system, grid, fields = system, system.grid, system.grid.layout.fields
        self._shapes = {
            "pose": (grid.node_count, 7 + grid.field_count),
            "twist": (grid.node_count, 6 + grid.field_count),
            "strain": (grid.point_count, 6),
            "stress": (grid.point_count, 6),
            "contact_force": (grid.cell_node_count, 3),
            "reactions": (len(system.model.supports), 6),
            **({"hinges": (len(grid.layout.hinges), 3)} if grid.layout.hinges else {}),
            **{
                f"field {name}": (grid.cell_node_count, math.prod(f.shape))
                for name, f in fields.items()
                if not f.nodal
            },
        }
        *firsts, self._size = np.cumsum([0, *map(math.prod, self._shapes.values())]).tolist()
        self._offsets = dict(zip(self._shapes, firsts))
        self.bytes = 8 * (self._size + 2 * grid.field_count * (grid.cell_node_count - grid.node_count))
        self._routes: dict[Group, tuple[Indices, Indices, Array]] = {}
        self._last_two: dict[Group, Array] = {}

    def _blank(self) -> tuple[Array, dict[str, Array]]:
        flat = np.zeros(self._size)
        return flat, {
            name: flat[self._offsets[name] :][: a * b].reshape(a, b) for name, (a, b) in self._shapes.items()
        }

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

    def take(self, pose: Array, twist: Array, weights: Array) -> Frame:
        """Collective: the whole state, with a weighted sum over stages of the outputs that were kept."""
        (flat, arrays), grid, node_map = self._blank(), self.system.grid, self.system.state.node_map
        rows = node_map.rows[: node_map.owned]
        arrays["pose"][rows], arrays["twist"][rows] = pose[: len(rows)], twist[: len(rows)]
        for group in self.system.assembler.groups:
            sources, targets, factors = self._route(group)
            if len(sources):
                outputs = group.arrays["outputs"]
                if len(weights) > len(outputs):
                    outputs = self._last_two[group] if group in self._last_two else outputs[[0, 0]]
                np.add.at(
                    flat,
                    targets,
                    factors * (weights @ outputs.reshape(len(weights), -1))[sources],
                )
        summed(self.system.comm, flat)
        for name in grid.columns:
            arrays[f"field {name}"] = arrays["pose"][grid.field_rows, grid.span(name, 7)]
            arrays[f"rate {name}"] = arrays["twist"][grid.field_rows, grid.span(name, 6)]
        return arrays | {"pose": arrays["pose"][:, :7], "twist": arrays["twist"][:, :6]}

    def pull_back(self, bars: Mapping[str, Array], adjoint: Adjoint, stage: int) -> None:
        """The transpose of taking a frame, and its totals, at one stage."""
        (flat, arrays), grid, node_map = self._blank(), self.system.grid, self.system.state.node_map
        for name, bar in bars.items():
            kind, _, field = name.partition(" ")
            if name in TOTALS:
                adjoint.seed[stage, TOTAL_PLACES[name] :][: TOTALS[name]] += bar
            elif field in grid.columns:
                np.add.at(
                    arrays["pose" if kind == "field" else "twist"][:, grid.span(field, 6)],
                    grid.field_rows,
                    bar,
                )
            else:
                arrays[name][: len(bar), : bar.shape[1]] += bar
        rows = node_map.rows[: node_map.owned]
        adjoint.pose[stage, : len(rows)] += arrays["pose"][rows, :-1]
        adjoint.twist[stage, : len(rows)] += arrays["twist"][rows]
        for group, outputs in zip(self.system.assembler.fixed, adjoint.outputs):
            sources, targets, factors = self._route(group)
            np.add.at(outputs[stage].reshape(-1), sources, factors * flat[targets])

    def check_stretch(self, frame: Frame, at: float, measure: str = "t =") -> None:
        for name in (name for name, values in frame.items() if not math.isfinite(values.sum())):
            raise SolveError(
                f"the {name.replace('_', ' ')} is not finite at {measure} {at:.6g}; check the laws and inputs"
            )
        stretch = frame["strain"][:, 3]
        if stretch.min() <= -1:
            rod = [name for name, on in self.system.grid.rods.items() if on.first_point <= stretch.argmin()][
                -1
            ]
            raise SolveError(
                f"rod {rod!r} is squeezed inside out at {measure} {at:.6g}: its stretch is "
                f"{1 + stretch.min():.3g}; lower the load, raise EA, or give it a stored energy that "
                "resists compression"
            )
