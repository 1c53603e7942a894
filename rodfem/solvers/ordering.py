"""An order in which to eliminate nodes, with little fill."""

import ctypes
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from petsc4py import PETSc

from rodfem.kernels.compiler import compile_files
from rodfem.lie import Flags, Indices

_SOME_FILL = 1.3  # times the couplings, from which a network is worth a better order
_MUCH_WORK = 2e5  # products of blocks, from which nested dissection is worth its own cost


class Order(NamedTuple):
    """`later[first[k] : first[k + 1]]` has the later places that the k-th node touches, with fill."""

    nodes: Indices
    first: Indices
    later: Indices

    def work(self, interior: int) -> float:
        return float((np.diff(self.first[: interior + 1]).astype(float) ** 2).sum())


@cache
def _code() -> tuple[Any, Any]:
    code = compile_files("graph.c")
    return code.function("search", "pplppp", ctypes.c_long), code.function("fill", "llpppplpp", ctypes.c_long)


class _Graph:
    def __init__(self, count: int, patches: Sequence[Indices]) -> None:
        pairs = [own[:, :, None].astype(np.int64) * count + own[:, None, :] for own in patches]
        keys = np.sort(np.concatenate([np.arange(count) * (count + 1), *pairs], axis=None))
        self.count, keys = count, keys[np.diff(keys, prepend=-1) > 0]
        self.first = np.searchsorted(keys, count * np.arange(count + 1)).astype(np.int32)
        self.touched = (keys % max(count, 1)).astype(np.int32)

    def toward(self, seeds: Indices, last: Flags) -> Indices:
        """The nodes that are not `last`, farthest from the seeds first: no fill on a chain or a tree."""
        seeds, seen = seeds.astype(np.int32), 2 * last.astype(np.int8)
        order, (first, touched) = np.empty(self.count, np.int32), (self.first, self.touched)
        found = _code()[0](
            first.ctypes.data,
            touched.ctypes.data,
            len(seeds),
            seeds.ctypes.data,
            seen.ctypes.data,
            order.ctypes.data,
        )
        return order[:found][::-1]

    def by_petsc(self, kind: str, last: Flags) -> Indices:
        rows, number = np.arange(self.count).repeat(np.diff(self.first)), np.cumsum(~last) - 1
        inside, nodes = ~last[rows] & ~last[self.touched], np.flatnonzero(~last)
        csr = np.searchsorted(number[rows[inside]], np.arange(len(nodes) + 1)), number[self.touched[inside]]
        matrix = PETSc.Mat().createAIJ(
            len(nodes), csr=[x.astype(PETSc.IntType) for x in csr], comm=PETSc.COMM_SELF
        )
        return nodes[matrix.getOrdering(kind)[0].getIndices()]

    def filled(self, nodes: Indices, interior: int, most: float) -> Order | None:
        """None if it has more couplings than so many."""
        nodes, place, first = nodes.astype(np.int32), *np.empty((2, self.count + 1), np.int32)
        place[nodes], room = np.arange(self.count), len(self.touched)
        while True:
            later = np.empty(room := int(min(room, most)), np.int32)
            given = (array.ctypes.data for array in (self.first, self.touched, nodes, place))
            found = _code()[1](self.count, interior, *given, room, first.ctypes.data, later.ctypes.data)
            if found >= 0 or room >= int(min(most, 2**31)):
                return Order(nodes, first, later[:found].copy()) if found >= 0 else None
            room *= 4


def _ordered(patches: Sequence[Indices], kept: Flags, late: Flags) -> Order:
    graph, interior, last = _Graph(len(kept), patches), int((~kept).sum()), kept | late
    rest, couplings = (
        np.r_[np.flatnonzero(late & ~kept), np.flatnonzero(kept)],
        (len(graph.touched) - len(kept)) / 2,
    )
    nodes = np.r_[graph.toward(np.r_[np.flatnonzero(kept & ~late), np.flatnonzero(~last)], last), rest]
    best = graph.filled(nodes, interior, np.inf if last.all() else 16 * couplings)
    if best and (len(best.later) <= _SOME_FILL * couplings or last.all()):
        return best
    for kind in ("amd", "metisnd"):
        other = graph.filled(np.r_[graph.by_petsc(kind, last), rest], interior, np.inf)
        best = min(filter(None, (best, other)), key=lambda order: order.work(interior))
        if best.work(interior) < _MUCH_WORK:
            break
    assert best
    return best


def ordered(patches: Sequence[Indices], rows: Indices, kept: Flags, late: Flags) -> Order:
    """Each row of the `patches` couples its nodes. Those `kept` come last, after other `late` ones.

    It goes by their `rows` in a frame, so a rod is taken from its end to its start, where it is usually held.
    """
    by_row = np.argsort(rows).astype(np.int32)
    number = np.argsort(by_row)
    found = _ordered([number[own] for own in patches], kept[by_row], late[by_row])
    return found._replace(nodes=by_row[found.nodes])
