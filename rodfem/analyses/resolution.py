"""Whether the mesh resolves a mode, and the finer mesh on which to find out."""

from dataclasses import replace

import numpy as np

from rodfem.basis import gauss, highest_coefficient, lagrange, lobatto
from rodfem.fem.layout import Layout
from rodfem.lie import Flags
from rodfem.model.model import Model

#: The relative change on a finer mesh at which a frequency or a critical load is no answer.
UNRESOLVED = 0.01
_SUSPECT = 1e-4


def suspect(layout: Layout, shapes: np.ndarray) -> Flags:
    """For each of some shapes (modes, nodes, 6): whether much of it is in the cells' highest polynomial."""
    highest, whole = np.zeros((2, len(shapes)))
    for on in layout.rods.values():
        (xi, weights), h = gauss(on.degree + 1), np.diff(on.edges)
        nodal = shapes[:, on.nodes] / np.repeat([1, on.length], 3)
        values = lagrange(lobatto(on.degree + 1)[0], xi) @ nodal
        highest += (
            (abs(highest_coefficient(on.degree + 1) @ nodal) ** 2).sum(axis=-1) @ h / (2 * on.degree + 1)
        )
        whole += (weights @ abs(values) ** 2).sum(axis=-1) @ h
    return highest > _SUSPECT * whole


def refined(model: Model, layout: Layout) -> Model:
    return replace(
        model, rods=[replace(rod, elements=2 * len(layout.rods[rod.name].nodes)) for rod in model.rods]
    )
