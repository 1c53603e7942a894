"""Cutting a model's rods into cells, and naming their nodes in a way that no partition changes."""

from collections.abc import Iterable, Mapping
from functools import cache

import numpy as np

from rodfem.basis import lobatto
from rodfem.errors import InputError
from rodfem.fem.layout import RodLayout
from rodfem.lie import Array, Indices
from rodfem.model.bonds import Bond
from rodfem.model.model import Model
from rodfem.model.rod import Place, Rod
from rodfem.model.shapes import Shape

_SAME_PLACE = 1e-7  # of the rod's length: a shorter element would cost more digits than it gains
#: The stress-free shape is kept at this many more points in a cell than the solution has.
_EXTRA_SAMPLES = 6


def _edges(rod: Rod, required: Iterable[float], fewest: int) -> Array:
    """Cells as even as the required nodes allow."""
    marks = [0.0]
    for s in sorted([*required, *rod.all_breaks]):
        if min(s - marks[-1], rod.length - s) > _SAME_PLACE * rod.length:
            marks.append(s)
    marks.append(rod.length)
    spans = np.diff(marks)
    counts = np.maximum(1, np.floor(spans / rod.length * rod.elements + 1e-9).astype(int))
    while counts.sum() < rod.elements:
        counts[np.argmax(spans / counts)] += 1
    counts = np.maximum(counts, fewest)
    pieces = [np.linspace(a, b, count + 1)[:-1] for a, b, count in zip(marks, marks[1:], counts)]
    return np.concatenate([*pieces, [rod.length]])


def first_seen(labels: Indices) -> Indices:
    """The labels renumbered from 0 in order of first appearance."""
    _, first, inverse = np.unique(labels, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[inverse].reshape(np.shape(labels))


def united(count: int, pairs: Iterable[Iterable[int]]) -> Indices:
    """For each of so many items, the first of those that the pairs join it to."""
    labels, joined = np.arange(count), []

    def root(item: int) -> int:
        while labels[item] != item:
            item = labels[item]
        return item

    for pair in pairs:
        low, high = sorted(map(root, pair))
        labels[high] = low
        joined.append(high)
    labels[joined] = [root(item) for item in joined]
    return labels


def _vertices(model: Model, edges: dict[str, Array]) -> Indices:
    """The two of each cell. A rigid joint makes two vertices one."""
    starts = np.cumsum([0, *map(len, edges.values())])
    first = dict(zip(edges, starts.tolist()))

    def vertex(place: Place) -> int:
        return first[place.rod] + int(abs(edges[place.rod] - place.s).argmin())

    labels = united(starts[-1], (map(vertex, j.places()) for j in model.joints if j.shares_node))
    left = np.delete(np.arange(starts[-1]), starts[1:] - 1)
    cells = np.stack([labels[left], labels[left + 1]], axis=1)
    if (cells[:, 0] == cells[:, 1]).any():
        raise InputError("rigid joints tie both ends of one element together; use more elements")
    return cells


def cut(model: Model) -> tuple[dict[str, Array], Indices]:
    """The arc lengths of the ends of each rod's cells, and all cells' vertices."""
    required: dict[str, list[float]] = {rod.name: [] for rod in model.rods}
    for component in model.components:
        for place in component.places():
            required[place.rod].append(place.s)
        for rod in model.rods_of(component):
            required[rod.name] += component.breaks(rod.length)
            required[rod.name] += component.echoes(rod.length) if model.release > 1 else []
    for bond in (joint for joint in model.joints if isinstance(joint, Bond)):
        for place in bond.ends(model.rods_of(bond)):
            required[place.rod].append(place.s)
    # No two cells of a mesh may share both vertices. So a loop needs three, and of twins one is halved.
    looped = {j.first.rod for j in model.joints if j.shares_node and j.first.rod == j.second.rod}
    known = cache(_edges)  # like rods get one array
    edges = {
        name: known(rod, frozenset(required[name]), 3 if name in looped else 1)
        for name, rod in model.typical.items()
    }
    cells = _vertices(model, edges)
    twin = np.full(len(cells), bool(model.joints))
    if model.joints:
        twin[np.unique(np.sort(cells, axis=1), axis=0, return_index=True)[1]] = False
    if not twin.any():
        return edges, cells
    for (name, e), own in zip(edges.items(), np.split(twin, np.cumsum([len(e) - 1 for e in edges.values()]))):
        edges[name] = np.union1d(e, (e[1:] + e[:-1])[own] / 2) if own.any() else e
    return edges, _vertices(model, edges)


def _outline(rod: Rod) -> tuple[Array, Array]:
    if rod.section is None:
        return np.zeros(0), np.zeros((0, 0, 2))
    sides = np.add.outer(rod.all_breaks, [-1e-9 * rod.length, 1e-9 * rod.length])
    at = np.union1d(np.linspace(0, rod.length, 65), sides)
    outline = rod.section.outline(at, rod.length)
    return (at, outline) if np.ptp(outline, axis=0).any() else (at[[0, -1]], outline[[0, -1]])


def like_rods(model: Model, edges: Mapping[str, Array]) -> list[list[Rod]]:
    """The rods, in sets that differ only in name and place, and that `cut` has cut alike."""
    found: dict[tuple[Rod, int], list[Rod]] = {}
    for rod in model.rods:
        found.setdefault((model.typical[rod.name], id(edges[rod.name])), []).append(rod)
    return list(found.values())


def _node_numbers(cells: Indices, degrees: Indices) -> Indices:
    """Of all cells' nodes, end to end."""
    ends = np.cumsum(degrees + 1)
    labels = cells.max() + 1 + np.arange(ends[-1])
    labels[ends - degrees - 1], labels[ends - 1] = cells.T
    return first_seen(labels)


def rod_layouts(model: Model) -> dict[str, RodLayout]:
    """Nodes are named in the order in which the rods' cells first reach them."""
    (edges, cells), drawn = cut(model), {}
    numbers = _node_numbers(
        cells, np.repeat([rod.degree for rod in model.rods], [len(e) - 1 for e in edges.values()])
    )
    for alike in like_rods(model, edges):
        e, xi, outline = (
            edges[alike[0].name],
            lobatto(alike[0].degree + 1 + _EXTRA_SAMPLES)[0],
            _outline(alike[0]),
        )
        poses = Shape._poses_of([rod.shape for rod in alike], e[:-1, None] * (1 - xi) + e[1:, None] * xi)
        drawn.update(
            {rod.name: (shape, *outline) for rod, shape in zip(alike, np.concatenate(poses[::-1], axis=-1))}
        )
    rods, points, cell_nodes = {}, 0, 0
    for rod, e in zip(model.rods, edges.values()):
        nodes = numbers[cell_nodes:][: (len(e) - 1) * (rod.degree + 1)].reshape(len(e) - 1, -1)
        rods[rod.name] = RodLayout(rod.name, e, nodes, points, cell_nodes, *drawn[rod.name])
        points, cell_nodes = points + len(nodes) * rod.degree, cell_nodes + nodes.size
    return rods
