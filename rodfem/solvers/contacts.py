"""Contacts that move along the rods: found anew for each step, until its solution has the same ones."""

from collections.abc import Callable, Sequence

import numpy as np

from rodfem.fem.points import Points
from rodfem.fem.sites import Site
from rodfem.forms.friction import GIVE
from rodfem.forms.term import BodiesMutual, BodiesTouching, Domain, Mutual, Touching
from rodfem.kernels.group import Memory
from rodfem.lie import Array
from rodfem.model.bodies import RigidBody
from rodfem.model.rod import Rod
from rodfem.solvers.body_searches import BodiesAmongRods, BodiesOnObstacle, Markers
from rodfem.solvers.proximity import Samples
from rodfem.solvers.searches import ObstacleSearch, PairSearch, Search, TooFar
from rodfem.solvers.system import System
from rodfem.solvers.watches import Lookout, watches

#: For each domain that moves, how its sites are found.
_SEARCHES: dict[type[Domain], type[Search]] = {
    Touching: ObstacleSearch,
    Mutual: PairSearch,
    BodiesTouching: BodiesOnObstacle,
    BodiesMutual: BodiesAmongRods,
}
_SURPRISE = 0.1  # radii by which a solution may differ from where its contacts were sought


class Contacts:
    """Collective."""

    def __init__(self, system: System, fractions: Sequence[float] = (1.0,)) -> None:
        self.system, model, grid = system, system.model, system.grid
        #: The factor by which to shorten a step that failed.
        self.cut = 0.5
        self.memory: Memory = {}
        of_rods: dict[tuple[Rod, ...], Samples] = {}
        self._searches: list[Search] = []
        self.watched = watches(system.discretization)
        self._lookout = Lookout(system, self.watched, fractions)
        for domain, terms in system.discretization.domains.values():
            if type(domain) in _SEARCHES:
                rods = model.rods_of(model.components[terms[0].number or 0])
                component = model.components[terms[0].number or 0]
                if rods and rods not in of_rods:
                    of_rods[rods] = Samples(grid, list(rods))
                search = _SEARCHES[type(domain)]
                self._searches.append(
                    search(system, domain, terms, search.sampled(grid, component, of_rods.get(rods)))
                )
        self._samples = dict.fromkeys(search.samples for search in self._searches)
        self.active = bool(self._searches)
        #: About what the contacts can hold and give back; zero if nothing can strike anything.
        self.stored_energy = 0.0
        for rod in model.rods if any(component.one_sided(model) for component in model.components) else ():
            if rod.section is not None:
                middles = Points(grid.rods[rod.name], grid.rods[rod.name].cells, np.array([[0.5]]), grid)
                self.stored_energy += float(
                    2 * GIVE * (middles["contact_load"] * middles["radius"] * middles.cell_length).sum()
                )

        for body in {body for part in model.loads if part.one_sided(model) for body in part.bodies_in(model)}:
            self.stored_energy += 2 * (skin := body.skin(model))["give"] * skin["contact_load"]

    def check_start(self, time: float) -> None:
        """Refuse a state that is inside something."""
        system, grid = self.system, self.system.grid
        pose = system.state.node_map.gather(system.state.start)
        for search in self._searches:
            search.check_start(search.samples.positions(pose), time)

        def center_line(rod: Rod) -> tuple[Array, Array]:
            on = grid.rods[rod.name]
            few = np.unique(np.linspace(0, on.nodes.size - 1, 33).astype(int))
            return on.node_arc_lengths.ravel()[few], (grid.reference + pose[:, 4:7])[on.nodes.ravel()[few]]

        def body_pose(body: RigidBody) -> tuple[Array, Array]:
            markers = Markers(grid, [body], None)
            return markers.poses(markers.positions(pose))[0]

        for component in system.assembler.inputs.components:
            component.check_start(system.model, center_line, body_pose)

    def settle(self, time: float) -> None:
        """Take the obstacles' present places as those from which the next load step starts."""
        for search in self._searches:
            search.settled = search.carried(time)

    def solve(self, newton: Callable[[], bool], start: float, end: float) -> bool:
        """Run `newton` with the contacts of the present guess, until its solution has the same ones."""
        self.cut, self.reason = 0.5, "Newton's method does not converge"
        if not (self._solve(newton, start, end) if self.active else newton()):
            return False
        if (share := self._lookout.clear_share(start, end)) < 1:
            self.cut, self.reason = min(share, 0.99), "it jumps over a narrow feature of a law"
        return share >= 1

    def _solve(self, newton: Callable[[], bool], start: float, end: float) -> bool:
        system = self.system
        for group in system.assembler.groups[len(system.assembler.fixed) :]:
            self.memory |= group.memory()
        pose = system.state.node_map.gather(system.state.start)
        before = {samples: samples.positions(pose) for samples in self._samples}
        sought = self._positions(pose)
        for _ in range(4):
            try:
                sites = [
                    site
                    for s in self._searches
                    for site in s.sites(before[s.samples], sought[s.samples], start, end)
                ]
            except TooFar as refusal:
                self.cut, self.reason = max(0.05, 0.8 / refusal.excess), "it could pass through a contact"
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
        self.reason = "the contacts keep changing"
        return False

    def _positions(self, start: Array) -> dict[Samples, Array]:
        pose = self.system.state.node_map.gather(self.system.state.stages[-1])
        pose[:, 4:] += start[:, 4:]
        return {samples: samples.positions(pose) for samples in self._samples}

    def _install(self, sites: list[Site]) -> None:
        assembler = self.system.assembler
        groups = assembler.group(sites)
        self.system.replace_contacts(groups)
        for group in groups:
            group.recall(self.memory)
            group.guess()
            group.begin(assembler.address, group.address)
        assembler.evaluate(groups)
