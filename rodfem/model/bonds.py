"""Bonds, which glue two parallel rods together along a stretch."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from rodfem.errors import InputError
from rodfem.forms import constraints
from rodfem.forms.section import Section
from rodfem.forms.term import Member, Seam, Term
from rodfem.model.component import Component, Host, place
from rodfem.model.marks import link, stress_free_axes
from rodfem.model.rod import Place, Rod
from rodfem.model.values import assign, positive

_PARALLEL = 0.99  # the least cosine between the rods
_SKEW = 0.25  # of the gap: the most that tied sections are apart lengthwise, since that resists bending
_DRAWN_LINKS = 9


@dataclass(frozen=True, eq=False)
class Bond(Component):
    """A joint that makes two rods' sections move as one, from a place on each and for some `length` on.

    By default that is as far as both rods go. They must run the same way.
    """

    first: Place
    second: Place
    length: float | None = None
    group: ClassVar[str] = "joints"
    # What a model asks of each of its joints.
    axis: ClassVar[None] = None
    holds: ClassVar[None] = None
    close: ClassVar[bool] = False
    shares_node: ClassVar[bool] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        place(self.first, "a bond's first place")
        place(self.second, "a bond's second place")
        if self.first.rod == self.second.rod:
            raise InputError(f"a bond needs two rods, but both its places are on {self.first.rod!r}")
        if self.length is not None:
            assign(self, length=positive(self.length, "length"))

    @property
    def constrains(self) -> bool:
        return True

    def places(self) -> tuple[Place, ...]:
        return self.first, self.second

    @property
    def rod_names(self) -> tuple[str, ...]:
        return self.first.rod, self.second.rod

    def _room(self, rods: Sequence[Rod]) -> float:
        return min(rod.length - at.s for rod in rods for at in self.places() if at.rod == rod.name)

    def ends(self, rods: Sequence[Rod]) -> list[Place]:
        """The places at which it ends, which need nodes as its starts do."""
        length = self.length or self._room(rods)
        return [rod.at(at.s + length) for at in self.places() for rod in rods if rod.name == at.rod]

    def check_in(self, model: Host) -> None:
        super().check_in(model)
        rods = self.rods_in(model)
        if not 0 < (length := self.length or self._room(rods)) <= self._room(rods) * (1 + 1e-9):
            raise InputError(
                f"a bond's rods go on together for {self._room(rods):g} from its places, so it cannot be "
                f"{length:g} long; start it earlier, or shorten it"
            )
        for way in np.linspace(0.0, min(length, self._room(rods)), _DRAWN_LINKS):
            one, other = (stress_free_axes(rod, at.s + way)[0] for rod, at in zip(rods, self.places()))
            if one @ other < _PARALLEL:
                raise InputError(
                    f"rods {self.first.rod!r} and {self.second.rod!r} are at an angle of "
                    f"{np.arccos(max(one @ other, -1.0)):.3g} at s = {self.first.s + way:g} of the first; a "
                    "bond needs them to run side by side, the same way"
                )
            here, there = (
                rod.shape.poses(np.array([at.s + way]))[0][0] for rod, at in zip(rods, self.places())
            )
            ahead, gap = abs(one @ (there - here)), np.linalg.norm(np.cross(one, there - here))
            if ahead > _SKEW * gap + 1e-6 * length:
                raise InputError(
                    f"a bond would tie s = {self.first.s + way:g} of rod {self.first.rod!r} to s = "
                    f"{self.second.s + way:g} of {self.second.rod!r}, which are {ahead:.3g} apart "
                    "lengthwise, and so stiffen them. Start it from places that are beside each other, and "
                    f"round a bend use a bond for each {_SKEW:g} rad or less"
                )

    def eased(self, model: Host) -> None:
        return None

    def terms(self, model: Host, number: int) -> Iterable[Term]:
        length, other = self.length or self._room(self.rods_in(model)), (self.second.rod, self.second.s)
        return [Term(Seam(f"seam {number}", self.first.rod, self.first.s, other, length), Bond._tie, number)]

    def _tie(self, section: Section, member: Member) -> None:
        constraints.tie(section, np.eye(3).tolist(), 0 * section.given("arm", 3), False)

    def draw(self, rods: Sequence[Rod], duration: float) -> dict[str, list[Any]]:
        ways = np.linspace(0.0, min(self.length or np.inf, self._room(rods)), _DRAWN_LINKS).tolist()
        pairs = ([Place(at.rod, at.s + way) for at in self.places()] for way in ways)
        return {"marks": [link(one, other) for one, other in pairs]}
