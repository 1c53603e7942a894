"""The points at which rods and bodies touch obstacles and each other, found from the nodes' poses."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, cast

import numpy as np

from rodfem.fem.discretization import Discretization
from rodfem.forms.term import Mutual, Term, Touching
from rodfem.kernels.proximity import Scene, column
from rodfem.lie import Array, Flags
from rodfem.model.component import Component
from rodfem.model.ground import OVERLAP
from rodfem.model.obstacles import Obstacle
from rodfem.model.rod import Rod
from rodfem.parallel import largest
from rodfem.solvers.halo import Halo
from rodfem.solvers.neighbours import Neighbours
from rodfem.solvers.skin import Skin, solid_table

_MARGIN = 0.15  # guards within which a contact is put in the step's equations
_HALO = 4  # pieces beyond a rank's own, to which a contact near the cut may have moved
_MANY_PAIRS, _LONGEST_FLIGHT = 4e6, 6.0  # in a large model, the sizes of a piece that it may move in a step


def moving_terms(discretization: Discretization) -> dict[int, Term]:
    """By the component's number."""
    found = (
        terms[0] for domain, terms in discretization.domains.values() if isinstance(domain, Touching | Mutual)
    )
    return {term.number or 0: term for term in found}


class Search:
    """A rank searches from its `own` pieces and a few beyond, against all that are near. It is collective to
    make one, to `begin` and to ask for `rows`.
    """

    def __init__(self, discretization: Discretization) -> None:
        self.terms, model, grid = moving_terms(discretization), discretization.model, discretization.grid
        acts_on = {
            n: {*model.rods_of(model.components[n]), *model.components[n].bodies_in(model)}
            for n in self.terms
        }
        every, self.grid = set().union(*acts_on.values()), grid
        self.skin = skin = Skin(
            grid, *([x for x in parts if x in every] for parts in (model.rods, model.bodies))
        )
        self.scene = Scene(skin.pieces, skin.nodes, grid.reference, len(model.components), _MARGIN)
        self.own: Flags = np.concatenate(
            [
                np.isin(cells, discretization.cells.get(host, ()))
                for host, cells in zip(skin.hosts, np.split(skin.cells, skin.starts[1:-1]))
            ]
        )
        beside = np.convolve(self.own, np.ones(2 * _HALO + 1))[_HALO:-_HALO] > 0
        #: The pieces whose contacts another rank's may inherit.
        self.at_cut: Flags = np.convolve(~self.own, np.ones(_HALO + 1))[_HALO // 2 : -_HALO // 2] > 0
        self._obstacles = {n: None for n, term in self.terms.items() if isinstance(term.domain, Touching)}
        self._known: dict[int, Component] = {}
        touched = {n: np.array([part in parts for part in skin.objects]) for n, parts in acts_on.items()}
        mutual = [n for n in self.terms if n not in self._obstacles]
        self._neighbours = Neighbours(grid, skin, self.scene, touched, mutual, beside[skin.pieces["key"]])
        self._stale, self._comm, self._mutual = True, discretization.comm, bool(mutual)
        if mutual and (model.joints or model.bodies):
            self.scene.follow(np.arange(len(self.own)))
            self.scene.poses[:] = grid.initial[0][:, :7]
            self.scene.place(0), self.scene.place(1)
            self._neighbours.excuse()
        near = np.convolve(self.own, np.ones(2 * _HALO + 3))[_HALO + 1 : -_HALO - 1] > 0
        self._halo = Halo(
            discretization, skin, self.scene, self.own, np.flatnonzero(near[skin.pieces["key"]])
        )
        #: The pieces that are always followed; which of them are this rank's; and all ranks' pieces at cuts.
        self.near, self.near_own = self._halo.near, self.own[self._halo.near]
        self.cuts = np.concatenate(self._comm.allgather(np.flatnonzero(self.own & self.at_cut)))

    def is_like(self, other: Discretization) -> bool:
        """Whether a model on the same mesh has the same contacts."""
        ours, theirs = (model.components for model in (self.grid.model, other.model))
        if any(
            (ours[n].inputs, ours[n].outline) != (theirs[n].inputs, theirs[n].outline) for n in self.terms
        ):
            return False
        rods = [other.model.rod(part.name) for part in self.skin.objects if isinstance(part, Rod)]
        bodies = [theirs[self.grid.model.number_of(part)] for part in self.skin.objects[len(rods) :]]  # type: ignore[arg-type]
        return Skin(other.grid, rods, cast(Any, bodies)).pieces.tobytes() == self.skin.pieces.tobytes()

    def _take_obstacles(self, components: Sequence[Component]) -> None:
        if all(components[n] is self._known.get(n) for n in self._obstacles):
            return
        if any(
            n not in self._known or components[n].outline != self._known[n].outline for n in self._obstacles
        ):
            self._stale = True
            self._neighbours.take_world(
                {n: solid_table(cast(Obstacle, components[n]).convex()) for n in self._obstacles}
            )
        self._known = {n: components[n] for n in self._obstacles}
        self._carried = [
            n for n in self._obstacles if any(x.constant != 0 for x in cast(Obstacle, components[n]).path)
        ]

    def shifts(self, components: Sequence[Component], levels: Array, time: float) -> Array:
        """How far each obstacle has moved."""
        self._take_obstacles(components)
        found = np.zeros(self.scene.shifts.shape[1:])
        for n in self._carried if self._obstacles else ():
            length = self.grid.rods[self.terms[n].domain.rod].length
            found[n] = [levels[n] * x(0.0, time, length) for x in cast(Obstacle, components[n]).path]
        return found

    def begin(self, pose: Array, before: Array, after: Array) -> None:
        """Take this rank's nodes' poses at the start of a step, and the obstacles' shifts at both ends."""
        self.scene.shifts[0], self.scene.shifts[1] = before, after
        self._stale |= self._halo.take(0, pose) or self._neighbours.obstacles_left()

    def rows(self, pose: Array) -> tuple[Array, float]:
        """For a step that ends at these poses: its contacts, and the share that goes through nothing."""
        scene, comm = self.scene, self._comm
        stale = self._halo.take(1, pose) or self._stale
        if largest(comm, np.array([float(stale)]))[0] if comm.size > 1 else stale:
            if len(self.own) * (len(self.own) + len(self._neighbours.solids)) > _MANY_PAIRS:
                centers, radii = scene.bounds()
                flights = np.linalg.norm(centers[1] - centers[0], axis=1) / radii[0] / _LONGEST_FLIGHT
                if (flight := largest(comm, flights.max(initial=0.0, keepdims=True))[0]) > 1:
                    return np.zeros((0, 0)), 1 / flight
            self._neighbours.enclose()
            if self._mutual and comm.size > 1:
                self._halo.exchange()
            self._neighbours.renew()
            self._stale = False
        return scene.search()

    def overlap(self, rows: Array) -> tuple[float, str]:
        """How far, in guards, the deepest row is past what a start may have; and words for it."""
        if not len(rows):
            return 0.0, ""
        pieces, model = self.skin.pieces, self.grid.model
        guards = pieces["guard"][rows[:, column("key")].astype(int)]
        depths = -rows[:, column("gap")] * rows[:, column("give")] / guards - OVERLAP
        row = rows[depths.argmax()]

        def name(side: int) -> str:
            if (piece := int(row[column("piece", side)])) < 0:
                return f"the {type(model.components[int(row[column('member')])]).__name__}"
            part = self.skin.objects[pieces["object"][piece]]
            return f"rod {part.name!r}" if isinstance(part, Rod) else model.label(model.number_of(part))

        where = "" if self.skin.of_body[int(row[column("key")])] else f" at s = {row[column('s')]:.6g}"
        return float(depths.max()), f"{name(0)} starts inside {name(1)}{where}; move them apart"

    @cached_property
    def node_counts(self) -> np.ndarray:
        """Of each piece, and last of the world."""
        return np.append(self.skin.pieces["count"], 0)

    @cached_property
    def first_nodes(self) -> np.ndarray:
        return np.append(self.skin.pieces["first"], 0)

    @cached_property
    def cell_places(self) -> tuple[np.ndarray, Array]:
        """For each piece of a rod, the first row of its cell in a frame's `contact_force`, and the cell's
        length.
        """
        skin, found = self.skin, []
        for host, cells in zip(skin.hosts, np.split(skin.cells, skin.starts[1:-1])):
            on = self.grid.rods[host]
            found.append((on.cell_node_rows(cells)[:, 0], np.diff(on.edges)[cells]))
        rows, lengths = map(np.concatenate, zip(*found))
        return rows, lengths
