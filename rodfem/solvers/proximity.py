"""Where rods come near obstacles and each other, found from samples of their centre lines."""

from dataclasses import dataclass

import numpy as np

from rodfem import lie
from rodfem.basis import lagrange, lobatto
from rodfem.errors import InputError
from rodfem.fem.grid import Grid
from rodfem.lie import Array, Indices
from rodfem.model.rod import Rod
from rodfem.model.solids import SPACING

_MOST_SAMPLES = 5_000_000
_CROSSING = 0.2  # curvature of half the squared distance along the rod; 1 for a square crossing


class Samples:
    """Evenly spaced material points of some rods, in one run of indices."""

    def __init__(self, grid: Grid, rods: list[Rod]) -> None:
        self.grid, self.rods = grid, rods
        radii = [np.mean(rod.radius_at(np.linspace(0, rod.length, 9))) for rod in rods]
        counts = [max(3, int(np.ceil(rod.length / (SPACING * r))) + 1) for rod, r in zip(rods, radii)]
        if sum(counts) > _MOST_SAMPLES:
            raise InputError(
                f"contact along these rods needs {sum(counts):,} points, and the limit is {_MOST_SAMPLES:,}; "
                "apply it to fewer rods"
            )
        arcs = [np.linspace(0, rod.length, count) for rod, count in zip(rods, counts)]
        self.s, self.rod = np.concatenate(arcs), np.arange(len(rods)).repeat(counts)
        self.spacing = np.repeat([s[1] for s in arcs], counts)
        self.radius = np.concatenate([rod.radius_at(s) for rod, s in zip(rods, arcs)])
        self.inner = np.concatenate([(s > 0) & (s < s[-1]) for s in arcs])
        self._parts = []
        for degree in {rod.degree for rod in rods}:
            chosen = [(rod, s) for rod, s in zip(rods, arcs) if rod.degree == degree]
            cells, xi = zip(*(grid.rods[rod.name].locate(s) for rod, s in chosen))
            self._parts.append(
                (
                    np.flatnonzero(np.array([rod.degree == degree for rod in rods])[self.rod]),
                    np.concatenate(
                        [grid.rods[rod.name].nodes[part] for (rod, _), part in zip(chosen, cells)]
                    ),
                    lagrange(lobatto(degree + 1)[0], np.concatenate(xi)),
                    np.concatenate([rod.shape.poses(s)[0] for rod, s in chosen]),
                )
            )

    def positions(self, pose: Array) -> Array:
        """(samples, 3), given the displacements of all nodes."""
        home, result = self.grid.reference, np.empty((len(self.s), 3))
        reference, current = home - home[0], home - home[0] + pose[:, 4:7] - pose[0, 4:7]
        nodal = np.array(lie.displacement(pose.T[:4], reference.T, current.T))
        for where, nodes, basis, stress_free in self._parts:
            Q = np.einsum("cpn,pn->cp", nodal[:, nodes], basis)
            result[where] = np.transpose(lie.move(list(Q), (stress_free - home[0]).T)) + (
                home[0] + pose[0, 4:7]
            )
        return result

    def vertex(
        self, samples: Indices, before: Array, here: Array, after: Array
    ) -> tuple[Array, Array, Array]:
        """From squared distances at three samples: the offset of their least, it, and their curvature."""
        bend = np.where(self.inner[samples], before - 2 * here + after, 0.0)
        offset = np.clip((before - after) / (2 * np.where(bend > 0, bend, np.inf)), -1.0, 1.0)
        least = here + offset * (after - before) / 2 + offset**2 * bend / 2
        return offset, least, bend / (2 * self.spacing[samples] ** 2)

    def neighbours(self, samples: Indices) -> tuple[Indices, Indices]:
        """The samples before and after on the same rod, or the sample itself at an end."""
        before, after = np.maximum(samples - 1, 0), np.minimum(samples + 1, len(self.s) - 1)
        return tuple(np.where(self.rod[i] == self.rod[samples], i, samples) for i in (before, after))  # type: ignore[return-value]


@dataclass(frozen=True)
class Approach:
    """Points of rods near something. Those that `slide` are crossings, moved to the closest approach."""

    samples: Indices
    s: Array
    slides: Array


def approach(samples: Samples, near: Indices, before: Array, here: Array, after: Array) -> Approach:
    """Given the squared distances of the samples `near` and of their neighbours."""
    offset, _, bend = samples.vertex(near, before, here, after)
    slides = (here <= before) & (here < after) & (bend > _CROSSING)
    return Approach(near, samples.s[near] + slides * offset * samples.spacing[near], slides.astype(float))


def line_approach(squares: Array, spacing: float, near: Indices) -> tuple[Array, Array]:
    """The same for points along one line: how far each is moved, and whether it slides."""
    before, here, after = (squares[np.clip(near + i, 0, len(squares) - 1)] for i in (-1, 0, 1))
    bend = np.where((near > 0) & (near < len(squares) - 1), before - 2 * here + after, 0.0)
    slides = (here <= before) & (here < after) & (bend > 2 * _CROSSING * spacing**2)
    return slides * spacing * (before - after) / np.where(slides, 2 * bend, 1.0), slides.astype(float)


def _squares(points: Array, first: Indices, second: Indices) -> Array:
    away = points[first] - points[second]
    return np.einsum("pi,pi->p", away, away)


class Pairs:
    """Pairs of samples that may touch: not neighbours along a rod, nor across a joint."""

    def __init__(self, samples: Samples, initial: Array) -> None:
        self.samples = samples
        numbers = {rod.name: i for i, rod in enumerate(samples.rods)}
        self._joints = [
            (numbers[a.rod], a.s, numbers[b.rod], b.s)
            for joint in samples.grid.model.joints
            for a, b in ((joint.first, joint.second), (joint.second, joint.first))
            if a.rod in numbers and b.rod in numbers
        ]
        self._excused = np.zeros(0, dtype=np.int64)
        if self._joints:
            # Rods that meet at a joint overlap beside it, the further the sharper their angle.
            first, second = self.within(initial, 0.0)
            joined = np.isin(samples.rod[first], [j[0] for j in self._joints]) & (
                samples.rod[first] != samples.rod[second]
            )
            close = (
                _squares(initial, first, second)
                < (1.1 * (samples.radius[first] + samples.radius[second])) ** 2
            )
            self._excused = np.unique(np.r_[first[joined & close], second[joined & close]])

    def within(self, points: Array, margin: float) -> tuple[Indices, Indices]:
        """The pairs whose surfaces may be within `margin`."""
        from scipy.spatial import cKDTree

        samples = self.samples
        reach = 2 * samples.radius.max() + samples.spacing.max() + margin
        first, second = cKDTree(points).query_pairs(reach, output_type="ndarray").T
        rods, s, both = samples.rod, samples.s, samples.radius[first] + samples.radius[second]
        apart = (rods[first] != rods[second]) | (s[second] - s[first] > 1.7 * both)
        first, second, both = first[apart], second[apart], both[apart]
        apart = ~(np.isin(first, self._excused) & np.isin(second, self._excused))
        for rod, at, other, other_at in self._joints:
            along = abs(s[first] - at) + abs(s[second] - other_at)
            apart &= (rods[first] != rod) | (rods[second] != other) | (along > 1.7 * both)
        return first[apart], second[apart]

    def _nearest_on_strand(self, points: Array, first: Indices, second: Indices) -> tuple[Array, Array]:
        """Near the samples `second`: the offset of the point closest to `first`, and its squared distance."""
        before, after = self.samples.neighbours(second)
        return self.samples.vertex(second, *(_squares(points, first, j) for j in (before, second, after)))[:2]

    def approaches(
        self, points: Array, first: Indices, second: Indices, margin: float
    ) -> tuple[Approach, Approach, Array]:
        """For each sample, the closest point of each strand that is within `margin` radii; and the gaps."""
        samples = self.samples
        before, after = samples.neighbours(second)
        here, both = _squares(points, first, second), samples.radius[first] + samples.radius[second]
        least = (here <= _squares(points, first, before)) & (
            (here < _squares(points, first, after)) | (after == second)
        )
        keep = least & (here < (both * (1 + margin / 2)) ** 2 + samples.spacing[second] ** 2 / 4)
        order = np.lexsort((second[keep], first[keep]))
        first, second, both = first[keep][order], second[keep][order], both[keep][order]
        before, after = samples.neighbours(first)
        offsets, squares = zip(*(self._nearest_on_strand(points, i, second) for i in (before, first, after)))
        own = approach(samples, first, *squares)
        moved = (own.s - samples.s[first]) / samples.spacing[first]
        offset = offsets[1] + moved * (offsets[2] - offsets[0]) / 2
        # Past the end of a rod lies its cap; a point beside the last stretch slides along it.
        inward = sum(samples.neighbours(second)) - second
        chord = points[inward] - points[second]
        beside = np.einsum("pi,pi->p", points[first] - points[second], chord) > 0
        other = Approach(
            second,
            samples.s[second] + offset * samples.spacing[second],
            1.0 * (samples.inner[second] | beside),
        )
        return own, other, np.sqrt(np.maximum(squares[1], 0.0)) / both - 1
