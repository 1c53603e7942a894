"""What is needed to read a frame: each rod's cells, nodes and stress-free shape, as plain arrays."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from rodfem import lie
from rodfem.basis import gauss, lagrange, lobatto, locate
from rodfem.errors import InputError
from rodfem.lie import Array

#: The stress-free shape is kept at this many more points in a cell than the solution has.
EXTRA_SAMPLES = 6


@dataclass(frozen=True, eq=False)
class RodLayout:
    """`nodes` (cells, degree + 1) are rows of a frame's `pose` and `twist`.

    The rod's rows of `strain` and `stress` start at `first_point`, one for each Gauss point, and
    those of `contact_force` at `first_cell_node`. `shape` is (cells, samples, 7): stress-free quaternions
    and positions at Lobatto points. `outline` is (stations, corners, 2) at the arc lengths
    `outline_at`; it has no stations if the rod has no section.
    """

    name: str
    edges: Array
    nodes: Any
    first_point: int
    first_cell_node: int
    shape: Array
    outline_at: Array
    outline: Array

    @property
    def length(self) -> float:
        return float(self.edges[-1])

    @property
    def degree(self) -> int:
        return int(self.nodes.shape[1]) - 1

    def locate(self, s: Array) -> tuple[Any, Array]:
        """The cell of each arc length, and the position in it from 0 to 1."""
        outside = ~(abs(s / self.length - 0.5) <= 0.5 + 1e-9)
        if outside.any():
            raise InputError(f"s = {s[outside][0]:g} is off rod {self.name!r}; use 0 to {self.length:.12g}")
        return locate(self.edges, s)

    def stress_free(self, cells: Any, xi: Array) -> tuple[Array, Array]:
        """Quaternions and positions."""
        pose = np.einsum("pn,pnc->pc", lagrange(lobatto(self.shape.shape[1])[0], xi), self.shape[cells])
        return pose[:, :4] / np.linalg.norm(pose[:, :4], axis=1, keepdims=True), pose[:, 4:]


@dataclass(frozen=True, eq=False)
class Layout:
    """`reference` is each node's stress-free position; `supports` names the rows of `reactions`."""

    rods: dict[str, RodLayout]
    reference: Array
    supports: tuple[str, ...]

    def mean(self, vectors: Callable[[str, Array], Array]) -> Array:
        """The mean over the length of all rods, for each frame, of `vectors(rod's name, s)`."""
        total: Any = 0.0
        for name, rod in self.rods.items():
            (points, weights), h = gauss(rod.degree + 1), np.diff(rod.edges)[:, None]
            total += np.einsum("cp,fcpi->fi", h * weights, vectors(name, rod.edges[:-1, None] + h * points))
        return total / sum(rod.length for rod in self.rods.values())


def layout_of(mesh: Any, supports: tuple[str, ...]) -> Layout:
    rods = {}
    for name, on in mesh.rods.items():
        rod = on.rod
        s = on.arc_length(np.arange(len(on.nodes)), lobatto(rod.degree + 1 + EXTRA_SAMPLES)[0])
        positions, quaternions = rod.shape.poses(s)
        at, outline = np.zeros(0), np.zeros((0, 0, 2))
        if rod.section is not None:
            sides = np.add.outer(rod.all_breaks, [-1e-9 * rod.length, 1e-9 * rod.length])
            at = np.union1d(np.linspace(0, rod.length, 65), sides)
            outline = rod.section.outline(at, rod.length)
            if not np.ptp(outline, axis=0).any():
                at, outline = at[[0, -1]], outline[[0, -1]]
        shape = lie.join([*lie.split(quaternions), *lie.split(positions)])
        rods[name] = RodLayout(
            name, on.edges, on.nodes, on.first_point, on.first_cell_node, shape, at, outline
        )
    return Layout(rods, mesh.reference, supports)
