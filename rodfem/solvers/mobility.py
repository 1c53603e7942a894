"""The mobility of rods and spheres in Stokes flow: a small sphere at each node, and a local remainder.

A line of spheres of radius e^{3/2} r/4 has the mobility of a slender body of radius r. Where nodes lie
further apart than that, their spheres are made larger, and the remainder restores the integral over the
cells nearby. The spheres also carry the torque about the tangent, whose remainder restores that of a
spinning cylinder. A flat section has the radius that fits its motion broadside, and a local term for the
other ways. All parts are symmetric and positive, on any mesh.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from rodfem import lie
from rodfem.basis import gauss, lobatto
from rodfem.fem.grid import Grid
from rodfem.fem.points import Points
from rodfem.kernels.pairs import motions
from rodfem.kernels.spheres import Spheres
from rodfem.lie import Array, Indices
from rodfem.model.rod import Rod
from rodfem.model.stokes import Stokes
from rodfem.parallel import Comm, summed

_EQUIVALENT = np.exp(1.5) / 4
_SPREAD = 0.5  # of a node's share of the length: the least at which the remainder stays positive
_NEAR, _PANELS = 8, 16  # cells on each side of a node, and the panels of the integral over them
_BLOCK = 128  # nodes in a dense block, whose inverse then stays in the processor's cache
_FLOOR = 3e-3  # of the local mobility, added to a block, as two nodes may coincide


def _flatness(sizes: Array) -> Array:
    return (sizes[..., 0] - sizes[..., 1]) / sizes.sum(axis=-1)


def _radius(sizes: Array) -> Array:
    """Of the spheres in a line that stands for an ellipse with these half axes."""
    return _EQUIVALENT * sizes.mean(axis=-1) * np.exp(abs(_flatness(sizes)) / 2)


def _turned(p: Points, diagonal: Array) -> Array:
    """(points, 3, 3): a tensor that is diagonal in the section's axes, in those of the world."""
    return (p["frame"] * diagonal[..., None, :] @ p["frame"].mT).reshape(-1, 3, 3)


def _joined(grid: Grid, rods: list[Rod]) -> dict[Rod, dict[Rod, list[tuple[float, float, float]]]]:
    """For each rod, those that its joints lead to, as far as a fork or the end of the near cells. Each way
    has the arc length at which it leaves, that at which it arrives, and the length between.
    """
    named, meets = {rod.name: rod for rod in rods}, {rod: list[Any]() for rod in rods}
    for joint in grid.model.joints:
        for here, there in (joint.places(), joint.places()[::-1]):
            if here.rod in named and there.rod in named:
                meets[named[here.rod]].append((joint, here.s, named[there.rod], there.s))
    found = {rod: dict[Rod, list[tuple[float, float, float]]]() for rod in rods}
    for rod in rods:
        for joint, leaves, other, arrives in meets[rod]:
            between, cells = 0.0, 0
            while True:
                found[rod].setdefault(other, []).append((leaves, arrives, between))
                onward = [way for way in meets[other] if way[0] is not joint]
                cells += len(grid.rods[other.name].nodes)
                if len(onward) != 1 or cells >= _NEAR or rod in (other, onward[0][2]):
                    break
                between += abs(onward[0][1] - arrives)
                joint, _, other, arrives = onward[0]
    return found


def _nearby(
    grid: Grid, rod: Rod, joined: dict[Rod, list[tuple[float, float, float]]]
) -> Iterator[tuple[Rod, Array, Array, Indices]]:
    """Rods that lie along a rod's nodes. For each node: the nearest arc length on one, how far off that is,
    and the first of the cells around it and the one past the last."""

    def around(other: Rod, s: Array) -> Indices:
        # A ring is near itself both ways round, and no cell may count twice.
        count = len(grid.rods[other.name].nodes)
        reach = min(_NEAR, (count - 1) // 2) if other is rod and rod in joined else _NEAR
        return np.clip(grid.rods[other.name].locate(s)[0][:, None] + [-reach, reach + 1], 0, count)

    s = grid.rods[rod.name].node_arc_lengths.ravel()
    yield rod, s, 0 * s, (own := around(rod, s))
    for other, ways in joined.items():
        leaves, arrives, between = np.transpose(ways)
        off = abs(s[:, None] - leaves) + between
        there = arrives[off.argmin(axis=1)]
        cells = around(other, there)
        if other is rod:
            cells = np.where(
                (there < s)[:, None], np.minimum(cells, own[:, :1]), np.maximum(cells, own[:, 1:])
            )
        yield other, there, off.min(axis=1), cells


class Mobility:
    """Collective. Spheres at the `rows` of a frame, or at arms from those, in some `sets` of poses at once.

    Loads and motions are (sets, spheres, 6), whole on every rank, for a fluid of viscosity one.
    """

    def __init__(self, grid: Grid, fluid: Stokes, sets: int, comm: Comm) -> None:
        model, self._wall, self._comm = grid.model, fluid.wall, comm
        rods, bodies = list(model.rods_of(fluid)), fluid.bodies_in(model)
        nodes = [grid.rods[rod.name].nodes.ravel() for rod in rods]
        every = np.concatenate([np.zeros(0, int), *nodes])
        rows, first, which = np.unique(every, return_index=True, return_inverse=True)
        order = first.argsort()  # along each rod in turn, so that a block is a run of spheres
        rows, which = rows[order], order.argsort()[which]
        self.rows = np.r_[rows, [grid.node_at(body.at.rod, body.at.s) for body in bodies]].astype(int)
        self.spheres = spheres = Spheres(self.rows, grid.reference[self.rows], sets, fluid.wall)
        ends = np.cumsum([0, *map(len, nodes)])
        self._take_rods(grid, dict(zip(rods, np.split(which, ends[1:]))))
        for i, body in enumerate(bodies, len(rows)):
            (position, turn), radius = model.rod(body.at.rod).shape.poses(body.at.s), body.shape.radius
            spheres.arms[i] = position + lie.rotate(turn, body.center) - grid.reference[self.rows[i]]
            spheres.radii[i] = radius
            spheres.drag[i] = np.multiply.outer([8 * np.pi * radius**3, 6 * np.pi * radius], np.eye(3))
        cuts = np.union1d(np.searchsorted(first[order], ends), np.arange(len(rows), len(self.rows) + 1))
        self._invert_blocks(grid, cuts)
        self._share = range(*(len(self.rows) * (comm.rank + i) // comm.size for i in (0, 1)))
        #: What makes a load's six numbers alike in their units.
        self.scale = np.repeat(np.c_[1 / spheres.radii, np.ones(len(self.rows))], 3, axis=1)

    def _take_rods(self, grid: Grid, own: dict[Rod, Indices]) -> None:
        """Their nodes' radii, local drag and remainders. Each rank takes some of the rods."""
        spheres, comm, rods = self.spheres, self._comm, list(own)
        points, weights, shares = [], {}, np.zeros(len(self.rows))
        for rod in rods:
            on = grid.rods[rod.name]
            weights[rod] = np.outer(np.diff(on.edges), lobatto(on.degree + 1)[1]).ravel()
            np.add.at(shares, own[rod], weights[rod])
        for rod in rods[comm.rank :: comm.size]:
            on, w = grid.rods[rod.name], weights[rod]
            points.append(p := Points(on, on.cells, lobatto(on.degree + 1)[0][None], grid))
            rolling = 2 * np.pi * (p["flow_sizes"] ** 2).sum(axis=-1, keepdims=True) * [1, 0, 0]
            local = [_turned(p, x) for x in (rolling, p["slender_drag"].diagonal(0, -2, -1))]
            np.add.at(spheres.drag, own[rod], w[:, None, None, None] * np.stack(local, axis=1))
            np.add.at(spheres.radii, own[rod], w * _radius(p["flow_sizes"]).ravel() / shares[own[rod]])
        summed(comm, spheres.drag)
        spheres.radii[:] = np.hypot(summed(comm, spheres.radii), _SPREAD * shares)
        rest, spun, joined = np.zeros_like(spheres.rest), np.zeros_like(shares), _joined(grid, rods)
        for p in points:
            mine = own[p.rod]
            part, flat = weights[p.rod] / shares[mine], _flatness(p["flow_sizes"]) / (4 * np.pi)
            easier = _turned(p, np.stack([abs(flat), flat.clip(0.0), (-flat).clip(0.0)], axis=-1))
            np.add.at(rest, mine, (part / shares[mine])[:, None, None] * easier)
            for other, nearest, off, cells in _nearby(grid, p.rod, joined[p.rod]):
                theirs = own[other]
                missed, spin = self._missed(
                    grid, p, mine, other, nearest, off, cells, theirs, weights[other], shares[theirs]
                )
                np.add.at(rest, mine, (part / shares[mine])[:, None, None] * missed)
                np.add.at(spun, mine, part * spin)
        values, axes = np.linalg.eigh(0.5 * (summed(comm, rest) + rest.mT))
        spheres.rest[:] = axes * values.clip(0.0)[:, None] @ axes.mT
        spheres.spin_rest[:] = (1 - summed(comm, spun)).clip(0.0) * (shares > 0)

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
        shares: Array,
    ) -> tuple[Array, Array]:
        """For each of a rod's cells' nodes: the integral over the near cells of another, less its sum over
        their nodes; and the spin that those nodes stir there, when all spin at a rate of one.
        """
        on, radius = grid.rods[other.name], _radius(p["flow_sizes"]).reshape(-1, 1)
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
            [other.shape.poses(s)[0] - here, _radius(other._flow_sizes_at(s))[..., None]], axis=-1
        )
        window = low[:, None] * (on.degree + 1) + np.arange((2 * _NEAR + 1) * (on.degree + 1))
        inside, window = window < high[:, None] * (on.degree + 1), window.clip(0, len(theirs) - 1)
        radii, beads = self.spheres.radii, theirs[window]
        sources = np.concatenate([grid.reference[self.rows[beads]] - here, radii[beads, None]], axis=-1)

        def felt(size: Array, sources: Array, loads: Array) -> Array:
            return motions(np.concatenate([0 * here, size.reshape(-1, 1, 1)], axis=-1), sources, loads, False)

        def tensor(size: Array, sources: Array, lengths: Array) -> Array:
            return np.hstack([felt(size, sources, lengths[..., None] * e)[..., 3:] for e in np.eye(6)[3:]])

        lumped, tangent = inside * weights[window], p["frame"][..., 0].reshape(-1, 3)
        torques = (lumped / shares[window])[..., None] * lie.applied(
            self.spheres.drag[beads, 0], tangent[:, None]
        )
        spin = felt(radii[own], sources, np.concatenate([torques, 0 * torques], axis=-1))[:, 0, :3]
        missed = tensor(radius, line, lengths * scale * np.cosh(u)) - tensor(radii[own], sources, lumped)
        return missed, (spin * tangent).sum(axis=1)

    def _invert_blocks(self, grid: Grid, cuts: Indices) -> None:
        """Each rod's own dense mobility, in the model's initial pose. Turned with the nodes, its inverse
        stays good as the rod bends, so it is never renewed and a resumed run has the same.
        """
        spheres, comm = self.spheres, self._comm
        pieces = [np.linspace(a, b, 1 - (a - b) // _BLOCK)[1:] for a, b in pairwise(cuts)]
        cuts = np.concatenate([[0], *pieces]).round().astype(int)
        inverses = spheres.make_blocks(cuts)
        spheres.place_at(grid.initial[0])
        for (a, b), inverse in list(zip(pairwise(cuts), inverses))[comm.rank :: comm.size]:
            n, placed, weak = b - a, spheres.placed[0, a:b], spheres.weakness[0, a:b]
            turns = spheres.rotations[0, a:b]
            loads = np.concatenate([0 * turns, weak[:, None, None] * turns.mT], axis=-1).reshape(-1, 1, 6)
            targets, sources = np.broadcast_to(placed, (3 * n, n, 4)), placed.repeat(3, axis=0)[:, None]
            columns = motions(targets, sources, loads, self._wall is not None)[..., 3:]
            matrix = (
                (columns.swapaxes(0, 1) @ (weak[:, None, None] * turns)).swapaxes(1, 2).reshape(n, 3, n, 3)
            )
            local = spheres.rest[a:b] + _FLOOR * np.linalg.inv(spheres.drag[a:b, 1])
            matrix[range(n), :, range(n)] += weak[:, None, None] ** 2 * local
            inverse[:] = np.linalg.inv(matrix.reshape(3 * n, -1)).ravel()
        summed(comm, spheres.inverses)

    def motions(self, loads: Array) -> Array:
        """Without the remainder of a rod's spin. Each rank sums the flow at its share of the spheres."""
        return summed(self._comm, self.spheres.moved_by(loads, self._share))

    def slip(self, loads: Array, motions: Array) -> Array:
        """About the loads to take away so that the fluid has these motions. It is zero only if it has."""
        return self.spheres.precondition(self.motions(loads) - motions, loads)

    def flow_at(self, points: Array, loads: Array) -> Array:
        """The velocity at points (n, 3) of the fluid, in the first set."""
        targets, spheres = np.c_[points - [0, 0, self._wall or 0.0], np.zeros(len(points))], self.spheres
        loads = spheres.weakness[:1, :, None] * loads[:1]
        return motions(targets[None], spheres.placed[:1], loads, self._wall is not None)[0, :, 3:]
