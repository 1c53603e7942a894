"""Which rank owns each cell."""

import numpy as np

from rodfem.lie import Array, Indices


def _runs(sizes: Indices, order: Indices, ranks: int) -> Indices:
    """Even runs of cells along the rods in order, cut between rods if that costs under 2 % of a share."""
    ends = np.cumsum([0, *sizes[order]])
    cuts = ends[-1] * np.arange(1, ranks) / ranks
    nearest = ends[np.searchsorted((ends[1:] + ends[:-1]) / 2, cuts)]
    cuts = np.where(abs(nearest - cuts) <= 0.02 * ends[-1] / ranks, nearest, np.ceil(cuts))
    shifts = ends[np.argsort(order)] - (np.cumsum(sizes) - sizes)
    return np.searchsorted(cuts, np.arange(ends[-1]) + shifts.repeat(sizes), side="right")


def _bisected(centers: Array, weights: Indices, ranks: int) -> Indices:
    """The ranks of some points, halved again and again across their widest extent, as the elimination joins
    them.
    """
    if ranks == 1 or not len(centers):
        return np.zeros(len(centers), int)
    lower, order = (
        1 << (ranks - 1).bit_length() - 1,
        np.argsort(centers[:, np.ptp(centers, axis=0).argmax()], kind="stable"),
    )
    found, passed = np.empty(len(centers), int), weights[order].cumsum() - weights[order] / 2
    first, second = np.split(order, [np.searchsorted(passed, weights.sum() * lower / ranks)])
    found[first] = _bisected(centers[first], weights[first], lower)
    found[second] = lower + _bisected(centers[second], weights[second], ranks - lower)
    return found


def owners(sizes: Indices, joined: Indices, centers: Array, ranks: int, touching: bool) -> Indices:
    """`sizes` counts each rod's cells, and `joined` lists the pairs of cells that a node or a joint couples.

    `centers` are where the cells start. Many rods that are `touching` each other are dealt out by place.
    """
    rod, rods = np.arange(len(sizes)).repeat(sizes), np.arange(len(sizes))
    if touching and len(sizes) >= 8 * ranks and sizes.max() * 8 * ranks <= sizes.sum():
        middles = np.add.reduceat(centers, sizes.cumsum() - sizes) / sizes[:, None]
        found = [_bisected(middles, sizes, ranks)[rod]]
    else:
        found = [_runs(sizes, rods, ranks)]
    first, second = joined.T
    if (rod[first] != rod[second]).any():
        from scipy.sparse import coo_array, csgraph

        graph = coo_array((np.ones(len(first)), (rod[first], rod[second])), shape=(len(sizes),) * 2)
        found += [
            _runs(sizes, csgraph.reverse_cuthill_mckee(graph.tocsr()), ranks),
            _bisected(centers, np.ones_like(rod), ranks),
        ]
    return min(found, key=lambda owner: np.count_nonzero(owner[first] != owner[second]))
