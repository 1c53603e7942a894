"""A result's sections as data: from its model, or from what its file keeps in place of that."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from rodfem import lie
from rodfem.basis import gauss, lagrange
from rodfem.errors import InputError
from rodfem.fem.layout import Layout
from rodfem.fem.meshing import like_rods
from rodfem.fem.points import PROPERTIES, Stations
from rodfem.lie import Array
from rodfem.model.model import Model
from rodfem.model.rod import Rod

#: For each rod, its properties at the Gauss points, or at one if they are the same at all.
Sections = Mapping[str, Mapping[str, Array]]


@dataclass(frozen=True, eq=False)
class StoredPoints(Stations):
    """One point to a patch. Its properties are the `rod`'s or, with none, `stored` at the Gauss points."""

    rod: Rod | None = None
    stored: Mapping[str, Array] | None = None

    def __getitem__(self, name: str) -> Any:
        if name in ("frame", "arm"):
            turn, position = self.on.stress_free(self.cells, self.xi[:, 0])
            return (lie.axes(turn).swapaxes(-1, -2) if name == "frame" else position)[:, None]
        if name not in PROPERTIES:
            return {"s": self.s, "length": self.length, "cell_length": self.cell_length}[name]
        if self.rod is not None:
            return PROPERTIES[name](self.rod, self.s)
        if not self.stored or name not in self.stored:
            raise InputError(
                f"this result does not keep the {name} of rod {self.on.name!r}; give it as a parameter"
            )
        values = np.broadcast_to(
            self.stored[name], (len(self.on.nodes), self.on.degree, *self.stored[name].shape[2:])
        )
        return np.einsum("pqn,pn...->pq...", lagrange(gauss(self.on.degree)[0], self.xi), values[self.cells])


def gauss_points(
    layout: Layout, name: str, rod: Rod | None, sections: Sections
) -> tuple[StoredPoints, Array]:
    on, (xi, weights) = layout.rods[name], gauss(layout.rods[name].degree)
    points = StoredPoints(
        on, on.cells.repeat(on.degree), np.tile(xi, len(on.nodes))[:, None], rod, sections.get(name)
    )
    return points, points.cell_length[:, 0] * np.tile(weights, len(on.nodes))


def sections_of(layout: Layout, model: Model) -> Sections:
    """What a file keeps, so that a functional can be integrated without the model."""
    found: dict[str, dict[str, Array]] = {}
    for rod, *others in like_rods(model, {name: on.edges for name, on in layout.rods.items()}):
        points, own = gauss_points(layout, rod.name, rod, {})[0], {}
        for name in ("stiffness", "mass", "radius")[: 2 + (rod.section is not None)]:
            values = PROPERTIES[name](rod, points.s.reshape(-1, rod.degree))
            own[name] = values if np.ptp(values, axis=(0, 1)).any() else values[:1, :1]
        found |= {alike.name: own for alike in (rod, *others)}
    return found
