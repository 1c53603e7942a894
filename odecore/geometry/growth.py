"""How fast iterated brackets of a frame fill the space of velocities."""

from collections.abc import Callable

import numpy as np

from odecore.checks import TINY, Array
from odecore.errors import InputError
from odecore.numeric.evaluation import Batched, function
from odecore.numeric.graph import Graph, ca
from odecore.symbolic.sampling import generic_points, rank

MAX_OPERATIONS = 300_000
_EXTRA_DEPTH = 6
_RESIDUE = 1e-11


def growth_vector(
    q: Graph, frame: Graph, bracket: Callable[[Graph, Graph], Graph], points: Array, singular: bool
) -> tuple[int, ...]:
    """The ranks spanned by brackets of length 1, 2, ...

    At generic points a bracket that adds nothing can be dropped with all its descendants. At a point that
    may be `singular` it cannot, so all are kept until the generic rank is reached or the depth runs out.
    """
    ceiling = frame.size1()
    if singular:
        ceiling = growth_vector(q, frame, bracket, generic_points(q.numel()), False)[-1]
    generators = newest = ca.horzsplit(frame)
    span = _values(q, frame, points)
    points = points[np.isfinite(span).all(axis=(1, 2))]
    span = _values(q, frame, points)
    ranks = [rank(span)]
    while ranks[-1] < ceiling and newest and len(ranks) < ceiling + _EXTRA_DEPTH:
        _require_small(newest, len(generators), ranks)
        candidates, newest = (
            [bracket(generator, section) for section in newest for generator in generators],
            [],
        )
        for candidate in candidates:
            values = _values(q, candidate, points)
            size = np.maximum(np.abs(span).max(axis=(1, 2), keepdims=True), TINY)
            wider = np.concatenate([span, np.where(np.abs(values) > _RESIDUE * size, values, 0.0)], axis=2)
            if rank(wider) > rank(span):
                span = wider
                newest.append(candidate)
            elif singular and not candidate.is_zero():
                newest.append(candidate)
        ranks.append(rank(span))
    return tuple(ranks[: ranks.index(ranks[-1]) + 1])


def _values(q: Graph, sections: Graph, points: Array) -> Array:
    return Batched(function([q], [sections]))(points)[0]


def _require_small(sections: list[Graph], generators: int, ranks: list[int]) -> None:
    """Differentiation about triples an expression."""
    if 3 * generators * sum(map(ca.n_nodes, sections)) > MAX_OPERATIONS:
        raise InputError(
            f"brackets of length {len(ranks) + 1} exceed {MAX_OPERATIONS} operations; the ranks so far are "
            f"{ranks}. Test a smaller system"
        )
