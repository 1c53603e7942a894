"""The mobility of rods and spheres in Stokes flow: a small sphere at each node, and a local remainder.

A line of spheres of radius e^{3/2} r/4 has the mobility of a slender body of radius r. Where nodes lie
further apart than that, their spheres are made larger, and the remainder restores the integral over the
cells nearby. Both parts are symmetric and positive, on any mesh.
"""

from collections.abc import Iterator

import numpy as np

from rodfem import lie
from rodfem.basis import gauss, lobatto
from rodfem.fem.grid import Grid
from rodfem.fem.points import Points
from rodfem.kernels.pairs import flows
from rodfem.lie import Array, Indices
from rodfem.model.rod import Rod
from rodfem.model.stokes import Stokes

_EQUIVALENT = np.exp(1.5) / 4
_SPREAD = 0.5  # of a node's share of the length: the least at which the remainder stays positive
_NEAR, _PANELS = 8, 16  # cells on each side of a node, and the panels of the integral over them


def _nearby(grid: Grid, rod: Rod, others: list[Rod]) -> Iterator[tuple[Rod, Array, Array, Indices]]:
    """Rods that lie along a rod's nodes. For each node: the nearest arc length on one, how far off that is,
    and
    the first of the cells around it and the one past the last."""
    on, joined = grid.rods[rod.name], dict[Rod, list[tuple[float, float]]]()
    for joint in grid.model.joints:
        for here, there in (joint.places(), joint.places()[::-1]):
            if here.rod == rod.name and (other := grid.model.rod(there.rod)) in others:
                joined.setdefault(other, []).append((here.s, there.s))

    def around(other: Rod, s: Array) -> Indices:
        # A ring is near itself both ways round, and no cell may count twice.
        count = len(grid.rods[other.name].nodes)
        reach = min(_NEAR, (count - 1) // 2) if other is rod and rod in joined else _NEAR
        return np.clip(grid.rods[other.name].locate(s)[0][:, None] + [-reach, reach + 1], 0, count)

    s = on.node_arc_lengths.ravel()
    yield rod, s, 0 * s, (own := around(rod, s))
    for other, places in joined.items():
        here, there = np.array(places)[abs(s[:, None] - np.array(places)[:, 0]).argmin(axis=1)].T
        cells = around(other, there)
        if other is rod:
            cells = np.where(
                (there < s)[:, None], np.minimum(cells, own[:, :1]), np.maximum(cells, own[:, 1:])
            )
        yield other, there, abs(s - here), cells


class Mobility:
    """Spheres at the `rows` of a frame, or at `arms` from those. Tensors are in the stress-free axes of the
    world.

    `drag` is the local resistance that the kernels hold, over the viscosity.
    """

    def __init__(self, grid: Grid, fluid: Stokes) -> None:
        model, self._wall = grid.model, fluid.wall
        rods, bodies = list(model.rods_of(fluid)), fluid.bodies_in(model)
        points = [
            Points(on, on.cells, lobatto(on.degree + 1)[0][None], grid)
            for on in (grid.rods[r.name] for r in rods)
        ]
        nodes = np.concatenate([np.zeros(0, int), *(p.nodes.ravel() for p in points)])
        rows, which = np.unique(nodes, return_inverse=True)
        self.rows = np.r_[rows, [grid.node_at(body.at.rod, body.at.s) for body in bodies]].astype(int)
        self.arms, self.drag, self._rest = np.zeros((len(self.rows), 3)), *np.zeros((2, len(self.rows), 3, 3))
        self._radii, shares = np.zeros((2, len(self.rows)))
        own = dict(zip(rods, np.split(which, np.cumsum([p.nodes.size for p in points]))))
        weights = {p.rod: (p.cell_length * lobatto(p.on.degree + 1)[1]).ravel() for p in points}
        for p in points:
            np.add.at(shares, own[p.rod], weights[p.rod])
            np.add.at(self._radii, own[p.rod], weights[p.rod] * _EQUIVALENT * p["radius"].ravel())
            local = (p["frame"] @ p["slender_drag"] @ p["frame"].mT).reshape(-1, 3, 3)
            np.add.at(self.drag, own[p.rod], weights[p.rod][:, None, None] * local)
        self._radii[: len(rows)] = np.hypot(
            self._radii[: len(rows)] / shares[: len(rows)], _SPREAD * shares[: len(rows)]
        )
        for p in points:
            for other, nearest, off, cells in _nearby(grid, p.rod, rods):
                missed = self._missed(
                    grid, p, own[p.rod], other, nearest, off, cells, own[other], weights[other]
                )
                np.add.at(
                    self._rest, own[p.rod], (weights[p.rod] / shares[own[p.rod]] ** 2)[:, None, None] * missed
                )
        values, axes = np.linalg.eigh(0.5 * (self._rest + self._rest.mT))
        self._rest = axes * values.clip(0.0)[:, None] @ axes.mT
        for i, body in enumerate(bodies, len(rows)):
            position, turn = model.rod(body.at.rod).shape.poses(body.at.s)
            self.arms[i] = position + lie.rotate(turn, body.center) - grid.reference[self.rows[i]]
            self._radii[i], self.drag[i] = body.shape.radius, 6 * np.pi * body.shape.radius * np.eye(3)

    def _missed(
        self,
        grid: Grid,
        p: Points,
        own: Indices,
        other: Rod,
        nearest: Array,
        off: Array,
        cells: Indices,
        theirs: Indices,
        weights: Array,
    ) -> Array:
        """For each of a rod's cells' nodes: the integral over the near cells of another, less its sum over
        their nodes.
        """
        on, radius = grid.rods[other.name], _EQUIVALENT * p["radius"].reshape(-1, 1)
        low, high = cells.T
        scale = np.hypot(radius, off[:, None])
        ends = np.arcsinh((on.edges[cells] - nearest[:, None]) / scale)
        xi, w = (
            (np.arange(_PANELS)[:, None] * (i == 0) + x).ravel() / _PANELS for i, x in enumerate(gauss(4))
        )
        u, lengths = (
            (ends[:, :, None] * xi).reshape(len(ends), -1),
            ((ends * [-1, 1])[:, :, None] * w).reshape(len(ends), -1),
        )
        s = (nearest[:, None] + scale * np.sinh(u)).clip(0.0, other.length)
        here = grid.reference[p.nodes.ravel()][:, None]
        line = np.concatenate(
            [other.shape.poses(s)[0] - here, _EQUIVALENT * other.radius_at(s)[..., None]], axis=-1
        )
        window = low[:, None] * (on.degree + 1) + np.arange((2 * _NEAR + 1) * (on.degree + 1))
        inside, window = window < high[:, None] * (on.degree + 1), window.clip(0, len(theirs) - 1)
        beads = np.concatenate(
            [grid.reference[self.rows[theirs[window]]] - here, self._radii[theirs[window], None]], axis=-1
        )

        def summed(size: Array, sources: Array, lengths: Array) -> Array:
            target = np.concatenate([0 * here, size.reshape(-1, 1, 1)], axis=-1)
            return np.concatenate(
                [flows(target, sources, lengths[..., None] * e, False) for e in np.eye(3)], axis=1
            )

        return summed(radius, line, lengths * scale * np.cosh(u)) - summed(
            self._radii[own], beads, inside * weights[window]
        )

    def place(self, positions: Array, rotations: Array) -> None:
        """Take sets of positions (sets, spheres, 3), and the nodes' rotations since they were stress-free."""
        self._spheres = np.concatenate(
            [positions, np.broadcast_to(self._radii[:, None], (*positions.shape[:2], 1))], axis=-1
        )
        self._turned_rest, self._weakened = (
            lie.turned(rotations, self._rest),
            np.ones((*positions.shape[:2], 1)),
        )
        if self._wall is not None:
            # The image holds only for a sphere that clears the wall. One that does not is lifted, and fades
            # instead.
            height = positions[..., 2] - self._wall
            self._spheres[..., 2], self._weakened[..., 0] = (
                np.maximum(height, self._radii),
                (height / self._radii).clip(0.1, 1.0),
            )

    def velocities(self, forces: Array, some: slice = slice(None)) -> Array:
        """Of some of the spheres, for forces (sets, spheres, 3) on a fluid of viscosity one."""
        forces = self._weakened * forces
        found = flows(self._spheres[:, some], self._spheres, forces, self._wall is not None)
        found += lie.applied(self._turned_rest[:, some], forces[:, some])
        return self._weakened[:, some] * found / (8 * np.pi)

    def flow_at(self, points: Array, forces: Array) -> Array:
        """The same at points (n, 3) of the fluid."""
        targets = np.c_[points - [0, 0, self._wall or 0.0], np.zeros(len(points))]
        targets = np.broadcast_to(targets, (len(forces), *targets.shape))
        return flows(targets, self._spheres, self._weakened * forces, self._wall is not None) / (8 * np.pi)
