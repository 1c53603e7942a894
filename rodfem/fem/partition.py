"""Which rank owns each cell."""

from collections.abc import Sequence

import numpy as np

from rodfem.lie import Indices


def _runs(sizes: Indices, order: Indices, ranks: int) -> Indices:
    """Even runs of cells along the rods in order, cut between rods if that costs under 2 % of a share."""
    ends = np.cumsum([0, *sizes[order]])
    cuts = ends[-1] * np.arange(1, ranks) / ranks
    nearest = ends[abs(ends[:, None] - cuts).argmin(axis=0)]
    cuts = np.where(abs(nearest - cuts) <= 0.02 * ends[-1] / ranks, nearest, np.ceil(cuts))
    shifts = ends[np.argsort(order)] - (np.cumsum(sizes) - sizes)
    return np.searchsorted(cuts, np.arange(ends[-1]) + shifts.repeat(sizes), side="right")


def owners(sizes: Sequence[int], joined: Sequence[Sequence[int]], ranks: int) -> Indices:
    """`sizes` counts each rod's cells, and `joined` lists the pairs of cells that a joint couples."""
    counts = np.array(sizes)
    listed = _runs(counts, np.arange(len(counts)), ranks)
    if ranks == 1 or not joined:
        return listed
    from scipy.sparse import coo_array, csgraph

    first, second = np.transpose(joined)
    rod = np.arange(len(counts)).repeat(counts)
    graph = coo_array((np.ones(len(first)), (rod[first], rod[second])), shape=(len(counts),) * 2)
    swept = _runs(counts, csgraph.reverse_cuthill_mckee(graph.tocsr()), ranks)
    return min(listed, swept, key=lambda owner: np.count_nonzero(owner[first] != owner[second]))
