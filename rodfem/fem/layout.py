"""What is needed to read a frame: each rod's cells, nodes and stress-free shape, as plain arrays."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rodfem.basis import gauss, lagrange, lobatto, locate
from rodfem.errors import InputError, unknown_name
from rodfem.lie import Array, Indices


@dataclass(frozen=True, eq=False)
class RodLayout:
    """`nodes` (cells, degree + 1) are rows of a frame's `pose` and `twist`.

    The rod's rows of `strain` and `stress` start at `first_point`, one for each Gauss point, and
    those of `contact_force` and of fields at `first_cell_node`. `shape` is (cells, samples, 7): stress-free
    quaternions and positions at Lobatto points. `outline` is (stations, corners, 2) at the arc lengths
    `outline_at`; it has no stations if the rod has no section.
    """

    name: str
    edges: Array
    nodes: Indices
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

    def locate(self, s: Array) -> tuple[Indices, Array]:
        """The cell of each arc length, and the position in it from 0 to 1."""
        outside = ~(abs(s / self.length - 0.5) <= 0.5 + 1e-9)
        if outside.any():
            raise InputError(f"s = {s[outside][0]:g} is off rod {self.name!r}; use 0 to {self.length:.12g}")
        return locate(self.edges, s)

    def arc_length(self, cells: Indices, xi: Array) -> Array:
        return self.edges[cells, None] * (1 - xi) + self.edges[cells + 1, None] * xi

    @property
    def cells(self) -> Indices:
        return np.arange(len(self.nodes))

    @property
    def node_arc_lengths(self) -> Array:
        return self.arc_length(self.cells, lobatto(self.degree + 1)[0])

    def point_rows(self, cells: Indices) -> Indices:
        return self.first_point + self.degree * cells[..., None] + np.arange(self.degree)

    def cell_node_rows(self, cells: Indices) -> Indices:
        return self.first_cell_node + (self.degree + 1) * cells[..., None] + np.arange(self.degree + 1)

    def stress_free(self, cells: Indices, xi: Array) -> tuple[Array, Array]:
        """Quaternions and positions."""
        pose = np.einsum("pn,pnc->pc", lagrange(lobatto(self.shape.shape[1])[0], xi), self.shape[cells])
        return pose[:, :4] / np.linalg.norm(pose[:, :4], axis=1, keepdims=True), pose[:, 4:]


@dataclass(frozen=True, eq=False)
class FieldLayout:
    """A frame has `field NAME`. A `nodal` one, unlike an internal state, also has `rate NAME`."""

    shape: tuple[int, ...]
    rods: tuple[str, ...]
    nodal: bool


@dataclass(frozen=True, eq=False)
class BodyLayout:
    """A named body's place, and its centre in the section's axes."""

    rod: str
    s: float
    center: tuple[float, ...]


@dataclass(frozen=True, eq=False)
class Layout:
    """`reference` is each node's stress-free position; `supports` and `hinges` name the rows of `reactions`
    and `hinges`.
    """

    rods: dict[str, RodLayout]
    reference: Array
    supports: tuple[str, ...]
    fields: dict[str, FieldLayout] = field(default_factory=dict)
    hinges: tuple[str, ...] = ()
    bodies: dict[str, BodyLayout] = field(default_factory=dict)

    @property
    def true_rods(self) -> list[str]:
        """The names of all but those that give a free body its node, and have its name."""
        return [name for name in self.rods if name not in self.bodies or self.bodies[name].rod != name]

    @property
    def degree(self) -> int:
        return max(rod.degree for rod in self.rods.values())

    def field_on(self, rod: str, name: str) -> FieldLayout:
        if name not in self.fields or rod not in self.fields[name].rods:
            raise unknown_name(
                "field or internal state", name, [key for key, f in self.fields.items() if rod in f.rods]
            )
        return self.fields[name]

    @property
    def has_gaps(self) -> bool:
        """Whether a rigid joint ties places that lie apart."""
        return any(
            abs(rod.shape[:, [0, -1], 4:] - self.reference[rod.nodes[:, [0, -1]]]).max() > 1e-9 * rod.length
            for rod in self.rods.values()
        )

    def mean(self, vectors: Callable[[str, Array], Array]) -> Array:
        """The mean over the length of all rods, for each frame, of `vectors(rod's name, s)`."""
        total: Any = 0.0
        for name, rod in self.rods.items():
            (points, weights), h = gauss(rod.degree + 1), np.diff(rod.edges)[:, None]
            total += np.einsum("cp,fcpi->fi", h * weights, vectors(name, rod.edges[:-1, None] + h * points))
        return total / sum(rod.length for rod in self.rods.values())
