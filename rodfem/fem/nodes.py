"""The nodes that a rank works on, under a DOLFINx index map."""

import dolfinx
import numpy as np

from rodfem.lie import Array, Indices
from rodfem.parallel import Comm, summed

_TAG = 1303


class NodeMap:
    """Collective, but for `local`. The `owned` nodes come first, then a ghost of each other that is
    `reached`.

    Nodes are given by their rows in a frame, of which there are `total`; `rows` keeps those.
    """

    def __init__(self, comm: Comm, owned: Indices, reached: Indices, total: int) -> None:
        self.comm, self.total, self.owned = comm, total, len(owned)
        ghosts = np.setdiff1d(reached, owned) if comm.size > 1 else owned[:0]
        self.rows = np.concatenate([owned, ghosts])
        self._order = np.argsort(self.rows)
        self._sorted = np.append(self.rows[self._order], -1)
        self.index_map = dolfinx.common.IndexMap(comm, len(owned))
        if comm.size > 1:
            wanted = np.unique(np.concatenate(comm.allgather(ghosts)))
            mine = np.isin(wanted, owned)
            answers = np.zeros((2, len(wanted)), dtype=np.int64)
            answers[0, mine], answers[1, mine] = (
                self.index_map.local_range[0] + self.local(wanted[mine]),
                comm.rank,
            )
            numbers, owners = summed(comm, answers)[:, np.searchsorted(wanted, ghosts)]
            self.index_map = dolfinx.common.IndexMap(
                comm, len(owned), numbers.copy(), owners.astype(np.int32), _TAG
            )
        self._vectors: dict[int, dolfinx.la.Vector] = {}

    def __len__(self) -> int:
        return len(self.rows)

    def local(self, rows: Indices) -> Indices:
        """Raises LookupError for a node that this rank does not have, so that none reaches compiled code."""
        places = np.searchsorted(self._sorted[:-1], rows)
        if (self._sorted[places] != rows).any():
            raise LookupError("a node is neither owned nor a ghost")
        return self._order[places]

    def gather(self, values: np.ndarray) -> np.ndarray:
        """An array (..., this rank's nodes, n) over all of a frame's rows."""
        result = np.zeros((*values.shape[:-2], self.total, values.shape[-1]), values.dtype)
        result[..., self.rows[: self.owned], :] = values[..., : self.owned, :]
        return summed(self.comm, result)

    def _vector(self, values: Array) -> dolfinx.la.Vector:
        size = int(np.prod(values.shape[1:]))
        if size not in self._vectors:
            self._vectors[size] = dolfinx.la.vector(self.index_map, size)
        self._vectors[size].array[:] = values.ravel()
        return self._vectors[size]

    def update_ghosts(self, values: Array) -> None:
        """Give the ghosts in an array (nodes, ...) their owners' values."""
        if self.comm.size > 1:
            (vector := self._vector(values)).scatter_forward()
            values[self.owned :] = vector.array.reshape(values.shape)[self.owned :]

    def accumulate(self, shares: Array) -> None:
        """Add each ghost's share to its owner's."""
        if self.comm.size > 1:
            (vector := self._vector(shares)).scatter_reverse(dolfinx.la.InsertMode.add)
            shares[: self.owned] = vector.array.reshape(shares.shape)[: self.owned]
