"""An estimate of the position error that a mesh causes, from the shape that it interpolates."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from rodfem import lie
from rodfem.basis import gauss, highest_coefficient, lagrange, lagrange_slope, lobatto
from rodfem.fem.layout import Layout, RodLayout
from rodfem.lie import Array, Indices
from rodfem.parallel import Comm, together
from rodfem.results.bundles import CELLS_AT_ONCE, Bundle, bundles, nodal_displacements
from rodfem.results.lazy import LazyFrames, lazy


def _home(on: RodLayout, cells: Indices, xi: Array) -> Array:
    """(cells, points, 7)"""
    return lagrange(lobatto(on.shape.shape[1])[0], xi) @ on.shape[cells]


def _shape_strain(on: RodLayout, cells: Indices, xi: Array, pose: Array, reference: Array) -> Array:
    """The strain of the interpolated shape itself, (frames, cells, points, 6), times cell length."""
    nodal, nodes = np.array(nodal_displacements(pose, reference)[0]), lobatto(on.degree + 1)[0]
    Q, slope = (list(nodal @ basis(nodes, xi).T) for basis in (lagrange, lagrange_slope))
    arm = _home(on, cells, xi)[..., 4:] - reference[:, :1]
    return lie.join(lie.at_point(lie.body_twist(Q, slope), lie.split(arm)))


def _missed_twist(on: RodLayout, cells: Indices, data: LazyFrames) -> Array:
    """What the Gauss points miss of a stress-free shape that winds within a cell: a twist about the cell's
    end, per length.
    """
    rules = lobatto(on.shape.shape[1]), gauss(on.degree)
    xi, weights = np.r_[rules[0][0], rules[1][0]], np.r_[rules[0][1], -rules[1][1]]
    home, strain = (
        _home(on, cells, xi),
        lagrange(rules[1][0], xi) @ data.rows_of("strain", on.point_rows(cells)),
    )
    turn = home[..., :4] / np.linalg.norm(home[..., :4], axis=-1, keepdims=True)
    bend, slope = (lie.rotate(turn, part) for part in np.split(strain, 2, axis=-1))
    return weights @ np.concatenate(
        [bend, slope + np.cross(home[..., 4:] - on.shape[cells, -1:, 4:], bend)], axis=-1
    )


def _of_cells(layout: Layout, bundle: Bundle, cells: Indices, data: LazyFrames) -> Array:
    """(frames, cells, 15): drift, error inside, turning, the turn at both ends, and a missed twist."""
    on, k = bundle.on, bundle.on.degree
    (points, weights), (fine, fine_weights), nodes = gauss(k), lobatto(k + 3), on.nodes[cells]
    strain = _shape_strain(
        on, cells, np.r_[points, fine], data.rows_of("pose", nodes), layout.reference[nodes]
    )
    unseen = strain[:, :, k:] - lagrange(points, fine) @ strain[:, :, :k]
    found = np.zeros((*strain.shape[:2], 15))
    # What the Gauss points miss: its mean adds up along the rod, and the rest stays in its cell.
    found[..., 0] = np.linalg.norm(fine_weights @ unseen[..., :3], axis=-1)
    found[..., 1] = np.linalg.norm(unseen[..., 3:], axis=-1).max(axis=2)
    found[..., 2] = np.linalg.norm(strain[:, :, :k, :3], axis=-1) @ weights
    found[..., 3:9] = (lagrange(points, [0.0, 1.0]) @ strain[:, :, :k, :3]).reshape(*strain.shape[:2], 6)
    if (winds := np.ptp(on.shape[cells, :, :4], axis=1).max(axis=1) > 1e-3).any():
        found[:, winds, 9:] = _missed_twist(on, cells[winds], data)
    return found


def _of_rods(bundle: Bundle, cells: Array) -> Array:
    """(2, frames, rods), given `_of_cells` of them all."""
    k, h, length = bundle.on.degree, np.diff(bundle.edges), bundle.edges[:, -1]
    cells = cells.reshape(len(cells), *h.shape, -1)
    error = cells[..., 0].sum(axis=-1) / 2 + cells[..., 1].max(axis=-1) / (2 * (2 * k + 1) * length)
    if h.shape[1] > 3:
        ends = cells[..., 3:9] / h[..., None]
        jumps = (
            np.linalg.norm(ends[:, :, 1:, :3] - ends[:, :, :-1, 3:], axis=-1)
            * np.minimum(h[:, 1:], h[:, :-1]) ** 2
        )
        # The median ignores the true jumps at joints, point loads and changes of section.
        error += np.median(jumps, axis=-1) * (h.shape[1] if k == 1 else 1) ** 0.5 / (4 * (2 * k + 1) * length)
    shape = bundle.on.shape.reshape(*h.shape, -1, 7)
    if (winds := np.ptp(shape[..., :4], axis=2).max(axis=(1, 2)) > 1e-3).any():
        ends, missed = shape[:, :, -1, 4:] - shape[:, :1, -1, 4:], h[..., None] * cells[..., 9:]
        turn = np.cumsum(missed[..., :3], axis=2)
        moved = np.cumsum(missed[..., 3:] + np.cross(ends, missed[..., :3]), axis=2) + np.cross(turn, ends)
        # The stored shape itself is off by about its highest Legendre coefficient.
        highest = abs(highest_coefficient(shape.shape[2]) @ shape[..., 4:]).max(axis=(1, 2))
        error += winds * (np.linalg.norm(moved, axis=-1).max(axis=-1) + highest) / length
    return np.array([error, cells[..., 2].max(axis=-1)])


def mesh_errors(layout: Layout, data: Mapping[str, Any], comm: Comm | None) -> Array:
    """(2, frames, rods): the estimated error over length, and the most turning in a cell.

    With `comm` it is collective, and the ranks share the work on a large model.
    """
    every, frames = list(bundles(layout)), lazy(data)
    work = [
        (bundle, np.arange(first, min(first + CELLS_AT_ONCE, count)))
        for bundle in every
        for count in [bundle.edges.size - len(bundle.rods)]
        for first in range(0, count, CELLS_AT_ONCE)
    ]
    if comm and comm.size > 1 and len(layout.reference) > 4 * CELLS_AT_ONCE:
        with together(comm):
            own = [_of_cells(layout, *part, frames) for part in work[comm.rank :: comm.size]]
        dealt = comm.allgather(own)
        found = [dealt[i % comm.size][i // comm.size] for i in range(len(work))]
    else:
        found = [_of_cells(layout, *part, frames) for part in work]
    parts: dict[Bundle, list[Array]] = {}
    for (bundle, _), cells in zip(work, found):
        parts.setdefault(bundle, []).append(cells)
    return np.concatenate([_of_rods(x, np.concatenate(own, axis=1)) for x, own in parts.items()], axis=-1)
