"""The contacts that a search has found, as groups of the compiled contact term. Their arrays are used
again.
"""

from collections.abc import Callable, Mapping
from typing import Any, cast

import numpy as np

from rodfem.basis import lobatto
from rodfem.fem.inputs import Key
from rodfem.fem.nodes import NodeMap
from rodfem.forms.integrand import Integrand
from rodfem.forms.term import Term
from rodfem.kernels.assembler import Assembler
from rodfem.kernels.data import Lanes, aligned
from rodfem.kernels.group import Group
from rodfem.kernels.processor import LANES
from rodfem.kernels.proximity import MARK, ROW_SIZE, column
from rodfem.lie import Array, Indices
from rodfem.model.values import Profile
from rodfem.solvers.search import Search

_PIECES = [column("piece", side) for side in (0, 1)]


class ContactGroup(Group):
    """Up to so many batches of rows, whose two sides have `counts` nodes. Its first unknown is the normal
    load.
    """

    def __init__(
        self, assembler: Assembler, search: Search, term: Term, counts: tuple[int, int], batches: int
    ) -> None:
        self._assembler, self._search, self.term, self.counts = assembler, search, term, counts
        library, lanes = assembler.compiled([term], self.written)[0], Lanes([batches * LANES], 1)
        slots, stages = library.facts["slots"], assembler.step.stages
        table = aligned(batches, 1, len(slots), sum(counts), LANES)
        super().__init__(library, lanes, sum(counts), assembler, aligned(batches, 1, LANES), table)
        self._packed, keys = (
            aligned(batches, ROW_SIZE, LANES),
            [Key.of(role, ()) for role in self.facts["data"]],
        )
        self._of_members = [key for key in keys if key.member is not None]
        self._inputs, self._data = (
            aligned(stages, batches, len(self._of_members), LANES),
            np.zeros((len(keys) + 1, 3), np.int64),
        )
        for d, key in enumerate(keys):
            if key.owner == "clock":
                self._data[d] = assembler.clock[key.name].ctypes.data, 1, 0
            elif key.member is None:
                at = column(key.name, key.owner) + sum(key.index)
                self._data[d] = self._packed[:, at].ctypes.data, 0, ROW_SIZE
            else:
                own = self._inputs[:, :, self._of_members.index(key)]
                self._data[d] = own.ctypes.data, self._inputs[0].size // LANES, len(self._of_members)
        self._structure.data, self._bound = self._data.ctypes.data, cast(Any, None)
        self._values: dict[int, tuple[object, list[Any]]] = {}
        self.nodes, self.rows = np.zeros((0, sum(counts)), int), np.zeros((0, ROW_SIZE))

    def written(self) -> Integrand:
        return self._assembler.written([self.term])

    def fill(self, rows: Array, memory: Array) -> None:
        """Take rows, and for each the unknowns and then the conjugates that Newton is to start from."""
        lanes, search, arrays, (first, second) = self.lanes, self._search, self.arrays, self.counts
        self.rows, unknowns = rows, len(self.evolving)
        lanes.shorten(len(rows))
        self._packed[:] = rows[lanes.patches].reshape(lanes.batches, LANES, -1).mT
        arrays["weight"][:, 0] = self._packed[:, column("weight")]
        arrays["weight"][-1, :, lanes.spare] = 0.0
        arrays["table"][:, 0, 0, :first] = self._packed[:, column("basis") :][:, :first]
        if second:
            arrays["table"][:, 0, 1, first:] = self._packed[:, column("basis", 1) :][:, :second]
        starts = search.first_nodes[rows[:, _PIECES].astype(int)].repeat(self.counts, axis=1)
        nodes = search.skin.nodes[starts + np.r_[:first, :second]]
        if nodes.shape != self.nodes.shape or (nodes != self.nodes).any():
            self.nodes, self._bound = nodes, None
        known = memory[lanes.patches].reshape(lanes.batches, 1, LANES, -1).mT
        arrays["a0"][:], self._last_y[:] = known[:, :, :unknowns], known[:, :, unknowns:].ravel()
        self.eased: Array | float = 0.0
        self._members = self._packed[:, column("member")].astype(int)
        self.guess()

    def bind(self, node_map: NodeMap, block_of: Callable[[Indices, Indices], Indices]) -> None:
        if self._bound is not node_map:
            super().bind(node_map, block_of)
            self._bound = node_map

    def take_stages(self, other: "ContactGroup") -> None:
        """Take the unknowns of the other's rows at every stage, where one here follows one there, and their
        linearisation: the least change of a slip that sticks would put its own on the branch that slides.
        """
        heirs = self._search.scene.heirs(other.rows, self.rows)
        order = np.argsort(other.arrays["a"][:, :, 0, 0].sum(axis=0).ravel()[: len(heirs)], kind="stable")
        order = order[heirs[order] >= 0]
        (batch, lane), (their_batch, their_lane) = np.divmod(heirs[order], LANES), np.divmod(order, LANES)
        for name in ("a", "y"):
            self.arrays[name][:, batch, 0, :, lane] = other.arrays[name][:, their_batch, 0, :, their_lane]
        self.assemble(self._assembler.address, self.address, True)
        same = (self.nodes[heirs[order]] == other.nodes[order]).all(axis=1)
        for name in ("B", "J", "inverse"):
            theirs = other.arrays[name][their_batch[same], ..., their_lane[same]]
            self.arrays[name][batch[same], ..., lane[same]] = theirs

    def ease(self, most: float, step: float) -> float:
        """Thin each row by as much as it starts deeper than its load explains, up to `most` gives, so that it
        is pushed out slowly. Returns the largest of those.
        """
        assembler, packed = self._assembler, self._packed
        self.observe(assembler.address, self.address, True, True)
        explained = np.log1p(self.arrays["a0"][:, 0, 0] / packed[:, column("contact_load")])
        pushed = 0.5 / (1 + 5 * packed[:, column("contact_time")] / step)
        self.eased = (-self.arrays["outputs"][0, :, 0, self.first_output("gap")] - explained - pushed).clip(
            0.0, most
        )
        packed[:, column("radius")] -= self.eased * packed[:, column("give")]
        return float(np.max(self.eased))

    def gaps(self) -> Array:
        """In gives, at the iterate."""
        self.observe(self._assembler.address, self.address, False, True)
        return (self.arrays["outputs"][-1, :, 0, self.first_output("gap")] - self.eased).ravel()[
            : len(self.rows)
        ]

    def loads(self) -> Array:
        return self.arrays["a"][-1, :, 0, 0].ravel()[: len(self.rows)]

    def loaded(self) -> Array:
        """For each row that carries a load at the iterate: its mark, and what `fill` takes."""
        last = np.concatenate([self.arrays["a"][-1], self.arrays["y"][-1]], axis=2)
        found = np.hstack([self.rows[:, :MARK], last[:, 0].mT.reshape(-1, last.shape[2])[: len(self.rows)]])
        return found[found[:, MARK] > 0]

    def _given(self, number: int) -> list[Any]:
        component = self._assembler.inputs.components[number]
        if self._values.get(number, (None,))[0] is not component:
            wholes = ((component.inputs.get(key.name), key) for key in self._of_members)
            values: list[Any] = [x[key.index[0]] if isinstance(x, tuple) else x for x, key in wholes]
            self._values[number] = (
                component,
                [x if x is None or x.constant is None else x.constant for x in values],
            )
        return self._values[number][1]

    def evaluate(self, times: Array, end_times: Array) -> None:
        numbers, inputs, shifts = (
            set(self._members.ravel().tolist()),
            self._assembler.inputs,
            self._search.scene.shifts,
        )
        plain, varying = np.zeros((len(inputs.components), len(self._of_members))), []
        for number in numbers:
            for i, (key, value) in enumerate(zip(self._of_members, self._given(number))):
                if isinstance(value, Profile):
                    varying.append((number, i, value))
                elif value is None:
                    moved = shifts[1, number, sum(key.index)] - shifts[0, number, sum(key.index)]
                    plain[number, i] = inputs.levels[number] if key.name == "level" else moved
                else:
                    plain[number, i] = value
        self._inputs[:] = plain[self._members].mT
        for number, i, value in varying:
            own = self._members == number
            s, length = (self._packed[:, column(name)][own] for name in ("s", "length"))
            if not value.uses_arc_length:  # as the search takes it
                length = self._search.grid.rods[self._search.terms[number].domain.rod].length
            self._inputs[:, :, i][:, own] = value(s, times, length)

    def routes(self, offsets: Mapping[str, int]) -> tuple[Indices, Indices, Array]:
        """Each force on a rod goes to the nearest node, per length of rod that the node stands for."""
        size, (cell_rows, lengths), found = sum(self.facts["outputs"].values()), self._search.cell_places, []
        batch, lane = np.divmod(np.arange(len(self.rows)), LANES)
        for side, name in enumerate(("contact", "counter_contact")):
            if self.counts[side] > 1:
                pieces, (nodes, weights) = self.rows[:, _PIECES[side]].astype(int), lobatto(self.counts[side])
                nearest = abs(self.rows[:, column("xi", side), None] - nodes).argmin(axis=1)
                source = (batch[:, None] * size + self.first_output(name) + np.arange(3)) * LANES + lane[
                    :, None
                ]
                target = offsets["contact_force"] + 3 * (cell_rows[pieces] + nearest)[:, None] + np.arange(3)
                share = self.rows[:, column("weight")] / (weights[nearest] * lengths[pieces])
                found.append((source.ravel(), target.ravel(), share.repeat(3)))
        return self._joined(found)


class ContactGroups:
    """Sorts rows by the code and the node counts that they need."""

    def __init__(self, assembler: Assembler, search: Search) -> None:
        self._assembler, self._search, components = assembler, search, assembler.inputs.components
        firsts: dict[Any, int] = {}
        self._leaders = np.zeros(len(components), int)
        for number, term in search.terms.items():
            self._leaders[number] = firsts.setdefault(
                (term.write, term.options, components[number].structure[1:]), number
            )
        self._groups: dict[tuple[int, int], ContactGroup] = {}

    def kinds(self, rows: Array) -> dict[int, Array]:
        """By a number that is the same in any run of the model."""
        counts = self._search.node_counts[rows[:, _PIECES].astype(int)]
        kinds = self._leaders[rows[:, 0].astype(int)] * 10_000 + counts @ [100, 1]
        found = sorted(set(kinds.tolist()))
        return {kind: rows[kinds == kind] if found[1:] else rows for kind in found}

    def filled(self, kind: int, rows: Array, old: Array | None) -> ContactGroup | None:
        """The group of this rank's own rows, whose loads are those of the old ones that they follow."""
        own = self._search.own[rows[:, column("key")].astype(int)]
        if not (batches := -(-int(own.sum()) // LANES)):
            return None
        if (kind, batches) not in self._groups:
            self._groups = {
                key: x for key, x in self._groups.items() if key[0] != kind or abs(key[1] - batches) < 4
            }
            term, counts = self._search.terms[kind // 10_000], divmod(kind % 10_000, 100)
            self._groups[kind, batches] = ContactGroup(self._assembler, self._search, term, counts, batches)
        group = self._groups[kind, batches]
        memory = np.zeros((len(rows) + 1, len(group.evolving) + group.facts["sizes"]["NM"]))
        if old is not None and len(old):
            old = old[old[:, MARK].argsort(kind="stable")]
            heirs = self._search.scene.heirs(old, rows) % len(memory)
            memory[heirs] = old[:, MARK:]
            memory[:, 0] = np.bincount(heirs, old[:, MARK], len(memory))
        group.fill(rows[own], memory[:-1][own])
        return group
