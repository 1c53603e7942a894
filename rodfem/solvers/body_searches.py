"""Where rigid bodies touch obstacles, rods and each other: points of one against the nearest features of
another.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import permutations
from typing import Any, cast

import numpy as np

from rodfem import lie
from rodfem.basis import locate
from rodfem.errors import InputError
from rodfem.fem.grid import Grid
from rodfem.fem.points import Points
from rodfem.fem.sites import Site
from rodfem.forms.contact import BOTH, FEATURE_IN_WORLD, POINT_IN_WORLD
from rodfem.lie import Array, Flags, Indices
from rodfem.model.bodies import RigidBody
from rodfem.model.component import Component
from rodfem.model.features import Feature
from rodfem.model.ground import OVERLAP
from rodfem.model.obstacles import Obstacle
from rodfem.solvers.proximity import Samples, approach, line_approach
from rodfem.solvers.searches import MARGIN, ObstacleSearch, Search, limit_motion, skin_report

Pose = tuple[Array, Array]  # a centre, and axes as rows


class Markers:
    """Each body's centre and the ends of its axes; and then the samples of any rods."""

    def __init__(self, grid: Grid, bodies: list[RigidBody], samples: Samples | None) -> None:
        self.bodies, self.samples = bodies, samples
        self._rows = [grid.node_at(body.at.rod, body.at.s) for body in bodies]
        self._home, self._reach = (
            grid.reference[self._rows, None],
            np.array([body.shape.reach for body in bodies]),
        )
        arms = []
        for body in bodies:
            position, turn = grid.model.rod(body.at.rod).shape.poses(body.at.s)
            arms.append(position + lie.rotate(turn, body.center + body.shape.reach * np.eye(4, 3, -1)))
        self._arms = np.array(arms) - self._home
        self.radius = np.r_[
            np.repeat([body.shape.thickness for body in bodies], 4), samples.radius if samples else []
        ]

    def positions(self, pose: Array) -> Array:
        own = self._home + pose[self._rows, None, 4:7] + self._arms @ lie.matrices(pose[self._rows, :4]).mT
        return np.vstack([*own, *([self.samples.positions(pose)] if self.samples else [])])

    def poses(self, positions: Array) -> list[Pose]:
        own = positions[: 4 * len(self.bodies)].reshape(-1, 4, 3)
        return list(zip(own[:, 0], (own[:, 1:] - own[:, :1]) / self._reach[:, None, None]))


def _local(points: Array, pose: Pose) -> Array:
    return (points - pose[0]) @ pose[1].T


def _probes(body: RigidBody, pose: Pose) -> Array:
    return pose[0] + body.shape.probes[:, :3] @ pose[1]


class _BodySearch(Search):
    samples: Any

    @staticmethod
    def sampled(grid: Grid, component: Component, of_rods: Samples | None) -> Markers:
        return Markers(grid, list(component.bodies_in(grid.model)), of_rods)

    def _near(
        self,
        nearest: Any,
        before: Array,
        after: Array,
        radius: Any,
        thickness: float,
        what: str | None,
        rims: Any = 0.0,
    ) -> tuple[Indices, Feature]:
        """The points that may touch, given in the other's axes. With `what`, refuse those that are inside
        it.
        """
        was, feature = nearest(before).distance(before) - radius, nearest(after)
        if what and was.min(initial=0.0) < -OVERLAP * thickness:
            raise InputError(f"{what}; move them apart")
        limit_motion(np.linalg.norm(after - before, axis=1), np.maximum(was, 0.0) + 0.7 * thickness)
        return np.flatnonzero(
            np.minimum(feature.distance(after) - radius, was) - rims < MARGIN * thickness
        ), feature

    def _side(self, body: RigidBody, count: int) -> Points:
        grid, (cell, end) = self.system.grid, self.system.grid.find(body.at.rod, body.at.s)
        node = np.full((count, 1), grid.node_at(body.at.rod, body.at.s))
        return Points(
            grid.rods[body.at.rod], np.full(count, cell), np.full((count, 1), float(end)), grid, node
        )

    def _owns(self, body: RigidBody) -> bool:
        return self.system.grid.find(body.at.rod, body.at.s)[0] in self.system.discretization.cells.get(
            body.at.rod, ()
        )

    def _probe_data(self, body: RigidBody, near: Indices, feature: Feature, points: Array) -> dict[str, Any]:
        probes, slides = body.shape.probes[near] + [*body.center, 0.0], np.zeros(len(near))
        if body.shape.round and len(points) > 2:
            spacing = 2 * body.shape.half[0] / (len(points) - 1)
            offset, slides = line_approach(
                feature.sign * np.square(feature.offset(points)).sum(axis=1), spacing, near
            )
            probes[:, 0] += offset
        return {
            "point": probes[:, None, :3],
            "rim": probes[:, 3:],
            "slides": slides[:, None],
            **self._skins[body],
        }

    @cached_property
    def _skins(self) -> dict[RigidBody, dict[str, float]]:
        return {body: body.skin(self.system.model) for body in self.samples.bodies}

    def _touching(
        self,
        label: str,
        how: str,
        ids: Indices,
        sides: tuple[Points, ...],
        feature: Feature,
        near: Indices,
        data: dict[str, Any],
    ) -> Site:
        radius = np.broadcast_to(feature.radius, len(feature.anchor))[near, None]
        data = {
            "anchor": feature.anchor[near, None],
            "projector": feature.projector[near, None],
            "feature_radius": radius,
            "sign": feature.sign,
        } | data
        domain = replace(
            self.domain, label=f"{self.domain.label} {label}", data={(0, name): x for name, x in data.items()}
        )
        terms = tuple(replace(term, options=(*term.options, how)) for term in self.terms)
        return Site(domain, terms, ids, sides, np.ones((len(ids), 1)), moving=True)

    def _name(self, body: RigidBody) -> str:
        return self.system.model.label(self.system.model.number_of(body))

    def check_start(self, points: Array, time: float) -> None:
        list(self._sites(points, points, time, time, checking=True))

    def sites(self, before: Array, after: Array, start: float, end: float) -> Iterator[Site]:
        return self._sites(before, after, start, end, checking=False)

    def _sites(self, before: Array, after: Array, start: float, end: float, checking: bool) -> Iterator[Site]:
        raise NotImplementedError


class BodiesOnObstacle(_BodySearch):
    carried = ObstacleSearch.carried

    @staticmethod
    def sampled(grid: Grid, component: Component, of_rods: Samples | None) -> Markers:
        return _BodySearch.sampled(grid, component, None)

    def _sites(self, before: Array, after: Array, start: float, end: float, checking: bool) -> Iterator[Site]:
        obstacle, now = cast(Obstacle, self.component), self.carried(end)
        then = self.carried(start) if self.settled is None or checking else self.settled
        shift = {"obstacle_shift": np.zeros(3) if self.settled is None else now - then}
        poses = (self.samples.poses(points - by) for points, by in ((before, then), (after, now)))
        for i, (body, first, last) in enumerate(zip(self.samples.bodies, *poses)):
            shape, inside = (
                body.shape,
                f"{self._name(body)} starts inside the {type(obstacle).__name__}" if checking else None,
            )
            points = _probes(body, last)
            near, feature = self._near(
                obstacle.nearest,
                _probes(body, first),
                points,
                shape.radius,
                shape.thickness,
                inside,
                shape.probes[:, 3],
            )
            if len(near) and self._owns(body):
                data = self._probe_data(body, near, feature, points) | shift
                yield self._touching(
                    f"by {i}", FEATURE_IN_WORLD, near, (self._side(body, len(near)),), feature, near, data
                )
            if shape.round:
                continue
            # A flat face can also meet what sticks out of the obstacle.
            ids, points, radius = obstacle.probes(last[0], shape.reach + np.linalg.norm(last[0] - first[0]))
            near, feature = self._near(
                shape.nearest, _local(points, first), _local(points, last), radius, shape.thickness, inside
            )
            if len(near) and self._owns(body):
                data = self._skins[body] | shift | {"point": points[near, None], "radius": radius}
                feature = feature._replace(anchor=feature.anchor + body.center)
                yield self._touching(
                    f"on {i}", POINT_IN_WORLD, ids[near], (self._side(body, len(near)),), feature, near, data
                )


class BodiesAmongRods(_BodySearch):
    @cached_property
    def _excused(self) -> tuple[set[tuple[int, int]], list[Flags]]:
        """What overlaps a body from the start because it is joined to it: other bodies, and samples of
        rods.
        """
        markers, model = self.samples, self.system.model
        positions, bodies = markers.positions(self.system.grid.initial[0]), markers.bodies
        joined = {frozenset(at.rod for at in joint.places()) for joint in model.joints} | {
            frozenset([b.at.rod]) for b in bodies
        }
        poses, pairs, samples = markers.poses(positions), set(), []
        for i, j in permutations(range(len(bodies)), 2):
            apart = np.linalg.norm(poses[i][0] - poses[j][0]) > 1.1 * (
                bodies[i].shape.reach + bodies[j].shape.reach
            )
            if not apart and {bodies[i].at.rod, bodies[j].at.rod} in joined:
                pairs.add((i, j))
        for body, pose in zip(bodies, poses if markers.samples else ()):
            points = _local(positions[4 * len(bodies) :], pose)
            tied = np.array([{body.at.rod, rod.name} in joined for rod in markers.samples.rods])[
                markers.samples.rod
            ]
            samples.append(tied & (body.shape.nearest(points).distance(points) < 2 * markers.samples.radius))
        return pairs, samples

    def _sites(self, before: Array, after: Array, start: float, end: float, checking: bool) -> Iterator[Site]:
        bodies, first, last = self.samples.bodies, self.samples.poses(before), self.samples.poses(after)
        centers = after[: 4 * len(bodies) : 4]
        reach = np.array([body.shape.reach * (1 + MARGIN) for body in bodies]) + np.linalg.norm(
            centers - before[: 4 * len(bodies) : 4], axis=1
        )
        close = np.linalg.norm(centers[:, None] - centers, axis=-1) < reach[:, None] + reach
        for i, j in np.argwhere(close).tolist():
            one, other = bodies[i], bodies[j]
            # A round body is wholly told by its own points.
            if i == j or (i, j) in self._excused[0] or (other.shape.round and (not one.shape.round or j < i)):
                continue
            inside = f"{self._name(one)} starts inside {self._name(other)}" if checking else None
            points, thickness = (
                _local(_probes(one, last[i]), last[j]),
                min(one.shape.thickness, other.shape.thickness),
            )
            near, feature = self._near(
                other.shape.nearest,
                _local(_probes(one, first[i]), first[j]),
                points,
                one.shape.radius,
                thickness,
                inside,
                one.shape.probes[:, 3],
            )
            if len(near) and self._owns(one):
                data, sides = (
                    self._probe_data(one, near, feature, points),
                    (self._side(one, len(near)), self._side(other, len(near))),
                )
                yield self._touching(
                    f"{i} with {j}",
                    BOTH,
                    near,
                    sides,
                    feature._replace(anchor=feature.anchor + other.center),
                    near,
                    data,
                )
        for j in range(len(bodies) if self.samples.samples else 0):
            yield from self._on_rods(
                j,
                _local(before[4 * len(bodies) :], first[j]),
                _local(after[4 * len(bodies) :], last[j]),
                checking,
            )

    def _on_rods(self, j: int, before: Array, after: Array, checking: bool) -> Iterator[Site]:
        body, samples, grid = self.samples.bodies[j], self.samples.samples, self.system.grid
        free = np.flatnonzero(~self._excused[1][j])
        inside, thickness = (
            f"a rod starts inside {self._name(body)}" if checking else None,
            min(body.shape.thickness, 4 * samples.radius.min()),
        )
        near = (
            free[
                self._near(
                    body.shape.nearest, before[free], after[free], samples.radius[free], thickness, inside
                )[0]
            ]
            if len(free)
            else free
        )
        if not len(near):
            return
        feature = body.shape.nearest(after)
        squares, (previous, following) = (
            np.square(feature.distance(after) + body.shape.thickness),
            samples.neighbours(near),
        )
        found = approach(samples, near, squares[previous], squares[near], squares[following])
        for rod in np.unique(samples.rod[near]):
            on, own = grid.rods[samples.rods[rod].name], np.flatnonzero(samples.rod[near] == rod)
            own = own[
                np.isin(on.locate(samples.s[near[own]])[0], self.system.discretization.cells.get(on.name, ()))
            ]
            if len(own):
                cells, xi = locate(on.edges, found.s[own])
                side, weights = Points(on, cells, xi[:, None], grid), samples.spacing[near[own], None]
                data = {"point": np.zeros(3), "rim": 0.0, "slides": found.slides[own, None]}
                placed = feature._replace(anchor=feature.anchor + body.center)
                site = self._touching(
                    f"{on.name} on {j}",
                    BOTH,
                    near[own],
                    (side, self._side(body, len(own))),
                    placed,
                    near[own],
                    data,
                )
                yield replace(site, weights=weights, reports={"contact": skin_report(side, weights)})
