"""Rods that continue each other through joints, as one filament would."""

from collections.abc import Hashable, Iterable, Sequence
from itertools import combinations
from typing import TypeVar

from rodfem import lie
from rodfem.model.rod import Place, Rod

Item = TypeVar("Item", bound=Hashable)
_STRAIGHT = 0.99  # cosine of the kink through which a filament goes on at a fork


def connected(pairs: Iterable[Sequence[Item]]) -> list[list[Item]]:
    """The groups of items that the pairs join."""
    groups: dict[Item, list[Item]] = {}
    for pair in pairs:
        small, large = sorted((groups.setdefault(item, [item]) for item in pair), key=len)
        if small is not large:
            large += small
            groups.update(dict.fromkeys(small, large))
    return list({id(group): group for group in groups.values()}.values())


def filament_lengths(rods: Sequence[Rod], joined: Iterable[Sequence[Place]]) -> dict[str, float]:
    """By a rod's name. Two ends that meet alone are one filament; at a fork, those that lie in line are."""
    by_name, links = {rod.name: rod for rod in rods}, []

    def outward(end: Place) -> lie.Array:
        return (1 if end.s else -1) * lie.axes(by_name[end.rod].shape.poses(end.s)[1])[0]

    for junction in connected(joined):
        ends = [at for at in junction if at.s in (0.0, by_name[at.rod].length)]
        ways = {end: outward(end) for end in (ends if len(junction) > 2 else ())}
        for a, b in combinations(ends, 2):
            if len(junction) == 2 or (a in ways and b in ways and ways[a] @ ways[b] < -_STRAIGHT):
                links.append((a.rod, b.rod))
                ways = {end: way for end, way in ways.items() if end not in (a, b)}
    lengths = {rod.name: rod.length for rod in rods}
    for names in connected(links):
        lengths |= dict.fromkeys(names, sum(by_name[name].length for name in names))
    return lengths
