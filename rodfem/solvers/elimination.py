"""Block elimination: each rank eliminates its own nodes, and all solve for those that ranks share.

That last system is small, so one reduction is all that is sent.
"""

import ctypes
import math
from collections.abc import Sequence
from itertools import chain

import numpy as np
from petsc4py import PETSc

from rodfem.fem.nodes import NodeMap
from rodfem.kernels.compiler import Library
from rodfem.kernels.data import aligned
from rodfem.kernels.group import pointers
from rodfem.lie import Array, Indices
from rodfem.parallel import summed
from rodfem.solvers.ordering import neighbours_in, toward


class _Graph(ctypes.Structure):
    _fields_ = [("nodes", ctypes.c_long), ("interior", ctypes.c_long), *pointers("first later node blocks")]


class Elimination:
    """Collective. `blocks` and `vector` hold this rank's share of a matrix and of a right-hand side.

    `patches` lists the nodes that are coupled. Those from `first_extra` on may be coupled to a whole
    rod and have no diagonal, so they go last.
    """

    def __init__(
        self, node_map: NodeMap, patches: Sequence[Indices], code: Library, block: int, first_extra: int
    ) -> None:
        self.comm, self.block, rows = node_map.comm, block, node_map.rows
        neighbours = neighbours_in([*patches, rows[:, None]])
        ghosts = (np.arange(len(rows)) >= node_map.owned).astype(float)
        node_map.accumulate(ghosts)
        shared = sorted(rows[ghosts > 0].tolist())
        late = sorted(rows[(ghosts == 0) & (rows >= first_extra)].tolist())
        interior = (
            toward([node for node in shared if node < first_extra], neighbours, {*shared, *late}) + late
        )
        #: The local nodes in the order of elimination, of which the first `interior` are not shared.
        self.order, self.interior = (
            node_map.local(np.array(interior + shared, dtype=int)).astype(np.int32),
            len(interior),
        )
        self._place = np.argsort(self.order)
        self._fill(interior + shared, neighbours)

        self.blocks, self.vector = (
            aligned(len(rows) + 2 * len(self.later), block, block),
            aligned(len(rows), block),
        )
        arrays = (self.first, self.later, self.order, self.blocks)
        self._graph = _Graph(len(rows), self.interior, *(array.ctypes.data for array in arrays))
        self._address, self._vector_address = ctypes.addressof(self._graph), self.vector.ctypes.data
        self._factor, self._reset = code.function("factor", "p"), code.function("reset", "pp")
        self._forward, self._backward = (code.function(name, "ppl") for name in ("forward", "backward"))
        self._product = code.function("product", "ppp")
        self.interface = self._plan_interface(rows) if self.comm.size > 1 else None

    def _fill(self, ordered: list[int], neighbours: dict[int, set[int]]) -> None:
        place = {node: k for k, node in enumerate(ordered)}
        later = [
            {j for j in map(place.__getitem__, neighbours[node]) if j > k} for k, node in enumerate(ordered)
        ]
        rows = []
        for k, touched in enumerate(later):
            rows.append(row := sorted(touched))
            for t, j in enumerate(row if k < self.interior else ()):
                later[j].update(row[t + 1 :])
                if j < self.interior:  # which passes the rest on when its turn comes
                    break
        self.first = np.cumsum([0, *map(len, rows)], dtype=np.int32)
        self.later = np.fromiter(chain.from_iterable(rows), dtype=np.int32)
        self._earlier = np.arange(len(rows)).repeat(np.diff(self.first))
        self._keys = np.append(self._earlier * len(rows) + self.later, -1)

    def block_of(self, rows: Indices, columns: Indices) -> Indices:
        """Of pairs of local nodes. Raises LookupError for one that has none."""
        rows, columns = self._place[rows], self._place[columns]
        low = np.minimum(rows, columns)
        keys = low * len(self.order) + np.maximum(rows, columns)
        edge = np.searchsorted(self._keys[:-1], keys)
        if ((self._keys[edge] != keys) & (rows != columns)).any():
            raise LookupError("two nodes are not coupled in the matrix")
        return low + np.where(rows == columns, 2 * self.first[low], 2 * edge + 1 + (rows > columns))

    def pattern(self, start: int = 0) -> tuple[Indices, Indices]:
        """Local rows and columns of the blocks among the nodes that are eliminated from `start` on."""
        diagonal, edges = np.arange(start, len(self.order)), slice(self.first[start], None)
        low, high = self._earlier[edges], self.later[edges]
        return self.order[np.concatenate([diagonal, low, high])], self.order[
            np.concatenate([diagonal, high, low])
        ]

    def _plan_interface(self, names: Indices) -> "_Interface | None":
        self._shared = self.order[self.interior :]
        if not len(everyone := np.unique(np.concatenate(self.comm.allgather(names[self._shared])))):
            return None
        rows, columns = self.pattern(self.interior)
        self._shared_blocks, self._shared_rows = (
            self.block_of(rows, columns),
            np.searchsorted(everyone, names[self._shared]),
        )
        keys = np.searchsorted(everyone, names[rows]) * len(everyone) + np.searchsorted(
            everyone, names[columns]
        )
        all_keys = np.unique(np.concatenate(self.comm.allgather(keys)))
        self._shared_places = np.searchsorted(all_keys, keys)
        return _Interface(*np.divmod(all_keys, len(everyone)), self.block)

    def reset(self, shift: Array) -> None:
        """Not collective: start a matrix with a number for each freedom of each node on its diagonal."""
        self._reset(self._address, shift.ctypes.data)

    def factor(self) -> None:
        """In place."""
        self._factor(self._address)
        if self.interface:
            self.interface.values[:] = 0.0
            self.interface.values[self._shared_places] = self.blocks[self._shared_blocks]
            summed(self.comm, self.interface.values)
            self.interface.factor()

    def solve(self, transposed: bool = False) -> None:
        """Replace `vector` by the solution, at ghosts too."""
        self._forward(self._address, self._vector_address, transposed)
        if self.interface:
            self.interface.right[:] = 0.0
            self.interface.right[self._shared_rows] = self.vector[self._shared]
            summed(self.comm, self.interface.right)
            self.vector[self._shared] = self.interface.solve(transposed)[self._shared_rows]
        self._backward(self._address, self._vector_address, transposed)

    def multiply(self) -> None:
        """Not collective: replace `vector` by this rank's share of the factored matrix times it."""
        scratch = np.zeros_like(self.vector)
        self._product(self._address, self._vector_address, scratch.ctypes.data)

    def negative_pivots(self) -> int:
        """For a symmetric matrix, the number of its negative eigenvalues."""
        interior = self.order[: self.interior]
        count = summed(self.comm, np.array([_negative(self.blocks[self.block_of(interior, interior)])]))[0]
        return int(count) + (_negative(self.interface.dense()[None]) if self.interface else 0)


def _negative(blocks: Array) -> int:
    if not blocks.size or not np.isfinite(blocks).all():
        return 0
    scale = (abs(blocks.diagonal(0, 1, 2)) + 1e-300) ** -0.5
    values = np.linalg.eigvals(blocks * scale[:, :, None] * scale[:, None, :])
    return int(((values.real < 0) & (abs(values.imag) <= 1e-3 * abs(values.real))).sum())


class _Interface:
    """The system of the shared nodes, whole on each rank, in PETSc's LU."""

    def __init__(self, rows: Indices, columns: Indices, block: int) -> None:
        count = int(rows[-1]) + 1
        self.rows, self.columns, self._diagonal = rows, columns, np.flatnonzero(rows == columns)
        self.values = np.zeros((len(rows), block, block))  # by columns, as the ranks hold them
        self.right, self._solution, self._scale = np.zeros((3, count, block))
        self._csr = (
            np.searchsorted(rows, np.arange(count + 1)).astype(PETSc.IntType),
            columns.astype(PETSc.IntType),
        )
        self._matrix = PETSc.Mat().createBAIJ(count * block, block, csr=self._csr, comm=PETSc.COMM_SELF)
        self._matrix.setOption(PETSc.Mat.Option.ROW_ORIENTED, False)
        self._vectors = [
            PETSc.Vec().createWithArray(a, comm=PETSc.COMM_SELF) for a in (self.right, self._solution)
        ]
        self._solver = PETSc.PC().create(PETSc.COMM_SELF)
        self._solver.setType("lu")
        self._solver.setFactorOrdering("qmd")
        self._solver.setOperators(self._matrix)
        self._usable = False

    def factor(self) -> None:
        self._usable = math.isfinite(self.values.sum())
        if not self._usable:
            return
        # A diagonal near one makes the pivoting independent of the model's units. It is taken afresh
        # each time, or a restored run would round differently.
        self._scale = (abs(self.values[self._diagonal].diagonal(0, 1, 2)) + 1e-300) ** -0.5
        weights = self._scale[self.columns, :, None] * self._scale[self.rows, None, :]
        self._matrix.setValuesBlockedCSR(*self._csr, self.values * weights)
        self._matrix.assemble()
        self._solver.setUp()
        if self._solver.getFailedReason():
            self._solver.setFailedReason(0)
            self._usable = False

    def solve(self, transposed: bool) -> Array:
        if not self._usable:
            return np.full_like(self.right, np.nan)
        self.right *= self._scale
        (self._solver.applyTranspose if transposed else self._solver.apply)(*self._vectors)
        return self._solution * self._scale

    def dense(self) -> Array:
        count, block = self.right.shape
        matrix = np.zeros((count, block, count, block))
        matrix[self.rows, :, self.columns, :] = self.values.swapaxes(1, 2)
        return matrix.reshape(count * block, -1)
