"""Contacts that move along the rods: found anew for each step, until its solution has the same ones."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache

import numpy as np

from rodfem import lie
from rodfem.errors import InputError
from rodfem.fem.points import Points
from rodfem.kernels.group import Memory
from rodfem.kernels.proximity import ROW_SIZE, column
from rodfem.lie import Array
from rodfem.model.bodies import RigidBody
from rodfem.model.model import Model
from rodfem.model.obstacles import Obstacle
from rodfem.model.rod import Rod
from rodfem.parallel import largest
from rodfem.solvers.contact_groups import ContactGroup, ContactGroups
from rodfem.solvers.search import Search, moving_terms
from rodfem.solvers.system import System
from rodfem.solvers.watches import Lookout, watches

#: In units of the contact's give: how far the gaps that were solved for may be from the true ones; the
#: gap from which that does not matter; and what a solution that is to be differentiated aims for.
_SLACK, _OPEN, _EXACT = 4.0, 8.0, 1e-3
_PASSES = 6
_DEEPEST_OVERLAP, _LEAST_PUSH = 1000.0, 0.02  # half a radius; and in each step
_LABEL, _UNCONVERGED = "touching ", "Newton's method does not converge"


def _by_surroundings(model: Model, names: list[str]) -> Iterable[list[str]]:
    found: dict[tuple[int, ...], list[str]] = {}
    for name in names:
        found.setdefault(model.surroundings(name), []).append(name)
    return found.values()


class Contacts:
    """Collective. `memory` has the loaded rows of the last accepted step, by their kind.

    With `exact`, the search is repeated until it hardly changes anything. `like` shares its search.
    """

    def __init__(
        self, system: System, fractions: Sequence[float] = (1.0,), like: "Contacts | None" = None
    ) -> None:
        self.system, self.exact = system, False
        #: The factor by which to shorten a step that failed, and why.
        self.cut, self.reason = 0.5, ""
        self.memory: dict[int, Array] = {}
        #: The deepest overlap, in gives, that is being pushed out slowly; and that of the step under way.
        self.overlap = self._eased = 0.0
        self.watched: list = like.watched if like else watches(system.discretization)
        self._lookout = Lookout(system, self.watched, fractions)
        self.active = bool(moving_terms(system.discretization))
        self.installed: dict[int, ContactGroup] = {}
        #: Where the obstacles were at the last equilibrium, whose time does not tell that.
        self._settled: Array | None = None
        if self.active:
            self.search: Search = like.search if like else Search(system.discretization)
            self.groups = ContactGroups(system.assembler, self.search)
        #: About what the contacts can hold and give back; zero if nothing can strike anything.
        self.stored_energy: float = like.stored_energy if like else self._stored_energy()

    def _stored_energy(self) -> float:
        model, grid, energy = self.system.model, self.system.grid, 0.0
        for names, _ in grid.alike if any(part.one_sided(model) for part in model.components) else ():
            for alike in _by_surroundings(model, names) if model.rod(names[0]).section else ():
                middles = Points(grid.rods[alike[0]], grid.rods[alike[0]].cells, np.array([[0.5]]), grid)
                energy += (
                    2
                    * len(alike)
                    * float((middles["contact_load"] * middles["give"] * middles.cell_length).sum())
                )
        touching = (part for part in model.loads if part.one_sided(model))
        for body in dict.fromkeys(body for part in touching for body in part.bodies_in(model)):
            energy += 2 * (skin := body.skin(model))["give"] * skin["contact_load"]
        return energy

    @property
    def blocked(self) -> bool:
        """Whether the last step failed for a `reason` other than Newton's method."""
        return self.reason not in ("", _UNCONVERGED)

    def shifts(self, time: float) -> Array:
        inputs = self.system.assembler.inputs
        return self.search.shifts(inputs.components, inputs.levels, time)

    def check_start(self, time: float) -> None:
        """Refuse a state that is inside something."""
        system, grid = self.system, self.system.grid
        if self.active:
            self.search.begin(system.state.start, self.shifts(time), self.shifts(time))
            depth, words = max(
                system.comm.allgather(self.search.overlap(self.search.rows(system.state.start)[0]))
            )
            if depth > 0:
                raise InputError(words)

        whole = cache(lambda: system.state.node_map.gather(system.state.start))

        def section_poses(rod: Rod, few: slice | np.ndarray) -> tuple[Array, Array, Array]:
            on, pose = grid.rods[rod.name], whole()
            s, nodes = on.node_arc_lengths.ravel()[few], on.nodes.ravel()[few]
            (home, frame), turn = rod.shape.poses(s), pose[nodes, :4]
            moved = grid.reference[nodes] + pose[nodes, 4:7] + lie.rotate(turn, home - grid.reference[nodes])
            return s, moved, lie.axes(lie.multiply(turn, frame))

        def some_sections(rod: Rod) -> tuple[Array, Array, Array]:
            return section_poses(
                rod, np.unique(np.linspace(0, grid.rods[rod.name].nodes.size - 1, 33).astype(int))
            )

        def body_pose(body: RigidBody) -> tuple[Array, Array]:
            (cell, end), rod = grid.find(body.at.rod, body.at.s), system.model.rod(body.at.rod)
            _, (position,), (axes,) = section_poses(
                rod, np.array([cell * (rod.degree + 1) + end * rod.degree])
            )
            return position + body.center @ axes, axes

        for component in system.assembler.inputs.components:
            component.check_start(system.model, some_sections, body_pose)

        @cache
        def cores(part: Rod | RigidBody) -> Array:
            """(n, 4): centres, each with the radius of a ball that fits there."""
            if isinstance(part, RigidBody):
                return np.append(body_pose(part)[0], part.shape.thickness)[None]
            s, centers, _ = some_sections(part)
            sizes = part.section.half_sizes(s, part.length) if part.section else (0 * s, 0 * s)
            return np.column_stack([centers, np.minimum(*sizes)])

        for number, shift in enumerate(self.shifts(time) if self.active else ()):
            if isinstance(obstacle := system.assembler.inputs.components[number], Obstacle):
                obstacle.refuse_buried(system.model, cores, shift)

    def settle(self, time: float) -> None:
        """Take the obstacles' present places as those from which the next load step starts."""
        self._settled = self.shifts(time) if self.active else None

    def accept(self) -> None:
        if self.active:
            self.memory = self.loaded()
            if self.overlap:
                self.overlap = max(
                    0.0, largest(self.system.comm, np.array([self._eased])).item() - _LEAST_PUSH
                )

    def suspect_overlap(self) -> None:
        """Short steps fail. A sharp edge may have slipped between the points tested, and now be deep in."""
        self.overlap = _DEEPEST_OVERLAP * self.active

    def loaded(self) -> dict[int, Array]:
        """With those of other ranks that lie near a cut."""
        own, comm = {kind: group.loaded() for kind, group in self.installed.items()}, self.system.comm
        if comm.size == 1:
            return own
        sent = {
            kind: rows[self.search.at_cut[rows[:, column("key")].astype(int)]] for kind, rows in own.items()
        }
        parts = [own if rank == comm.rank else part for rank, part in enumerate(comm.allgather(sent))]
        return {
            kind: np.vstack([part[kind] for part in parts if kind in part]) for kind in set().union(*parts)
        }

    def own_memory(self) -> Memory:
        """Not collective."""
        own = {k: x[self.search.own[x[:, column("key")].astype(int)]] for k, x in sorted(self.memory.items())}
        return {f"{_LABEL}{kind}": (np.arange(len(rows)), rows) for kind, rows in own.items()}

    def forget(self) -> None:
        """Go on with no loads, and no contacts in the equations."""
        self.memory, self.installed = {}, {}
        self.system.replace_contacts([])

    def recall(self, memory: Memory) -> None:
        """Not collective: add these loads to those that the next step starts from."""
        for label, (_, rows) in memory.items():
            if label.startswith(_LABEL):
                kind = int(label.removeprefix(_LABEL))
                self.memory[kind] = np.vstack([self.memory.get(kind, rows[:0]), rows])

    def solve(self, newton: Callable[[], bool], start: float, end: float) -> bool:
        """Run `newton` with the contacts of the present guess, until its solution has the same ones."""
        self.cut, self.reason = 0.5, _UNCONVERGED
        if not (self._solve(newton, start, end) if self.active else newton()):
            return False
        if (share := self._lookout.clear_share(start, end)) < 1:
            self.cut, self.reason = min(share, 0.99), "it jumps over a narrow feature of a law"
        return share >= 1

    def _solve(self, newton: Callable[[], bool], start: float, end: float) -> bool:
        system, search, memory = self.system, self.search, self.memory
        search.begin(
            system.state.start,
            self.shifts(start) if self._settled is None else self._settled,
            self.shifts(end),
        )
        search.scene.busy[:] = 0
        for rows in memory.values():
            search.scene.busy[search.skin.pieces["object"][rows[:, column("key")].astype(int)]] = 1
        largest(system.comm, search.scene.busy)
        for done in range(_PASSES + 1):
            pose = system.state.stages[-1].copy()
            pose[:, 4:] += system.state.start[:, 4:]
            rows, share = search.rows(pose)
            if (share := -largest(system.comm, np.array([-share]))[0] if system.parallel else share) < 1:
                self.cut, self.reason = min(0.8, max(0.05, share)), "it could pass through a contact"
                return False
            if done and self._misfit(rows, done > 1) < (
                _EXACT if self.exact and done < _PASSES - 1 else _SLACK
            ):
                return True
            if done < _PASSES:
                self.install(self._with_loaded(rows) if done > 1 else rows, self.loaded() if done else memory)
                if not newton():
                    return False
        self.reason = "the contacts keep changing"
        return False

    def _with_loaded(self, rows: Array) -> Array:
        """Along a line of contact, the lowest point can swing between two places. Both then stay."""
        found = [rows]
        for group in self.installed.values():
            old = group.rows[(group.loads() > 0) & ~group.rows[:, column("heading") :][:, :3].any(axis=1)]
            heirs = self.search.scene.heirs(old, rows)
            old, new = old[heirs >= 0], rows[heirs[heirs >= 0]]
            moved = np.linalg.norm((old - new)[:, column("place") :][:, :3], axis=1)
            found.append(old[moved > 0.05 * old[:, column("scale")]])
        rows = np.vstack(found)
        return rows[rows[:, column("key")].argsort(kind="stable")]

    def _misfit(self, rows: Array, flickering: bool) -> float:
        """The most that a piece's least gap is lower than those solved for around it, or the other way
        round. Between flat faces a point may be `flickering`; one that was left out then counts by its depth.
        """
        if not len(rows) and not self.installed and self.system.comm.size == 1:
            return 0.0
        search, comm = self.search, self.system.comm
        least = np.full((2, len(search.near) + 2), _OPEN)
        np.minimum.at(
            least[0], search.near.searchsorted(rows[:, column("key")].astype(int)) + 1, rows[:, column("gap")]
        )
        for group in self.installed.values():
            gaps = group.gaps()
            np.minimum.at(
                least[1], search.near.searchsorted(group.rows[:, column("key")].astype(int)) + 1, gaps
            )
        if len(search.cuts):
            _, here, there = np.intersect1d(search.near, search.cuts, assume_unique=True, return_indices=True)
            at_cuts = np.full(len(search.cuts), -_OPEN)
            at_cuts[there] = -least[1, here + 1]
            least[1, here + 1] = -largest(comm, at_cuts)[there]
        around = np.minimum(np.minimum(least[:, :-2], least[:, 2:]), least[:, 1:-1])
        if flickering:
            around[1] = around[1].clip(max=0.0)
        worst = (around[::-1] - least[:, 1:-1]).max(initial=-np.inf, where=search.near_own, keepdims=True)
        return float(largest(comm, worst).item())

    def solved(self) -> list[tuple[Array, Array, Array]]:
        """Not collective: the rows in the equations and their iterates, for `put_back`."""
        return [
            (group.rows, group.arrays["a"].copy(), group.arrays["y"].copy())
            for group in self.installed.values()
        ]

    def put_back(self, solved: list[tuple[Array, Array, Array]]) -> None:
        if self.active:
            self.install(np.vstack([np.zeros((0, ROW_SIZE)), *(rows for rows, _, _ in solved)]), {})
            for group, (_, a, y) in zip(self.installed.values(), solved):
                group.arrays["a"][:], group.arrays["y"][:] = a, y

    def take_as(
        self, other: "Contacts", whole: dict[str, Array], loaded: dict[int, Array], time: float
    ) -> None:
        """Search at the state of a model that is almost this one, and take its loads at each stage."""
        pose = whole["state"][-1] + whole["start"] * (np.arange(whole["start"].shape[1]) >= 4)
        self.search.begin(
            pose := pose[self.system.discretization.owned], self.shifts(time), self.shifts(time)
        )
        self.install(self.search.rows(pose)[0], loaded)
        for kind, group in self.installed.items():
            if kind in other.installed:
                group.take_stages(other.installed[kind])
            else:
                group.assemble(self.system.assembler.address, group.address, True)

    def install(self, rows: Array, memory: dict[int, Array]) -> None:
        assembler = self.system.assembler
        found = {
            kind: self.groups.filled(kind, own, memory.get(kind))
            for kind, own in self.groups.kinds(rows).items()
        }
        self.installed = {kind: group for kind, group in found.items() if group}
        groups = list(self.installed.values())
        self.system.replace_contacts(groups)
        for group in groups:
            group.begin(assembler.address, group.address)
        assembler.evaluate(groups)
        if self.overlap:
            step = assembler.clock["step"].flat[0]
            self._eased = max((group.ease(self.overlap, step) for group in groups), default=0.0)
