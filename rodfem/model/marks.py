"""How a component at a place shows in pictures: solids and arrows, as plain data for `Component.draw`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rodfem import lie
from rodfem.lie import Array
from rodfem.model.rod import Place, Rod
from rodfem.model.values import Profile

Mark = dict[str, Any]
_ARROWS, _SAMPLES = 9, 20_000


def solid(at: Place, shape: str, edges: ArrayLike, center: ArrayLike = (0, 0, 0), **more: bool) -> Mark:
    """A "box", "sphere", "cylinder" or "cone" that fills a box with these three edges, or edge lengths.

    The last two lie along the first edge. All is in section axes, or in the world's if `world`. The edges
    are in units of the rod's radius, unless they are its `true_size`; the centre is too if it is `beside`.
    """
    rows = np.diag(edges) if np.ndim(edges) == 1 else np.asarray(edges)
    where = {"rod": at.rod, "s": [at.s], "center": np.asarray(center, dtype=float).tolist()}
    return {"shape": shape, "edges": rows.astype(float).tolist(), **where, **more}


def link(at: Place, to: Place, offset: ArrayLike = (0, 0, 0)) -> Mark:
    """A line to the point at `offset`, in section axes, from another place."""
    end = {"rod": to.rod, "s": [to.s], "center": np.asarray(offset, dtype=float).tolist()}
    return {"shape": "link", "rod": at.rod, "s": [at.s], "to": end}


def arrows(
    quantity: str,
    rods: Sequence[Rod],
    s: float | None,
    values: Sequence[Profile],
    duration: float,
    **more: bool,
) -> list[Mark]:
    """A vector at one arc length or all along, in section axes or the `world`'s; two heads if a `couple`.

    Arrows of one `quantity` share a scale.
    """
    if all(value.constant == 0 for value in values):
        return []
    moving, marks = duration > 0 and any(value.uses_time for value in values), []
    count = np.clip(_SAMPLES // (_ARROWS * len(rods)), 2, 401)
    times = np.linspace(0.0, duration, count) if moving else np.zeros(1)
    for rod in rods:
        at = np.linspace(0, rod.length, _ARROWS) if s is None else np.array([s])
        zero = np.zeros((len(times), len(at)))
        vectors = np.stack([zero + value(at, times[:, None], rod.length) for value in values], axis=-1)
        where = {"rod": rod.name, "s": at.tolist(), "times": times.tolist(), "vectors": vectors.tolist()}
        marks.append({"shape": "arrow", "quantity": quantity, **where, **more})
    return marks


def stress_free_axes(rod: Rod, s: float) -> Array:
    return lie.axes(rod.shape.poses(np.array([s]))[1])[0]
