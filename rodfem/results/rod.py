"""One rod's fields at any arc length, interpolated as the solver does. Needs only NumPy."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rodfem import lie
from rodfem.basis import gauss, highest_coefficient, lagrange, lobatto
from rodfem.fem.layout import Layout, RodLayout
from rodfem.lie import Array
from rodfem.results.bundles import nodal_displacements
from rodfem.results.lazy import lazy
from rodfem.results.mesh_error import mesh_errors


class RodResult:
    """Each method takes arc lengths s and returns (frames, *s.shape, ...). With no s, at `self.s`."""

    def __init__(
        self, whole: Layout, name: str, data: Mapping[str, Any], on: RodLayout | None = None
    ) -> None:
        layout = on or whole.rods[name]
        self._whole, self._layout, self._reference, self._data = whole, layout, whole.reference, lazy(data)
        self.name, self.length = layout.name, layout.length
        self._nodes = lobatto(layout.degree + 1)[0]

    @property
    def s(self) -> Array:
        """The arc lengths of the nodes."""
        edges = self._layout.edges
        return np.append((edges[:-1, None] + np.diff(edges)[:, None] * self._nodes[:-1]).ravel(), edges[-1])

    def _at(self, s: ArrayLike | None, evaluate: Any) -> Array:
        at = self.s if s is None else np.asarray(s, dtype=float)
        values = evaluate(*self._layout.locate(at.ravel()))
        return values.reshape(len(values), *at.shape, *values.shape[2:])

    def _nodal(self, cells: Any) -> tuple[list[Array], Array, Array]:
        nodes = self._layout.nodes[cells]
        return nodal_displacements(self._data.rows_of("pose", nodes), self._reference[nodes])

    def _arm(self, cells: Any, xi: Array) -> list[Array]:
        return lie.split(
            self._layout.stress_free(cells, xi)[1] - self._reference[self._layout.nodes[cells, 0]]
        )

    def _pose(self, cells: Any, xi: Array) -> Array:
        nodal, _, origin = self._nodal(cells)
        Q = _interpolated(nodal, lagrange(self._nodes, xi))
        turn = lie.join(Q[:4]) / np.sqrt(lie.dot(Q[:4], Q[:4]))[..., None]
        quaternion = lie.multiply(turn, self._layout.stress_free(cells, xi)[0])
        return np.concatenate([quaternion, origin + lie.join(lie.move(Q, self._arm(cells, xi)))], axis=-1)

    def _body_rate(self, Q: list[Array], change: list[Array], cells: Any, xi: Array) -> list[Array]:
        twist = lie.body_twist(Q, change)
        return lie.at_point(twist, self._arm(cells, xi))

    def _twist(self, cells: Any, xi: Array) -> Array:
        nodal, moved, _ = self._nodal(cells)
        twists = lie.split(self._data.rows_of("twist", self._layout.nodes[cells]))
        basis = lagrange(self._nodes, xi)
        Q = _interpolated(nodal, basis)
        body = self._body_rate(Q, _interpolated(lie.push(twists, lie.split(moved), nodal), basis), cells, xi)
        world = lie.sandwich(Q[:4], body[:3]) + lie.sandwich(Q[:4], body[3:])
        return lie.join(world) / lie.dot(Q[:4], Q[:4])[..., None]

    def _stored(self, name: str, cells: Any, xi: Array) -> Array:
        on = self._layout
        rows, points = (
            (on.point_rows, gauss(on.degree)[0])
            if name in ("strain", "stress")
            else (on.cell_node_rows, self._nodes)
        )
        return np.einsum("pn,fpnc->fpc", lagrange(points, xi), self._data.rows_of(name, rows(cells)))

    def _pointwise(self, name: str, s: ArrayLike | None) -> Array:
        return self._at(s, partial(self._stored, name))

    def position(self, s: ArrayLike | None = None) -> Array:
        return self._at(s, self._pose)[..., 4:]

    def frame(self, s: ArrayLike | None = None) -> Array:
        """The section axes [d1, d2, d3] as rows."""
        return lie.axes(self._at(s, self._pose)[..., :4])

    def velocity(self, s: ArrayLike | None = None) -> Array:
        """In world axes."""
        return self._at(s, self._twist)[..., 3:]

    def angular_velocity(self, s: ArrayLike | None = None) -> Array:
        """In world axes."""
        return self._at(s, self._twist)[..., :3]

    def strain(self, s: ArrayLike | None = None) -> Array:
        """(twist, two curvatures, stretch, two shears), each less its stress-free value."""
        return self._pointwise("strain", s)

    def stress(self, s: ArrayLike | None = None) -> Array:
        """The whole (moment, force), actuation included, in section axes."""
        return self._pointwise("stress", s)

    def contact_force(self, s: ArrayLike | None = None) -> Array:
        """Normal load and friction per reference length, in world axes."""
        return self._pointwise("contact_force", s)

    def field(self, name: str, s: ArrayLike | None = None) -> Array:
        """A field, or an internal state. Only a vector has a last axis of components."""
        shape, values = self._whole.field_on(self.name, name).shape, self._pointwise(f"field {name}", s)
        return values if shape else values[..., 0]

    def _field_roughness(self, name: str) -> float:
        """The most of a field's range that lies in a cell's highest polynomial."""
        on = self._layout
        values = self._data.rows_of(f"field {name}", on.cell_node_rows(on.cells))
        highest = highest_coefficient(on.degree + 1)
        extent = max(np.ptp(values, axis=(0, 1, 2)).max(), 1e-6 * abs(values).max(), 1e-300)
        return float(abs(highest @ values).max() / extent)

    def spatial_error(self) -> Array:
        """An estimate, for each frame, of the position error that the mesh causes, over rod length."""
        one = replace(self._whole, rods={self.name: self._layout})
        return mesh_errors(one, self._data, None)[0, :, 0]


def _interpolated(nodal: list[Array], basis: Array) -> list[Array]:
    return list((np.array(nodal) * basis).sum(axis=-1))
