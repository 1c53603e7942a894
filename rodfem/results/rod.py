"""One rod's fields at any arc length, interpolated as the solver does. Needs only NumPy."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rodfem import lie
from rodfem.basis import gauss, highest_coefficient, lagrange, lagrange_slope, lobatto
from rodfem.fem.layout import Layout
from rodfem.lie import Array


def _rows(array: Any, rows: Any) -> Array:
    """array[:, rows], reading no more of a stored array than the span of the rows."""
    low = int(rows.min())
    return np.asarray(array[:, low : int(rows.max()) + 1])[:, rows - low]


class RodResult:
    """Each method takes arc lengths s and returns (frames, *s.shape, ...). With no s, at `self.s`."""

    def __init__(self, whole: Layout, name: str, data: Mapping[str, Any]) -> None:
        layout = whole.rods[name]
        self._whole, self._layout, self._reference, self._data = whole, layout, whole.reference, data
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
        """The cells' nodal dual quaternions, between points measured from each cell's first node."""
        nodes = self._layout.nodes[cells]
        pose, home = _rows(self._data["pose"], nodes), self._reference[nodes]
        arm = home - home[:, :1]
        moved = arm + (pose[..., 4:] - pose[:, :, :1, 4:])
        Q = lie.displacement(lie.split(pose[..., :4]), lie.split(arm), lie.split(moved))
        return Q, moved, home[:, 0] + pose[:, :, 0, 4:]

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
        twists = lie.split(_rows(self._data["twist"], self._layout.nodes[cells]))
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
        return np.einsum("pn,fpnc->fpc", lagrange(points, xi), _rows(self._data[name], rows(cells)))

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

    def _shape_strain(self, xi: Array) -> Array:
        """The strain of the interpolated shape itself, (frames, cells, points, 6), times cell length."""
        count = len(self._layout.nodes)
        cells, at = np.arange(count).repeat(len(xi)), np.tile(xi, count)
        nodal = self._nodal(cells)[0]
        fields = (
            _interpolated(nodal, np.tile(f(self._nodes, xi), (count, 1))) for f in (lagrange, lagrange_slope)
        )
        return lie.join(self._body_rate(next(fields), next(fields), cells, at)).reshape(-1, count, len(xi), 6)

    def _resolution(self) -> tuple[Array, Array]:
        """For each frame: the estimated position error over length, and the most turning in a cell."""
        k, h = self._layout.degree, np.diff(self._layout.edges)
        (points, weights), (fine, fine_weights) = gauss(k), lobatto(k + 3)
        strain = self._shape_strain(np.concatenate([points, fine]))
        unseen = strain[:, :, k:] - lagrange(points, fine) @ strain[:, :, :k]
        # What the Gauss points miss: its mean adds up along the rod, and the rest stays in its cell.
        drift = np.linalg.norm(fine_weights @ unseen[..., :3], axis=-1).sum(axis=1)
        inside = np.linalg.norm(unseen[..., 3:], axis=-1).max(axis=(1, 2)) / (2 * (2 * k + 1) * self.length)
        ends = lagrange(points, [0.0, 1.0]) @ (strain[:, :, :k, :3] / h[:, None, None])
        jumps = np.linalg.norm(ends[:, 1:, 0] - ends[:, :-1, 1], axis=-1) * np.minimum(h[1:], h[:-1]) ** 2
        # The median ignores the true jumps at joints, point loads and changes of section.
        rough = np.median(jumps, axis=1) * (len(h) if k == 1 else 1) ** 0.5 if len(h) > 3 else 0.0
        turning = (np.linalg.norm(strain[:, :, :k, :3], axis=-1) @ weights).max(axis=1)
        rough = rough / (4 * (2 * k + 1) * self.length)
        return drift / 2 + inside + rough + self._winding_error(), turning

    def _winding_error(self) -> Array | float:
        """What the Gauss points miss of a stress-free shape that winds within a cell, over rod length."""
        on, h = self._layout, np.diff(self._layout.edges)
        if not np.ptp(on.shape[..., :4], axis=1).max() > 1e-3:
            return 0.0
        rules, ends = (lobatto(on.shape.shape[1]), gauss(on.degree)), on.shape[:, -1, 4:]
        xi, weights = np.r_[rules[0][0], rules[1][0]], np.r_[rules[0][1], -rules[1][1]]
        cells, at = on.cells.repeat(len(xi)), np.tile(xi, len(h))
        (turn, position), strain = on.stress_free(cells, at), self._stored("strain", cells, at)
        bend, slope = (lie.rotate(turn, part) for part in np.split(strain, 2, axis=-1))
        twist = np.concatenate([bend, slope + np.cross(position - ends[0], bend)], axis=-1)
        missed = np.cumsum(h[:, None] * (weights @ twist.reshape(len(twist), len(h), -1, 6)), axis=1)
        moved = missed[..., 3:] + np.cross(missed[..., :3], ends - ends[0])
        # The stored shape itself is off by about its highest Legendre coefficient.
        highest = highest_coefficient(on.shape.shape[1])
        return (
            np.linalg.norm(moved, axis=-1).max(axis=1) + abs(highest @ on.shape[..., 4:]).max()
        ) / self.length

    def _field_roughness(self, name: str) -> float:
        """The most of a field's range that lies in a cell's highest polynomial."""
        on = self._layout
        values = _rows(self._data[f"field {name}"], on.cell_node_rows(on.cells))
        highest = highest_coefficient(on.degree + 1)
        extent = max(np.ptp(values, axis=(0, 1, 2)).max(), 1e-6 * abs(values).max(), 1e-300)
        return float(abs(highest @ values).max() / extent)

    def spatial_error(self) -> Array:
        """An estimate, for each frame, of the position error that the mesh causes, over rod length."""
        return self._resolution()[0]


def _interpolated(nodal: list[Array], basis: Array) -> list[Array]:
    return list((np.array(nodal) * basis).sum(axis=-1))
