"""The sites of like rods as one array, so that their data is evaluated once for all of them."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from rodfem.fem.points import Points
from rodfem.fem.sites import Site
from rodfem.lie import Array, entry
from rodfem.model.shapes import Shape


@dataclass(frozen=True, eq=False)
class _LikePoints(Points):
    """The same points on all rods `named`. Data that differs among them has a first axis for them."""

    named: tuple[str, ...] = ()

    @cached_property
    def poses(self) -> tuple[Array, Array]:
        shapes = [self.grid.model.rod(name).shape for name in self.named]
        return Shape._poses_of(shapes, self.on.arc_length(self.cells, self.xi))

    def __getitem__(self, name: str) -> Any:
        if name == "node" and name not in self._known:
            nodes = np.array([self.grid.rods[rod].nodes for rod in self.named])
            self._known[name] = nodes[:, self.cells[:, None], self.nearest_node]
        return super().__getitem__(name)


class LikeSites:
    """Some of a group's sites, by their `numbers`."""

    def __init__(self, sites: Sequence[Site], numbers: list[int]) -> None:
        self.numbers, self._first = numbers, sites[numbers[0]]
        if len(numbers) > 1:
            (own,), named = self._first.sides, tuple(sites[i].sides[0].on.name for i in numbers)
            self._points = _LikePoints(own.on, own.cells, own.xi, own.grid, own.only, named)
            self._origins = own.grid.reference[np.array([sites[i].nodes[:, :1] for i in numbers])]

    def given(self, side: int, name: str, index: tuple[int, ...], order: int) -> Any:
        """As of one site, with a first axis for the sites where they differ."""
        if len(self.numbers) == 1:
            return self._first.given(side, name, index, order)
        if name == "arm" and not order:
            return entry(self._points["position"] - self._origins, index)
        return replace(self._first, sides=(self._points,)).given(side, name, index, order)


def _likeness(site: Site) -> Hashable:
    """Equal where `Points` gives the same, but for where the rod is placed."""
    (points, *others), model = site.sides, site.sides[0].grid.model
    if others or site.domain.data:
        return site
    name = points.on.name
    mesh = id(points.on.edges), points.cells.tobytes(), points.xi.tobytes()
    return model.typical[name], mesh, model.surroundings(name), model.filament_lengths[name]


def like_sites(sites: Sequence[Site]) -> list[LikeSites]:
    numbers: dict[Hashable, list[int]] = {}
    for i, site in enumerate(sites):
        numbers.setdefault(_likeness(site) if len(sites) > 1 else None, []).append(i)
    return [LikeSites(sites, own) for own in numbers.values()]
