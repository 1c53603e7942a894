"""How large and how quick the fields and internal states are, since nothing tells their units."""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from rodfem.kernels.group import Group
from rodfem.lie import Array, Indices
from rodfem.parallel import largest
from rodfem.solvers.system import System

_LEAST_RANGE = 1e-3  # of the largest value
_FAINT = 1e-4  # radians, rod lengths or strain: a variable's response to so little is as good as zero
Variable = tuple[str, int]


class Magnitudes:
    """Collective. Each component of a field or a state is judged against the range that it has covered.

    `record` has rows for the highest value, minus the lowest, and a floor on that range.
    """

    def __init__(self, system: System) -> None:
        self.system, grid = system, system.grid
        nodal = [(name, i) for name in grid.columns for i in range(math.prod(grid.layout.fields[name].shape))]
        states = {
            (f"state {name}", i)
            for c in system.model.components
            for name, shape in c.state_shapes.items()
            for i in range(math.prod(shape))
        }
        self._numbers = {variable: number for number, variable in enumerate(nodal + sorted(states))}
        self.any = bool(self._numbers)
        self.record = np.zeros((3, len(self._numbers))) - [[np.inf], [np.inf], [0.0]]
        brought = {field.name for field in system.model.fields if field._brought}
        self._judged = np.array([name not in brought for name, _ in self._numbers])
        self._states = [(group, own) for group in system.assembler.fixed if (own := self._unknowns(group))]

    def _unknowns(self, group: Group) -> dict[int, int]:
        """The number of the variable that each of a group's named unknowns is."""
        named = ((f"state {name}", unknowns) for _, name, unknowns in group.facts["states"])
        return {a: self._numbers[name, i] for name, unknowns in named for i, a in enumerate(unknowns)}

    def iterate(self) -> list[tuple[Indices, Array]]:
        """Not collective: variables' numbers, with their values (start and stages, points, variables)."""
        if not self._numbers:
            return []
        state, grid, found = self.system.state, self.system.grid, []
        for span in map(grid.span, grid.columns):
            here, columns = grid.lives[state.node_map.rows, span.start], slice(7 + span.start, 7 + span.stop)
            start = state.start[here, columns]
            found.append(
                (
                    np.arange(span.start, span.stop),
                    np.concatenate([[start], start + state.stages[:, here, columns]]),
                )
            )
        for group, own in self._states:
            values = np.concatenate([[group.arrays["a0"]], group.arrays["a"]])[..., list(own), :]
            found.append(
                (np.array(list(own.values())), values.swapaxes(-1, -2).reshape(len(values), -1, len(own)))
            )
        return found

    def _beside_range(self, now: list[tuple[Indices, Array]], changes: list[Array]) -> float:
        """The largest of some changes (..., variables) over its variable's range, the present values
        included.
        """
        seen = np.full((3, len(self._numbers)), -np.inf)
        for (numbers, values), change in zip(now, changes):
            for row, part in zip(seen, (values, -values, abs(change))):
                np.maximum.at(row, numbers, part.reshape(-1, len(numbers)).max(axis=0, initial=-np.inf))
        seen[np.isnan(seen)] = np.inf
        largest(self.system.comm, seen)
        self._extremes, self._changes = np.maximum(seen[:2], self.record[:2]), seen[2]
        return self._relative()

    def _range(self) -> Array:
        return np.maximum(self._extremes.sum(axis=0), _LEAST_RANGE * self._extremes.max(axis=0))

    def _shares(self) -> Array:
        with np.errstate(invalid="ignore", over="ignore"):
            shares = np.maximum(self._changes, 0.0) / np.maximum(self._range(), self.record[2]).clip(1e-300)
        return np.where(np.isnan(shares), np.inf, shares)

    def _relative(self) -> float:
        return float(self._shares().max())

    def most_changed(self) -> str:
        name = list(self._numbers)[self._shares().argmax()][0]
        return f"the internal {name}" if name.startswith("state ") else f"the field {name}"

    def drift(self, before: list[tuple[Indices, Array]]) -> float:
        """The relative change since an earlier iterate."""
        now = self.iterate()
        return self._beside_range(now, [a[1] - b[1] for a, b in zip(now, before)]) if self._numbers else 0.0

    def roughness(self, weights: Array) -> float:
        """The relative size of weights·(stages − start)."""
        if not self._numbers:
            return 0.0
        now = self.iterate()
        size = self._beside_range(
            now, [np.tensordot(weights, values[1:] - values[0], 1) * self._judged[i] for i, values in now]
        )
        # What grows from nothing looks alike in steps of any length, so its first one sets its scale.
        new = self.record[:2].sum(axis=0) <= 0
        self.record[2, new] = np.maximum(self.record[2], self._range())[new]
        return size

    def ranges(self) -> Array:
        """Not collective: a size for each variable, from the accepted steps."""
        self._extremes = self.record[:2]
        found = np.maximum(self._range(), self.record[2])
        return np.where(found > 0, found, 1.0)

    @cached_property
    def accelerated(self) -> Array:
        """For each component of a nodal field, whether a law reads its second derivative in time."""
        found = np.zeros(len(self._numbers))
        for _, by, order, *_ in (
            slope for group in self.system.assembler.fixed for slope in self._slopes(group)
        ):
            if by is not None and order == 2:
                found[by] = 1.0
        return largest(self.system.comm, found)[: self.system.grid.field_count]

    def keep(self) -> None:
        """Not collective: the values last seen are those of an accepted step."""
        if self._numbers:
            self.record[:2] = self._extremes

    def _slopes(self, group: Group) -> Iterator[tuple[int | None, int | None, int, float, bool]]:
        """For each entry of the laws' derivative: the variables of its row and column, its order in time,
        its largest size with lengths in units of the longest rod, and whether it is on the diagonal."""
        count, length = group.facts["sizes"]["NM"], self.system.grid.length.max()
        meanings: list[tuple[int | None, float]] = [
            (None, length**kind)
            if isinstance(kind, int)
            else (self._numbers[kind[0], kind[1]], length ** -kind[2])
            for kind in group.facts["kinds"]
        ]
        named = self._unknowns(group)
        meanings += [(named.get(a), float(a in named)) for a in range(len(group.evolving))]
        sizes = np.nan_to_num(abs(group.arrays["J"]), posinf=0.0).max(axis=(0, 1, 2, 4))
        for (row, column), size in zip(group.facts["entries"], sizes):
            order, at = (
                divmod(column, count)
                if column < 3 * count
                else divmod(column - 3 * count, len(group.evolving))
            )
            at += 0 if column < 3 * count else count
            yield (
                meanings[row][0],
                meanings[at][0],
                order,
                size * meanings[row][1] * meanings[at][1],
                row == at,
            )

    def _responses(self, sizes: Array) -> tuple[Array, Array, Array]:
        """By order in time, each variable's equation's slope in itself, and its change with everything else;
        and how far a unit of the variable moves the rod."""
        found = np.zeros((7, len(self._numbers)))
        soft = min(rod.softest_bending / rod.length**2 for rod in self.system.model.rods)
        for group in (group for group in self.system.assembler.fixed if not group.sites[0].domain.at_end):
            slopes = list(zip(group.facts["entries"], self._slopes(group)))
            stiffness = {
                row: size for (row, _), (_, _, order, size, diagonal) in slopes if diagonal and not order
            }
            for (row, _), (of, by, order, size, _) in slopes:
                if of is not None:
                    at, size = (
                        (order, size) if of == by else (3 + order, size * (1.0 if by is None else sizes[by]))
                    )
                    found[at, of] = max(found[at, of], size)
                elif by is not None:
                    found[6, by] = max(found[6, by], size / max(stiffness.get(row, 0.0), soft))
        largest(self.system.comm, found)
        return found[:3], found[3:6], found[6]

    def drift_above_rounding(self) -> float:
        """The last relative size again, allowing that a variable may hold nothing but the rounding of
        others.
        """
        own, others, _ = self._responses(
            np.minimum(self._extremes.max(axis=0), self.record[:2].max(axis=0)).clip(0.0)
        )
        rates = self.system.assembler.clock["per_step"].flat[0] ** np.arange(3.0)
        self.record[2] = np.maximum(
            self.record[2], _FAINT * (rates @ others) / np.where(rates @ own > 0, rates @ own, np.inf)
        )
        return self._relative()

    def slowest_rate(self) -> float:
        """The least at which a variable relaxes, by itself or through the rod. The system is assembled."""
        own, others, moves = self._responses(np.zeros(len(self._numbers)))
        rates = (own[0] + others[0] * moves) / np.where(own[1] > 0, own[1], np.inf)
        return float(min(rates[rates > 0], default=math.inf))
