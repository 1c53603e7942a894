"""Like rods as one array of cells, so that thousands of them are read at once."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby

import numpy as np

from rodfem import lie
from rodfem.fem.layout import Layout, RodLayout
from rodfem.lie import Array

#: The most cells that are read at once.
CELLS_AT_ONCE = 2048


@dataclass(frozen=True, eq=False)
class Bundle:
    """Rods that follow each other in a layout from number `first` on, with one degree and count of cells."""

    rods: list[RodLayout]
    first: int

    @cached_property
    def edges(self) -> Array:
        """(rods, cells + 1)"""
        return np.array([on.edges for on in self.rods])

    @cached_property
    def on(self) -> RodLayout:
        """All their cells as those of one rod. Only its rows, nodes and shape mean anything."""
        if len(self.rods) == 1:
            return self.rods[0]
        nodes, shape = (np.concatenate([vars(on)[name] for on in self.rods]) for name in ("nodes", "shape"))
        return replace(self.rods[0], nodes=nodes, shape=shape)


def bundles(layout: Layout, most: int = CELLS_AT_ONCE) -> Iterator[Bundle]:
    """Of at most so many cells, unless one rod has more. Those of a bundle have the same fields."""
    fields, first = [set(field.rods) for field in layout.fields.values()], 0
    for _, alike in groupby(
        layout.rods.values(), lambda on: (on.nodes.shape, [on.name in x for x in fields])
    ):
        rods = list(alike)
        for at in range(0, len(rods), count := max(1, most // len(rods[0].nodes))):
            yield Bundle(rods[at : at + count], first + at)
        first += len(rods)


def nodal_displacements(pose: Array, home: Array) -> tuple[list[Array], Array, Array]:
    """Given the poses (frames, cells, nodes, 7) of nodes and their stress-free positions: their dual
    quaternions and positions, both measured from each cell's first node; and where that is.
    """
    arm = home - home[:, :1]
    moved = arm + (pose[..., 4:] - pose[:, :, :1, 4:])
    Q = lie.displacement(lie.split(pose[..., :4]), lie.split(arm), lie.split(moved))
    return Q, moved, home[:, 0] + pose[:, :, 0, 4:]
