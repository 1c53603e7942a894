"""Which pieces and solids are near enough to be tested. The list holds while each piece stays in its ball."""

from collections.abc import Mapping

import numpy as np

from rodfem.fem.grid import Grid
from rodfem.kernels.proximity import KINDS, PIECE_PIECE, PIECE_SOLID, SOLID_BODY, Scene
from rodfem.lie import Array, Flags, Indices
from rodfem.model.rod import Rod
from rodfem.solvers.skin import Skin

_BESIDE_JOINT = 1.7  # radii


class Balls:
    """Rows of a centre and a radius, in one tree for each class of size."""

    def __init__(self, balls: Array) -> None:
        from scipy.spatial import cKDTree

        self.balls, sizes = balls, np.log2(balls[:, 3] + 1e-300) // 1.5
        classes = (np.flatnonzero(sizes == size) for size in np.unique(sizes))
        self._trees = [(cKDTree(balls[own, :3]), own, balls[own, 3].max()) for own in classes]

    def overlaps(self, other: "Balls") -> Indices:
        """(2, pairs)"""
        found = [np.zeros((2, 0), int)]
        for tree, own, size in self._trees:
            for other_tree, others, other_size in other._trees:
                near = tree.sparse_distance_matrix(other_tree, size + other_size, output_type="ndarray")
                a, b = own[near["i"]], others[near["j"]]
                found.append(np.array([a, b])[:, near["v"] <= self.balls[a, 3] + other.balls[b, 3]])
        return np.hstack(found)


def _rows(kind: int, a: Indices, b: Indices, member: Indices | int) -> Indices:
    return np.stack(np.broadcast_arrays(kind, a, b, member), axis=1)


def _spread(starts: Indices, which: Indices) -> tuple[Indices, Indices]:
    """For runs that begin at `starts`: each entry of the runs named, and its place in `which`."""
    counts = starts[which + 1] - starts[which]
    places = np.arange(len(which)).repeat(counts)
    return starts[which][places] + np.arange(len(places)) - (np.cumsum(counts) - counts)[places], places


class Neighbours:
    """`touched` has the objects of each component by its number, and `mutual` those with no obstacle."""

    def __init__(
        self,
        grid: Grid,
        skin: Skin,
        scene: Scene,
        touched: Mapping[int, Flags],
        mutual: list[int],
        searched: Flags,
    ) -> None:
        self._skin, self._scene, self._touched, self._mutual, self._searched = (
            skin,
            scene,
            touched,
            mutual,
            searched,
        )
        pieces = skin.pieces
        self._objects, self._solid_starts = (
            pieces["object"],
            np.searchsorted(skin.solids["piece"], np.arange(len(pieces) + 1)),
        )
        shapes = [None if isinstance(part, Rod) else part.shape for part in skin.objects]
        self._flat = np.array([shape is not None and not shape.round for shape in shapes])[self._objects]
        # Of two, the one with the lower rank gives the points: a sphere, a rod in a tube, the finer rod.
        firsts = skin.starts[:-1]
        sphere = [shape is not None and shape.kind == "sphere" for shape in shapes]
        spacing = np.log2(np.add.reduceat(pieces["weight"], firsts) / np.diff(skin.starts)).round(3)
        keys = (
            spacing,
            pieces["bore"][firsts, 0] / pieces["guard"][firsts].max(),
            np.logical_not(sphere),
            skin.of_body[firsts],
        )
        keys[1][:] = keys[1].round(3)
        self._rank, self._sphere = (
            np.argsort(np.lexsort(keys))[self._objects],
            np.array(sphere)[self._objects],
        )
        self._excused = np.zeros(len(pieces), bool)
        hosts = {name: i for i, name in enumerate(grid.rods)}
        self._hosts, self._host_count = (
            np.array([hosts[name] for name in skin.hosts])[self._objects],
            len(hosts),
        )
        joined = [(hosts[j.first.rod], hosts[j.second.rod]) for j in grid.model.joints]
        self._joined = np.unique([a * len(hosts) + b for pair in joined for a, b in (pair, pair[::-1])])
        self._grid, self._slack = grid, np.zeros(())
        self.solids, self._listed_shifts = skin.solids, scene.shifts[0].copy()
        self._world: dict[int, tuple[int, np.ndarray, Balls | None]] = {}

    def take_world(self, tables: Mapping[int, np.ndarray]) -> None:
        """The solids of each obstacle."""
        first = len(self._skin.solids)
        for number, table in tables.items():
            many = table["kind"][0] == KINDS.index("triangle")
            self._world[number] = (
                first,
                table,
                Balls(np.c_[table["center"], table["reach"]]) if many else None,
            )
            first += len(table)
        self.solids = np.concatenate([self._skin.solids, *tables.values()])

    def _are_joined(self, a: Indices, b: Indices) -> Flags:
        first, second, of_body = self._hosts[a], self._hosts[b], self._skin.of_body
        return np.isin(first * self._host_count + second, self._joined) | (
            (first == second) & (of_body[a] | of_body[b])
        )

    def excuse(self) -> None:
        """Note the pieces that overlap because they are joined. The scene has all in their initial pose."""
        skin, pieces, scene = self._skin, self._skin.pieces, self._scene
        numbers = {part.name: i for i, part in enumerate(skin.objects) if isinstance(part, Rod)}
        for at in (at for joint in self._grid.model.joints for at in joint.places() if at.rod in numbers):
            own = slice(*skin.starts[numbers[at.rod] :][:2])
            beyond = (pieces["s"][own] - at.s) * [1, -1]
            self._excused[own] |= beyond.max(axis=1) < _BESIDE_JOINT * pieces["guard"][own]
        self.enclose()
        a, b = self._near_each_other(np.ones(len(pieces), bool))
        joined = self._are_joined(a, b) & (self._objects[a] != self._objects[b])
        a, b, (centers, radii) = a[joined], b[joined], scene.bounds()
        bodies = skin.of_body[a] & (
            np.linalg.norm(centers[0, a] - centers[0, b], axis=1) < 1.1 * (radii[0, a] + radii[0, b])
        )
        self._excused[np.r_[a[bodies], b[bodies]]] = True
        a, b = a[~skin.of_body[a]], b[~skin.of_body[a]]
        scene.pair(
            self.solids,
            _rows(PIECE_PIECE, a, b, 0)
            if not len(a)
            else np.where(
                skin.of_body[b, None],
                _rows(PIECE_SOLID, a, self._solid_starts[b], 0),
                _rows(PIECE_PIECE, a, b, 0),
            ),
        )
        close = scene.gaps() < np.where(skin.of_body[b], 1.0, 0.2)
        self._excused[np.r_[a[close], b[close]]] = True

    def enclose(self) -> None:
        """Give each piece that is followed a new ball."""
        scene = self._scene
        (centers, radii), guards = scene.bounds(), self._skin.pieces["guard"][scene.followed]
        motion = np.linalg.norm(centers[1] - centers[0], axis=1)
        scene.balls[scene.followed] = np.c_[centers[1], 1.3 * radii.max(axis=0) + 1.5 * guards + 1.5 * motion]

    def _near_each_other(self, wanted: Flags) -> Indices:
        """Pieces of rods and hulls of bodies, each pair once."""
        skin = self._skin
        every = skin.outer(self._scene.followed)
        mine = every[wanted[every] | skin.hull[every]]
        i, j = Balls(self._scene.balls[mine]).overlaps(Balls(self._scene.balls[every]))
        a, b, s = mine[i], every[j], skin.pieces["s"][:, 0]
        return np.array([a, b])[
            :, np.where(self._rank[a] == self._rank[b], s[a] < s[b], self._rank[a] < self._rank[b])
        ]

    def _of_body(self, hulls: Indices) -> tuple[Indices, Indices]:
        """The pieces that each of some pieces stands for, and their places among those."""
        skin = self._skin
        pieces, places = _spread(skin.starts, self._objects[hulls[skin.hull[hulls]]])
        plain, edges = np.flatnonzero(~skin.hull[hulls]), ~skin.hull[pieces]
        return np.r_[hulls[plain], pieces[edges]], np.r_[
            plain, np.flatnonzero(skin.hull[hulls])[places[edges]]
        ]

    def _among_themselves(self) -> list[Indices]:
        skin, (a, b) = self._skin, self._near_each_other(self._searched)
        kept = ~(self._excused[a] & self._excused[b])
        kept[~kept] = ~self._are_joined(a[~kept], b[~kept])
        a, b, found = a[kept], b[kept], []
        both_ways = skin.of_body[a] & ~self._sphere[a]
        a, b = np.r_[a, b[both_ways]], np.r_[b, a[both_ways]]
        for number in self._mutual:
            wanted = self._touched[number][self._objects[np.array([a, b])]].all(axis=0) & self._searched[a]
            rods, bodies = wanted & ~skin.of_body[b], wanted & skin.of_body[b]
            pieces, places = self._of_body(a[bodies])
            solids, which = _spread(self._solid_starts, b[bodies][places])
            needed = skin.main[solids] | ~self._flat[pieces[which]]
            found += [
                _rows(PIECE_PIECE, a[rods], b[rods], number),
                _rows(PIECE_SOLID, pieces[which], solids, number)[needed],
            ]
        return found

    def _with_obstacle(self, number: int) -> list[Indices]:
        (first, table, tree), skin, shifts = self._world[number], self._skin, self._scene.shifts[:, number]
        own = skin.outer(self._scene.followed)
        own = own[self._touched[number][self._objects[own]] & self._searched[own]]
        balls = self._scene.balls[own] + [*-shifts[1], self._slack[number]]
        if tree:
            i, j = Balls(balls).overlaps(tree)
        else:
            away, axis = balls[:, None, :3] - table["center"], table["axes"][:, 0]
            along = np.vecdot(away, axis).clip(-table["half"][:, 0], table["half"][:, 0])
            across = np.where(
                table["kind"] == KINDS.index("pipe"), np.inf, np.linalg.norm(table["half"][:, 1:], axis=1)
            )
            i, j = np.nonzero(
                np.linalg.norm(away - along[..., None] * axis, axis=-1)
                < balls[:, 3:] + across + table["radius"]
            )
        a, (pieces, places) = own[i], self._of_body(own[i])
        # A flat face can also meet what sticks out of the obstacle. That covers the obstacle's bare edges.
        bare = (table["kind"] == KINDS.index("round")) & (table["radius"] == 0)
        return [
            _rows(PIECE_SOLID, pieces, first + j[places], number)[~(self._flat[pieces] & bare[j[places]])],
            _rows(SOLID_BODY, first + j, self._solid_starts[a], number)[self._flat[a]],
        ]

    def obstacles_left(self) -> bool:
        """Whether one has moved too far for the list."""
        shifts = self._scene.shifts
        return bool(shifts.any() or self._listed_shifts.any()) and bool(
            (np.linalg.norm(shifts - self._listed_shifts, axis=-1) > self._slack).any()
        )

    def renew(self) -> None:
        """From the present balls."""
        shifts = self._scene.shifts
        self._listed_shifts, self._slack = shifts[1].copy(), 4 * np.linalg.norm(shifts[1] - shifts[0], axis=1)
        found = [rows for number in self._world for rows in self._with_obstacle(number)]
        pairs = np.concatenate(
            [np.zeros((0, 4), int), *found, *(self._among_themselves() if self._mutual else ())]
        )
        self._scene.pair(self.solids, pairs[np.lexsort(pairs.T[[2, 3, 1, 0]])])
