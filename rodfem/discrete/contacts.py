"""Contacts that move along the rods: found anew for each step, where the rods are expected to end it."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from rodfem.basis import lobatto
from rodfem.discrete.group import Memory
from rodfem.discrete.mesh import Indices
from rodfem.discrete.points import Points
from rodfem.discrete.proximity import Approach, Pairs, Samples, approach
from rodfem.discrete.sites import Site, side_by_side
from rodfem.discrete.system import System
from rodfem.errors import InputError
from rodfem.forms.contact import obstacle_term, pair_term
from rodfem.lie import Array
from rodfem.model.friction import GIVE
from rodfem.model.ground import Ground
from rodfem.model.obstacles import Obstacle, RodContact
from rodfem.parallel import largest

_MARGIN = 0.25  # radii within which a contact is put in the step's equations
_SURPRISE = 0.1  # radii by which a solution may differ from where its contacts were sought
_FREE_FLIGHT = 4.0  # radii that rods in mutual contact may move in a step, beside their mean motion
_OVERLAP = 0.05  # radii that a rod may start inside something
_STRANDS = 64


class _TooFar(Exception):
    """A step moves something so far that it could pass through another."""


class Contacts:
    """Collective. Every rank searches all the rods, and keeps the contacts of its own cells."""

    def __init__(self, system: System) -> None:
        self.system, model = system, system.model
        self._numbers = [i for i, c in enumerate(model.components) if isinstance(c, Obstacle | RodContact)]
        self.active = bool(self._numbers)
        #: The factor by which to shorten a step that failed.
        self.cut = 0.5
        self._connected: set[tuple[int, int]] = set()
        self.memory: Memory = {}
        self._samples: dict[int, Samples] = {}
        self._pairs: dict[int, Pairs] = {}
        grounds = [load for load in model.loads if isinstance(load, Ground)]
        #: About what the contacts can hold and give back; zero if nothing can strike anything.
        self.stored_energy = 0.0
        if not self.active and not grounds:
            return
        for on in system.mesh.rods.values() if self.active or not model.in_plane else ():
            if on.rod.section is not None:
                middles = Points(system.mesh, on, np.arange(len(on.nodes)), np.array([[0.5]]))
                self.stored_energy += float(
                    2 * GIVE * (middles.contact_load * middles.radius * middles.cell_length).sum()
                )
        pose, shared = system.gather(system.start), {}
        for number in self._numbers:
            rods = model.rods_of(model.components[number])
            if rods not in shared:
                shared[rods] = Samples(system.mesh, [system.mesh.rods[rod.name] for rod in rods])
            samples = self._samples[number] = shared[rods]
            if isinstance(model.components[number], RodContact):
                self._pairs[number] = Pairs(samples, samples.positions(system.mesh.initial[0]))
            self._check_start(number, samples.positions(pose))
        for ground in grounds:
            _check_ground(system, ground, pose)

    def _check_start(self, number: int, points: Array) -> None:
        samples, component = self._samples[number], self.system.model.components[number]
        if isinstance(component, Obstacle):
            points = points - self._carried(number, 0.0)
            where, depth = (
                np.arange(len(points)),
                1 - component.nearest(points).distance(points) / samples.radius,
            )
        else:
            pairs = self._pairs[number]
            own, _, gaps = pairs.approaches(points, *pairs.within(points, 0.0), 0.0)
            where, depth = own.samples, -2 * gaps
        if depth.max(initial=0.0) > _OVERLAP:
            worst = where[depth.argmax()]
            what = f"the {type(component).__name__}" if isinstance(component, Obstacle) else "a rod"
            raise InputError(
                f"rod {samples.rods[samples.rod[worst]].rod.name!r} starts inside {what} at "
                f"s = {samples.s[worst]:.6g}; move them apart"
            )

    def _carried(self, number: int, time: float) -> Array:
        inputs: Any = self.system.inputs
        length = self._samples[number].rods[0].rod.length
        return inputs.levels[number] * np.array(
            [float(x(0.0, time, length)) for x in inputs.components[number].path]
        )

    def solve(self, newton: Callable[[], bool], start: float, end: float) -> bool:
        """Run `newton` with the contacts of the present guess, until its solution has the same ones."""
        self.cut = 0.5
        if not self.active:
            return newton()
        system = self.system
        for group in system.groups[len(system.fixed_groups) :]:
            self.memory |= group.memory()
        pose = system.gather(system.start)
        before = {samples: samples.positions(pose) for samples in self._samples.values()}
        sought = self._positions(pose)
        for _ in range(4):
            try:
                sites = [
                    site
                    for n, s in self._samples.items()
                    for site in self._sites(n, before[s], sought[s], start, end)
                ]
            except _TooFar:
                return False
            self._install(sites)
            if not newton():
                return False
            found = self._positions(pose)
            if all(
                (np.linalg.norm(found[s] - sought[s], axis=1) < _SURPRISE * s.radius).all() for s in found
            ):
                return True
            sought = found
        return False

    def _positions(self, start: Array) -> dict[Samples, Array]:
        pose = self.system.gather(self.system.state[-1])
        pose[:, 4:] += start[:, 4:]
        return {samples: samples.positions(pose) for samples in set(self._samples.values())}

    def _install(self, sites: list[Site]) -> None:
        system = self.system
        groups = system.group(sites, system.inputs)
        coupled = {
            (a, b)
            for site in sites
            if len(site.sides) > 1
            for a, b in zip(*(_cell_keys(p) for p in site.sides))
        }
        reconnect = bool(largest(system.comm, np.array([float(not coupled <= self._connected)]))[0])
        if reconnect:
            self._connected = coupled
        system.replace_contacts(groups, reconnect)
        for group in groups:
            group.recall(self.memory)
            group.guess()
            group.begin(system.address, group.address)
        system.evaluate(groups)

    def _limit(self, motion: Any, allowed: Any) -> None:
        if (excess := float(np.max(motion / allowed, initial=0.0))) > 1:
            self.cut = max(0.05, 0.8 / excess)
            raise _TooFar

    def _sites(self, number: int, before: Array, after: Array, start: float, end: float) -> Iterator[Site]:
        component = self.system.inputs.components[number]
        if isinstance(component, Obstacle):
            before, after = before - self._carried(number, start), after - self._carried(number, end)
            return self._obstacle_sites(number, component, before, after)
        return self._pair_sites(number, before, after)

    def _obstacle_sites(self, number: int, obstacle: Obstacle, before: Array, after: Array) -> Iterator[Site]:
        samples = self._samples[number]
        distance, motion = obstacle.nearest(before).distance(before), np.linalg.norm(after - before, axis=1)
        self._limit(
            motion, np.maximum(distance, samples.radius) + 0.5 * obstacle.depth - 0.3 * samples.radius
        )
        if (distance - motion > (1 + _MARGIN) * samples.radius).all():
            return
        feature = obstacle.nearest(after)
        near = np.flatnonzero(np.minimum(feature.distance(after), distance) < (1 + _MARGIN) * samples.radius)
        squares = feature.sign * np.square(feature.offset(after)).sum(axis=1)
        previous, following = samples.neighbours(near)
        found = approach(samples, near, squares[previous], squares[near], squares[following])
        for rod in np.unique(samples.rod[near]):
            points, mine = self._points(samples, rod, found, samples.rod[near] == rod)
            if len(mine):
                data = {
                    "anchor": feature.anchor[near[mine], None],
                    "projector": feature.projector[near[mine], None],
                    "feature_radius": feature.radius,
                    "sign": feature.sign,
                    "slides": found.slides[mine, None],
                }
                weights = samples.spacing[near[mine], None]
                yield Site(
                    f"contact {number} {points.rod.name}",
                    near[mine],
                    obstacle_term,
                    (number,),
                    points.nodes,
                    points.table(),
                    weights,
                    (points,),
                    (obstacle.law == "elliptical",),
                    {(0, name): value for name, value in data.items()},
                    {"contact": _skin(points, weights)},
                    shares_table=False,
                )

    def _pair_sites(self, number: int, before: Array, after: Array) -> Iterator[Site]:
        samples, pairs = self._samples[number], self._pairs[number]
        motion = after - before
        flight = np.linalg.norm(motion - motion.mean(axis=0), axis=1).max()
        self._limit(flight, _FREE_FLIGHT * samples.radius.max())
        first, second = pairs.within(after, max(2 * flight, _MARGIN * samples.radius.max()))
        both = samples.radius[first] + samples.radius[second]
        apart = np.linalg.norm(before[first] - before[second], axis=1)
        self._limit(
            np.linalg.norm(motion[first] - motion[second], axis=1), np.maximum(apart, both) - 0.6 * both
        )
        own, other, _ = pairs.approaches(after, first, second, _MARGIN)
        ids = own.samples * _STRANDS + np.arange(len(own.samples)) - np.searchsorted(own.samples, own.samples)
        rods = samples.rod[own.samples] * len(samples.rods) + samples.rod[other.samples]
        for both_rods in np.unique(rods):
            rod, other_rod = divmod(both_rods, len(samples.rods))
            points, mine = self._points(samples, rod, own, rods == both_rods)
            if len(mine):
                on = samples.rods[other_rod]
                cells, xi = on.locate(other.s[mine])
                others, weights = (
                    Points(self.system.mesh, on, cells, xi[:, None]),
                    samples.spacing[own.samples[mine], None],
                )
                yield Site(
                    f"contact {number} {points.rod.name} with {on.rod.name}",
                    ids[mine],
                    pair_term,
                    (number,),
                    np.hstack([points.nodes, others.nodes]),
                    side_by_side(points.table(), others.table()),
                    weights,
                    (points, others),
                    data={(0, "slides"): own.slides[mine, None], (1, "slides"): other.slides[mine, None]},
                    reports={"contact": _skin(points, weights), "counter_contact": _skin(others, weights)},
                    shares_table=False,
                )

    def _points(self, samples: Samples, rod: int, found: Approach, chosen: Any) -> tuple[Points, Indices]:
        """The chosen points that this rank owns, and their places in `found`."""
        on, mine = samples.rods[rod], np.flatnonzero(chosen)
        mine = mine[on.owners[on.locate(samples.s[found.samples[mine]])[0]] == self.system.comm.rank]
        cells, xi = on.locate(found.s[mine])
        return Points(self.system.mesh, on, cells, xi[:, None]), mine


def _cell_keys(points: Points) -> list[int]:
    return (points.on.first_point + points.rod.degree * points.cells).tolist()


def _skin(points: Points, weights: Array) -> tuple[str, Indices, Array]:
    """Report each force at the nearest node, per length of rod that the node stands for."""
    nodes, node_weights = lobatto(points.rod.degree + 1)
    nearest = abs(points.xi[..., None] - nodes).argmin(axis=-1)
    rows = points.on.first_cell_node + len(nodes) * points.cells[:, None] + nearest
    return "contact_force", rows, weights / (node_weights[nearest] * points.cell_length)


def _check_ground(system: System, ground: Any, pose: Array) -> None:
    for rod in system.model.rods_of(ground):
        on = system.mesh.rods[rod.name]
        few = np.unique(np.linspace(0, on.nodes.size - 1, 33).astype(int))
        nodes, s = on.nodes.ravel()[few], on.node_arc_lengths.ravel()[few]
        x, y, z = (system.mesh.reference[nodes] + pose[nodes, 4:]).T
        height, *slope = (float(value(0.0, 0.0, rod.length)) for value in (ground.height, *ground.slope))
        surface = np.array(
            [float(ground.elevation(a, b, height, slope)) for a, b in zip(x.tolist(), y.tolist())]
        )
        gap = (z - surface) / np.linalg.norm([1.0, *slope]) / rod.radius_at(s) - 1
        resting = f"set height to {(z - rod.radius_at(s)).min():.6g}, one radius below its centre line"
        if system.model.in_plane and (any(slope) or ground.relief):
            raise InputError("a planar model needs level ground; tilt gravity instead, or use planar = false")
        if system.model.in_plane and gap.min() > _OVERLAP:
            raise InputError(
                f"rod {rod.name!r} is held in a plane above the ground and can never touch it; {resting}"
            )
        if not system.model.in_plane and gap.min() < -_OVERLAP:
            raise InputError(
                f"rod {rod.name!r} starts {-gap.min():.3g} radii deep in the ground; lift it, or {resting}"
            )
