"""A matrix in blocks, some of whose nodes are eliminated in place. Nothing here communicates."""

import ctypes
from collections.abc import Sequence

import numpy as np

from rodfem.kernels.compiler import Library
from rodfem.kernels.data import aligned
from rodfem.kernels.group import pointers
from rodfem.lie import Array, Flags, Indices
from rodfem.solvers.ordering import ordered


class _Graph(ctypes.Structure):
    _fields_ = [("nodes", ctypes.c_long), ("interior", ctypes.c_long), *pointers("first later node blocks")]


class Front:
    """Each row of the `patches` lists nodes that are coupled, and `rows` has their rows in a frame.

    Those that are `kept` are left with their Schur complement. `late` ones may be coupled to a whole rod and
    have no diagonal, so they go last.
    """

    def __init__(
        self, patches: Sequence[Indices], rows: Indices, kept: Flags, late: Flags, code: Library, block: int
    ) -> None:
        #: The nodes in the order of elimination, of which the first `interior` are not kept.
        self.order, self._first, self._later = ordered(patches, rows, kept, late)
        self.kept, count = np.flatnonzero(kept), len(kept)
        self.block, self.interior, self._place = block, count - len(self.kept), np.argsort(self.order)
        self._earlier = np.arange(count).repeat(np.diff(self._first))
        self._keys = np.append(self._earlier * count + self._later, -1)
        self.blocks, self.vector = aligned(count + 2 * len(self._later), block, block), aligned(count, block)
        arrays = (self._first, self._later, self.order, self.blocks)
        self._graph = _Graph(count, self.interior, *(array.ctypes.data for array in arrays))
        self.address, self._vector_address = ctypes.addressof(self._graph), self.vector.ctypes.data
        self._factor, self._reset = code.function("factor", "p"), code.function("reset", "pp")
        self._forward, self._backward = (code.function(name, "ppl") for name in ("forward", "backward"))
        self._product = code.function("product", "ppp")

    def block_of(self, rows: Indices, columns: Indices) -> Indices:
        """Of pairs of nodes. Raises LookupError for one that has none."""
        rows, columns = self._place[rows], self._place[columns]
        low = np.minimum(rows, columns)
        keys = low * len(self.order) + np.maximum(rows, columns)
        edge = np.searchsorted(self._keys[:-1], keys)
        if ((self._keys[edge] != keys) & (rows != columns)).any():
            raise LookupError("two nodes are not coupled in the matrix")
        return low + np.where(rows == columns, 2 * self._first[low], 2 * edge + 1 + (rows > columns))

    def pattern(self, start: int = 0) -> Indices:
        """The rows and the columns of the blocks among the nodes that are eliminated from `start` on."""
        diagonal, edges = np.arange(start, len(self.order)), slice(self._first[start], None)
        low, high = self._earlier[edges], self._later[edges]
        return self.order[np.array([np.r_[diagonal, low, high], np.r_[diagonal, high, low]])]

    @property
    def complement(self) -> Array:
        """The blocks among the kept nodes, which are the last."""
        return self.blocks[self.interior + 2 * self._first[self.interior] :]

    def complement_pairs(self) -> Indices:
        """(blocks, 2): their rows and columns, by place among `kept`."""
        pairs = self.pattern(self.interior)
        return np.searchsorted(self.kept, pairs.T[np.argsort(self.block_of(*pairs))])

    def reset(self, shift: Array) -> None:
        """Start a matrix with a number for each freedom of each node on its diagonal."""
        self._reset(self.address, shift.ctypes.data)

    def eliminate(self) -> None:
        self._factor(self.address)

    def forward(self, transposed: bool) -> None:
        self._forward(self.address, self._vector_address, transposed)

    def backward(self, transposed: bool) -> None:
        self._backward(self.address, self._vector_address, transposed)

    def multiply(self) -> None:
        """Replace `vector` by the matrix, as it was before the elimination, times it."""
        scratch = np.zeros_like(self.vector)
        self._product(self.address, self._vector_address, scratch.ctypes.data)

    def own_negative_pivots(self) -> int:
        interior = self.order[: self.interior]
        if (
            not self.interior
            or not np.isfinite(blocks := self.blocks[self.block_of(interior, interior)]).all()
        ):
            return 0
        scale = (abs(blocks.diagonal(0, 1, 2)) + 1e-300) ** -0.5
        values = np.linalg.eigvals(blocks * scale[:, :, None] * scale[:, None, :])
        return int(((values.real < 0) & (abs(values.imag) <= 1e-3 * abs(values.real))).sum())
