"""The sites of contacts that move, found from where the rods begin a step and are expected to end it."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any, cast

import numpy as np

from rodfem.basis import lobatto, locate
from rodfem.errors import InputError
from rodfem.fem.grid import Grid
from rodfem.fem.points import Points
from rodfem.fem.sites import Report, Site
from rodfem.forms.term import Domain, Term
from rodfem.lie import Array, Flags, Indices
from rodfem.model.component import Component, flatten
from rodfem.model.ground import OVERLAP
from rodfem.model.obstacles import Obstacle
from rodfem.solvers.proximity import Approach, Pairs, Samples, approach
from rodfem.solvers.system import System

MARGIN = 0.25  # radii within which a contact is put in the step's equations
_FREE_FLIGHT = 4.0  # radii that rods in mutual contact may move in a step, beside their mean motion
_STRANDS = 64


class TooFar(Exception):
    """A step moves something `excess` times further than it can without passing through another."""

    def __init__(self, excess: float) -> None:
        self.excess = excess


def limit_motion(motion: Any, allowed: Any) -> None:
    if (excess := float(np.max(motion / allowed, initial=0.0))) > 1:
        raise TooFar(excess)


def skin_report(points: Points, weights: Array) -> Report:
    """Each force at the nearest node, per length of rod that the node stands for."""
    rows = points.on.cell_node_rows(points.cells)[:, :1] + points.nearest_node
    share = weights / (lobatto(points.on.degree + 1)[1][points.nearest_node] * points.cell_length)
    return Report("contact_force", rows[..., None], share[..., None])


class Search(ABC):
    """Every rank searches all the rods, and keeps the contacts of its own cells."""

    def __init__(self, system: System, domain: Domain, terms: tuple[Term, ...], samples: Samples) -> None:
        self.system, self.domain, self.terms, self.samples = system, domain, terms, samples
        #: Where an obstacle was at the last equilibrium, whose time does not tell that.
        self.settled: Array | None = None

    @staticmethod
    def sampled(grid: Grid, component: Component, of_rods: Samples | None) -> Any:
        """The points that it follows, given the samples of the component's rods."""
        return of_rods

    @property
    def component(self) -> Component:
        return self.system.assembler.inputs.components[self.terms[0].number or 0]

    @cached_property
    def _mine(self) -> Flags:
        samples, mine = self.samples, np.zeros(len(self.samples.s), dtype=bool)
        for number, rod in enumerate(samples.rods):
            cells = self.system.grid.rods[rod.name].locate(samples.s[samples.rod == number])[0]
            mine[samples.rod == number] = np.isin(cells, self.system.discretization.cells.get(rod.name, ()))
        return mine

    @abstractmethod
    def check_start(self, points: Array, time: float) -> None:
        """Refuse samples that start inside something."""

    @abstractmethod
    def sites(self, before: Array, after: Array, start: float, end: float) -> Iterator[Site]:
        """Given the samples' positions at both ends of a step."""

    def carried(self, time: float) -> Array:
        """How far its obstacle has moved."""
        return np.zeros(3)

    def _refuse_overlap(self, where: Indices, depth: Array, what: str) -> None:
        if depth.max(initial=0.0) > OVERLAP:
            worst, samples = where[depth.argmax()], self.samples
            name = samples.rods[samples.rod[worst]].name
            raise InputError(
                f"rod {name!r} starts inside {what} at s = {samples.s[worst]:.6g}; move them apart"
            )

    def _points(self, rod: int, found: Approach, chosen: Indices) -> Points:
        on = self.system.grid.rods[self.samples.rods[rod].name]
        cells, xi = locate(on.edges, found.s[chosen])
        return Points(on, cells, xi[:, None], self.system.grid)

    def _site(
        self, ids: Indices, sides: tuple[Points, ...], weights: Array, data: dict[tuple[int, str], Any]
    ) -> Site:
        label = f"{self.domain.label} {' with '.join(side.on.name for side in sides)}"
        reports = {
            name: skin_report(side, weights) for name, side in zip(("contact", "counter_contact"), sides)
        }
        return Site(
            replace(self.domain, label=label, data=data),
            self.terms,
            ids,
            sides,
            weights,
            reports,
            moving=True,
        )


class ObstacleSearch(Search):
    def carried(self: Search, time: float) -> Array:
        level, length = (
            self.system.assembler.inputs.levels[self.terms[0].number],
            self.system.grid.rods[self.domain.rod].length,
        )
        return level * np.array(
            [float(x(0.0, time, length)) for x in flatten({"": self.component.inputs["path"]})]
        )

    @property
    def _obstacle(self) -> Obstacle:
        return cast(Obstacle, self.component)

    def check_start(self, points: Array, time: float) -> None:
        points = points - self.carried(time)
        depth = 1 - self._obstacle.nearest(points).distance(points) / self.samples.radius
        self._refuse_overlap(np.arange(len(points)), depth, f"the {type(self._obstacle).__name__}")

    def sites(self, before: Array, after: Array, start: float, end: float) -> Iterator[Site]:
        samples, obstacle = self.samples, self._obstacle
        before, after = (
            before - (self.carried(start) if self.settled is None else self.settled),
            after - self.carried(end),
        )
        distance, motion = obstacle.nearest(before).distance(before), np.linalg.norm(after - before, axis=1)
        limit_motion(
            motion, np.maximum(distance, samples.radius) + 0.5 * obstacle.depth - 0.3 * samples.radius
        )
        if (distance - motion > (1 + MARGIN) * samples.radius).all():
            return
        feature = obstacle.nearest(after)
        near = np.flatnonzero(np.minimum(feature.distance(after), distance) < (1 + MARGIN) * samples.radius)
        squares = feature.sign * np.square(feature.distance(after) + feature.sign * obstacle.depth)
        previous, following = samples.neighbours(near)
        found = approach(samples, near, squares[previous], squares[near], squares[following])
        for rod in np.unique(samples.rod[near[self._mine[near]]]):
            mine = np.flatnonzero(self._mine[near] & (samples.rod[near] == rod))
            data = {
                (0, "anchor"): feature.anchor[near[mine], None],
                (0, "projector"): feature.projector[near[mine], None],
                (0, "feature_radius"): np.broadcast_to(feature.radius, len(after))[near[mine], None],
                (0, "sign"): feature.sign,
                (0, "obstacle_shift"): np.zeros(3)
                if self.settled is None
                else self.carried(end) - self.settled,
                (0, "slides"): found.slides[mine, None],
            }
            yield self._site(
                near[mine], (self._points(rod, found, mine),), samples.spacing[near[mine], None], data
            )


class PairSearch(Search):
    @cached_property
    def _pairs(self) -> Pairs:
        return Pairs(self.samples, self.samples.positions(self.system.grid.initial[0]))

    def check_start(self, points: Array, time: float) -> None:
        own, _, gaps = self._pairs.approaches(points, *self._pairs.within(points, 0.0), 0.0)
        self._refuse_overlap(own.samples, -2 * gaps, "a rod")

    def sites(self, before: Array, after: Array, start: float, end: float) -> Iterator[Site]:
        samples, pairs = self.samples, self._pairs
        motion = after - before
        flight = np.linalg.norm(motion - motion.mean(axis=0), axis=1).max()
        limit_motion(flight, _FREE_FLIGHT * samples.radius.max())
        first, second = pairs.within(after, max(2 * flight, MARGIN * samples.radius.max()))
        both = samples.radius[first] + samples.radius[second]
        apart = np.linalg.norm(before[first] - before[second], axis=1)
        limit_motion(
            np.linalg.norm(motion[first] - motion[second], axis=1), np.maximum(apart, both) - 0.6 * both
        )
        own, other, _ = pairs.approaches(after, first, second, MARGIN)
        ids = own.samples * _STRANDS + np.arange(len(own.samples)) - np.searchsorted(own.samples, own.samples)
        rods = samples.rod[own.samples] * len(samples.rods) + samples.rod[other.samples]
        for both_rods in np.unique(rods[self._mine[own.samples]]):
            mine = np.flatnonzero(self._mine[own.samples] & (rods == both_rods))
            rod, other_rod = divmod(both_rods, len(samples.rods))
            sides = self._points(rod, own, mine), self._points(other_rod, other, mine)
            data = {(0, "slides"): own.slides[mine, None], (1, "slides"): other.slides[mine, None]}
            yield self._site(ids[mine], sides, samples.spacing[own.samples[mine], None], data)
