"""Contacts that move along the rods: found anew for each step, until its solution has the same ones."""

from collections.abc import Callable, Sequence

import numpy as np

from rodfem.fem.points import Points
from rodfem.fem.sites import Site
from rodfem.forms.friction import GIVE
from rodfem.kernels.group import Memory
from rodfem.lie import Array
from rodfem.model.rod import Rod
from rodfem.solvers.proximity import Samples
from rodfem.solvers.searches import SEARCHES, Search, TooFar
from rodfem.solvers.system import System
from rodfem.solvers.watches import Lookout, watches

_SURPRISE = 0.1  # radii by which a solution may differ from where its contacts were sought


class Contacts:
    """Collective."""

    def __init__(self, system: System, fractions: Sequence[float] = (1.0,)) -> None:
        self.system, model, grid = system, system.model, system.grid
        #: The factor by which to shorten a step that failed.
        self.cut = 0.5
        self.memory: Memory = {}
        self._samples: dict[tuple[Rod, ...], Samples] = {}
        self._searches: list[Search] = []
        self.watched = watches(system.discretization)
        self._lookout = Lookout(system, self.watched, fractions)
        for domain, terms in system.discretization.domains.values():
            if type(domain) in SEARCHES:
                rods = model.rods_of(model.components[terms[0].number or 0])
                samples = self._samples[rods] = self._samples.get(rods) or Samples(grid, list(rods))
                self._searches.append(SEARCHES[type(domain)](system, domain, terms, samples))
        self.active = bool(self._searches)
        #: About what the contacts can hold and give back; zero if nothing can strike anything.
        self.stored_energy = 0.0
        for rod in model.rods if any(component.one_sided(model) for component in model.components) else ():
            if rod.section is not None:
                middles = Points(grid.rods[rod.name], grid.rods[rod.name].cells, np.array([[0.5]]), grid)
                self.stored_energy += float(
                    2 * GIVE * (middles["contact_load"] * middles["radius"] * middles.cell_length).sum()
                )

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

        for component in system.assembler.inputs.components:
            component.check_start(system.model, center_line)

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
        before = {samples: samples.positions(pose) for samples in self._samples.values()}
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
        return {samples: samples.positions(pose) for samples in self._samples.values()}

    def _install(self, sites: list[Site]) -> None:
        assembler = self.system.assembler
        groups = assembler.group(sites)
        self.system.replace_contacts(groups)
        for group in groups:
            group.recall(self.memory)
            group.guess()
            group.begin(assembler.address, group.address)
        assembler.evaluate(groups)
