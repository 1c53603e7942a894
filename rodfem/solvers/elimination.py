"""Block elimination over the ranks, as a binary tree of fronts.

Each rank eliminates its own nodes. Neighbouring groups of ranks then add their Schur complements, and the
first rank of the two eliminates the nodes that no other group has.
"""

import weakref
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rodfem.fem.nodes import NodeMap
from rodfem.kernels.compiler import Library
from rodfem.lie import Array, Indices
from rodfem.parallel import summed
from rodfem.solvers.front import Front

_TAG = 1304


class _Boundary(NamedTuple):
    """A front's kept nodes: their rows in a frame, the ranks that have each, how many of those the front
    stands for; and the pairs of them that its blocks couple.
    """

    rows: Indices
    ranks: Indices
    seen: Indices
    pairs: Indices


class _Merger(Front):
    """The sum of what two fronts have kept: one `below` on this rank, and one on the rank `other`."""

    def __init__(
        self, below: Front, parts: Sequence[_Boundary], other: int, code: Library, first_extra: int
    ) -> None:
        names, ranks, seen = (np.concatenate(column) for column in list(zip(*parts))[:3])
        rows, first, which = np.unique(names, return_index=True, return_inverse=True)
        self.nodes, seen = np.split(which, [len(parts[0].rows)]), np.bincount(which, seen).astype(int)
        pairs, kept = [nodes[part.pairs] for nodes, part in zip(self.nodes, parts)], seen < ranks[first]
        super().__init__(pairs, rows, kept, rows >= first_extra, code, below.block)
        self.below, self.other, self.places = (
            weakref.proxy(below),
            other,
            [self.block_of(*own.T) for own in pairs],
        )
        self.boundary = _Boundary(rows[kept], ranks[first][kept], seen[kept], self.complement_pairs())
        self.received = np.empty((len(self.nodes[1]), below.block))

    def add(self, theirs: Array) -> None:
        self.blocks.fill(0.0)
        self.blocks[self.places[1]] = theirs
        self.blocks[self.places[0]] += self.below.complement


class Elimination(Front):
    """Collective. `blocks` and `vector` hold this rank's share of a matrix and of a right-hand side.

    `patches` lists the nodes that are coupled, by their rows in a frame. Those from `first_extra` on go last.
    """

    def __init__(
        self, node_map: NodeMap, patches: Sequence[Indices], code: Library, block: int, first_extra: int
    ) -> None:
        self._node_map, self.comm, rows = node_map, node_map.comm, node_map.rows
        ranks = np.ones(len(rows))
        node_map.accumulate(ranks)
        node_map.update_ghosts(ranks)
        super().__init__([*map(node_map.local, patches)], rows, ranks > 1, rows >= first_extra, code, block)
        self.mergers: list[_Merger] = []
        #: The rank that takes what the last front here keeps, if it keeps anything.
        self._parent = -1
        if self.comm.size > 1:
            self._tree = node_map.index_map.comm  # its own copy, on which no user's message travels
            own = _Boundary(
                rows[self.kept],
                ranks[self.kept].astype(int),
                np.ones_like(self.kept),
                self.complement_pairs(),
            )
            self._plan(own, code, first_extra)

    @property
    def _top(self) -> Front:
        return self.mergers[-1] if self.mergers else self

    def _plan(self, own: _Boundary, code: Library, first_extra: int) -> None:
        rank, stride = self.comm.rank, 1
        while stride < self.comm.size and not rank & stride:
            if (other := rank + stride) < self.comm.size and len(
                (theirs := self._tree.recv(source=other, tag=_TAG)).rows
            ):
                self.mergers.append(merger := _Merger(self._top, (own, theirs), other, code, first_extra))
                own = merger.boundary
            stride *= 2
        if rank:
            self._tree.send(own, rank - stride, _TAG)
            self._parent = rank - stride if len(own.rows) else -1

    def factor(self) -> None:
        """In place."""
        self.eliminate()
        for merger in self.mergers:
            self._tree.Recv(
                theirs := np.empty((len(merger.places[1]), self.block, self.block)), merger.other, _TAG
            )
            merger.add(theirs)
            merger.eliminate()
        if self._parent >= 0:
            self._tree.Send(self._top.complement, self._parent, _TAG)

    def solve(self, transposed: bool = False) -> None:
        """Replace `vector` by the solution, at ghosts too."""
        self.forward(transposed)
        for merger in self.mergers:
            self._tree.Recv(merger.received, merger.other, _TAG)
            merger.vector.fill(0.0)
            merger.vector[merger.nodes[1]] = merger.received
            merger.vector[merger.nodes[0]] += merger.below.vector[merger.below.kept]
            merger.forward(transposed)
        if self._parent >= 0:
            self._tree.Send(shared := self._top.vector[self._top.kept], self._parent, _TAG)
            self._tree.Recv(shared, self._parent, _TAG)
            self._top.vector[self._top.kept] = shared
        for merger in reversed(self.mergers):
            merger.backward(transposed)
            self._tree.Send(merger.vector[merger.nodes[1]], merger.other, _TAG)
            merger.below.vector[merger.below.kept] = merger.vector[merger.nodes[0]]
        self.backward(transposed)

    def negative_pivots(self) -> int:
        """For a symmetric matrix, the number of its negative eigenvalues."""
        count = sum(front.own_negative_pivots() for front in (self, *self.mergers))
        return int(summed(self.comm, np.array([count]))[0])
