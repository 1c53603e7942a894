"""The linear solve: each rank eliminates its interior nodes, and PETSc solves for those that remain.

What remains is every node that two ranks share, every node that a whole rod is coupled to, and at
least one node in all. Each rank solves that small system, so one reduction is all that is sent.
"""

import ctypes
import importlib
import math
from collections import deque
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

import numpy as np

from rodfem.discrete.compiler import Library
from rodfem.discrete.fields import aligned
from rodfem.discrete.group import declared
from rodfem.discrete.mesh import Indices, Mesh
from rodfem.lie import Array
from rodfem.parallel import summed

_WIDEST_FRONT = 32  # nodes; a wider one may belong to a network, whose loops would fill it in


class _Graph(ctypes.Structure):
    _fields_ = [
        *((name, ctypes.c_long) for name in ("nodes", "interior")),
        *((name, ctypes.c_void_p) for name in ("first", "later", "blocks")),
    ]


def _neighbours(patches: Iterable[Indices]) -> dict[int, set[int]]:
    neighbours: dict[int, set[int]] = {}
    for row in chain.from_iterable(part.tolist() for part in patches):
        for node in row:
            neighbours.setdefault(node, set()).update(row)
    return neighbours


def _toward(seeds: list[int], neighbours: dict[int, set[int]], kept: set[int]) -> list[int]:
    """The nodes not kept, farthest from the seeds first: no fill on a chain or a tree."""
    seen, order, widest = set(kept), [], 0
    for seed in [*seeds, *sorted(neighbours.keys() - kept)]:
        queue = deque([seed] if seed in kept or seed not in seen else [])
        if seed not in seen:
            seen.add(seed)
            order.append(seed)
        while queue:
            found = sorted(neighbours[queue.popleft()] - seen)
            seen.update(found)
            order += found
            queue += found
            widest = max(widest, len(queue))
    return order[::-1] if widest <= _WIDEST_FRONT else _by_minimum_degree(order, neighbours)


def _by_minimum_degree(nodes: list[int], neighbours: dict[int, set[int]]) -> list[int]:
    """An order with little fill on a network. SciPy gives it only as part of a factorisation."""
    from scipy.sparse import csc_array, linalg

    place = {node: k for k, node in enumerate(nodes)}
    pairs = [(k, place[j]) for i, k in place.items() for j in neighbours[i] if j in place]
    rows, columns = np.transpose(pairs)
    pattern = csc_array((np.where(rows == columns, len(nodes), 1.0), (rows, columns)))
    factors = linalg.splu(pattern, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
    return [nodes[k] for k in np.argsort(factors.perm_c)]


class Elimination:
    """Collective. `nodes` lists this rank's global nodes in elimination order, and `local` inverts it."""

    def __init__(self, mesh: Mesh, patches: Sequence[Indices], library: Library, block: int) -> None:
        self.comm, self.block = mesh.comm, block
        neighbours = _neighbours(patches)
        users = np.zeros(mesh.node_count, dtype=np.int32)
        users[list(neighbours)] = 1
        is_root = summed(self.comm, users) > 1
        is_root[mesh.first_extra :] = True
        is_root[0] |= not is_root[: mesh.first_extra].any()
        kept = [node for node in np.flatnonzero(is_root).tolist() if node in neighbours]
        interior = _toward([node for node in kept if node < mesh.first_extra], neighbours, set(kept))
        self.nodes, self.interior = np.array(interior + kept, dtype=np.int64), len(interior)
        self.local = np.full(mesh.node_count, -1)
        self.local[self.nodes] = np.arange(len(self.nodes))
        self._fill(neighbours)

        self.blocks = aligned(len(self.nodes) + 2 * len(self.later), block, block)
        self.vector = aligned(len(self.nodes), block)
        self._graph = _Graph(
            len(self.nodes), self.interior, *(a.ctypes.data for a in (self.first, self.later, self.blocks))
        )
        self._address, self._vector_address = ctypes.addressof(self._graph), self.vector.ctypes.data
        self._factor, self._reset = declared(library, "factor", "p"), declared(library, "reset", "pp")
        self._forward, self._backward = (declared(library, name, "ppl") for name in ("forward", "backward"))
        self._plan_root(np.flatnonzero(is_root))

    def _fill(self, neighbours: dict[int, set[int]]) -> None:
        local = self.local.tolist()
        later = [
            {j for j in map(local.__getitem__, neighbours[node]) if j > k}
            for k, node in enumerate(self.nodes.tolist())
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
        self._keys = self._earlier * len(rows) + self.later

    def block_of(self, rows: Indices, columns: Indices) -> Indices:
        low, high = np.minimum(rows, columns), np.maximum(rows, columns)
        edge = np.searchsorted(self._keys, low * len(self.nodes) + high)
        return low + np.where(rows == columns, 2 * self.first[low], 2 * edge + 1 + (rows > columns))

    def pattern(self, start: int = 0) -> tuple[Indices, Indices]:
        """Local rows and columns of the blocks among the nodes from `start` on."""
        diagonal, edges = np.arange(start, len(self.nodes)), slice(self.first[start], None)
        low, high = self._earlier[edges], self.later[edges]
        return np.concatenate([diagonal, low, high]), np.concatenate([diagonal, high, low])

    def _plan_root(self, roots: Indices) -> None:
        rows, columns = self.pattern(self.interior)
        self._root_blocks = self.block_of(rows, columns)
        self._root_rows = np.searchsorted(roots, self.nodes[self.interior :])
        keys = np.searchsorted(roots, self.nodes[rows]) * len(roots) + np.searchsorted(
            roots, self.nodes[columns]
        )
        all_keys = np.unique(np.concatenate(self.comm.allgather(keys)))
        self._root_places = np.searchsorted(all_keys, keys)
        self.root = _Root(*np.divmod(all_keys, len(roots)), self.block)

    def reset(self, shift: Array) -> None:
        self._reset(self._address, shift.ctypes.data)

    def factor(self) -> None:
        """Collective."""
        self._factor(self._address)
        values = self.root.values
        if self.comm.size > 1:
            values[:] = 0.0
        values[self._root_places] = self.blocks[self._root_blocks]
        summed(self.comm, values)
        self.root.factor()

    def solve(self, transposed: bool = False) -> None:
        """Collective: replace `vector`, each rank's share of a right-hand side, by the solution."""
        self._forward(self._address, self._vector_address, transposed)
        own, right = self.vector[self.interior :], self.root.right
        if self.comm.size == 1:
            right[:] = own
            own[:] = self.root.solve(transposed)
        else:
            right[:] = 0.0
            right[self._root_rows] = own
            summed(self.comm, right)
            own[:] = self.root.solve(transposed)[self._root_rows]
        self._backward(self._address, self._vector_address, transposed)

    def pivots(self) -> Array:
        """The inverted diagonal blocks of this rank's interior."""
        interior = np.arange(self.interior)
        return self.blocks[self.block_of(interior, interior)]


class _Root:
    """The system of the remaining nodes, in PETSc. Its options have the prefix `rodfem_`."""

    def __init__(self, rows: Indices, columns: Indices, block: int) -> None:
        PETSc: Any = importlib.import_module("petsc4py.PETSc")
        count = int(rows[-1]) + 1
        self.rows, self.columns, self._diagonal = rows, columns, np.flatnonzero(rows == columns)
        self.values = np.zeros((len(rows), block, block))  # by columns, as the ranks hold them
        self.right, self._solution, self._scale = np.zeros((3, count, block))
        self._csr = (
            np.searchsorted(rows, np.arange(count + 1)).astype(PETSc.IntType),
            columns.astype(PETSc.IntType),
        )
        self._matrix: Any = PETSc.Mat().createBAIJ(count * block, block, csr=self._csr, comm=PETSc.COMM_SELF)
        self._matrix.setOption(PETSc.Mat.Option.ROW_ORIENTED, False)
        self._vectors = [
            PETSc.Vec().createWithArray(a, comm=PETSc.COMM_SELF) for a in (self.right, self._solution)
        ]
        self._solver: Any = PETSc.PC().create(PETSc.COMM_SELF)
        self._solver.setOptionsPrefix("rodfem_")
        self._solver.setType("lu")
        self._solver.setFactorOrdering("qmd")
        self._solver.setFromOptions()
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
