"""Long arrays that no rank holds whole: each has a run of whole blocks of rows."""

from dataclasses import dataclass

import numpy as np

from rodfem.lie import Array, Indices
from rodfem.parallel import Comm

#: Rows. A file has a checksum for each block, so it is the same whichever ranks write it.
BLOCK = 1024


def block_count(rows: int) -> int:
    return -(-rows // BLOCK)


def cuts(rows: int, ranks: int) -> Indices:
    """The first row of each rank, and then the count."""
    return np.minimum(BLOCK * -(-block_count(rows) * np.arange(ranks + 1) // ranks), rows)


@dataclass(frozen=True, eq=False)
class Slab:
    """The rows from `first` on, of an array that has `rows`."""

    values: Array
    first: int
    rows: int

    def fetch(self, comm: Comm, wanted: Indices) -> Array:
        """Collective: any rising rows of the whole array."""
        if comm.size == 1:
            return self.values[wanted]
        asked = comm.alltoall(np.split(wanted, np.searchsorted(wanted, cuts(self.rows, comm.size)[1:-1])))
        return np.concatenate(comm.alltoall([self.values[rows - self.first] for rows in asked]))


def delivered(comm: Comm, owners: Indices, places: Indices, values: Array, size: int) -> Array:
    """Collective: this rank's array of a size, in which each of all ranks' values is added at its place."""
    away = np.flatnonzero(owners != comm.rank)
    away = away[np.argsort(owners[away], kind="stable")]
    ends = np.searchsorted(owners[away], np.arange(1, comm.size))
    received = comm.alltoall([(places[part], values[part]) for part in np.split(away, ends)])
    found = np.bincount(np.where(owners == comm.rank, places, size), values, size + 1).astype(
        float, copy=False
    )
    for at, shares in received:
        np.add.at(found, at, shares)
    return found[:size]
