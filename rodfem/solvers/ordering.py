"""An order in which to eliminate nodes, with little fill."""

from collections import deque
from collections.abc import Iterable
from itertools import chain

import numpy as np

from rodfem.lie import Indices

_WIDEST_FRONT = 32  # nodes; a wider one may belong to a network, whose loops would fill it in


def neighbours_in(patches: Iterable[Indices]) -> dict[int, set[int]]:
    neighbours: dict[int, set[int]] = {}
    for row in chain.from_iterable(part.tolist() for part in patches):
        for node in row:
            neighbours.setdefault(node, set()).update(row)
    return neighbours


def toward(seeds: list[int], neighbours: dict[int, set[int]], kept: set[int]) -> list[int]:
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
