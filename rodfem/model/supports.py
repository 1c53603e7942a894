"""Supports, which tie a place to the world."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cache
from typing import Any, ClassVar

import numpy as np

from rodfem import lie
from rodfem.errors import InputError
from rodfem.forms import constraints
from rodfem.forms.section import Section
from rodfem.forms.term import Member, Term
from rodfem.model.actuators import ZERO, Vector
from rodfem.model.component import Component, Host, Input, choice, holding, place
from rodfem.model.marks import solid, stress_free_axes
from rodfem.model.rod import Place, Rod
from rodfem.model.values import Profile, assign, items, profiles

FREEDOMS = ("rx", "ry", "rz", "x", "y", "z")


@dataclass(frozen=True, eq=False)
class AtPlace(Component):
    at: Place
    resists: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        place(self.at, "at")

    def places(self) -> tuple[Place, ...]:
        return (self.at,)


@cache
def _held(fixed: tuple[str, ...]) -> tuple[Profile, ...]:
    return profiles([float(freedom in fixed) for freedom in FREEDOMS], "fixed", 6)


@dataclass(frozen=True, eq=False)
class Support(AtPlace):
    """Holds the `fixed` freedoms of a place at its initial pose, or drives them from there.

    `displacement` and `rotation` (a rotation vector, of any number of turns) may depend on time,
    and rise with the load factor. They and the freedoms are in `"world"` axes, or in those of the
    `"section"` as it starts. With `holds`, it takes hold wherever the place is, and can let go.
    """

    fixed: tuple[str, ...] = FREEDOMS
    _: KW_ONLY
    displacement: Vector = ZERO
    rotation: Vector = ZERO
    frame: str = "world"
    holds: Any = None
    group: ClassVar[str] = "supports"
    anchors: ClassVar[bool] = True
    settable: ClassVar[tuple[str, ...]] = ("fixed",)

    def __post_init__(self) -> None:
        super().__post_init__()
        assign(self, fixed=tuple(items(self.fixed, "fixed")))
        for freedom in self.fixed:
            choice(freedom, "freedom", FREEDOMS)
        if not self.fixed:
            raise InputError(f"a support must fix something; list some of {', '.join(FREEDOMS)}")
        assign(self, holds=holding(self.holds))
        choice(self.frame, "frame", ("world", "section"))
        for name, freedoms in (("rotation", FREEDOMS[:3]), ("displacement", FREEDOMS[3:])):
            assign(self, **{name: profiles(getattr(self, name), name, 3, "t")})
            for freedom, value in zip(freedoms, getattr(self, name)):
                if freedom not in self.fixed and value.constant != 0:
                    raise InputError(f"{value.name} drives the freedom {freedom!r}; add it to `fixed`")

    def derived_inputs(self) -> dict[str, Input]:
        return {"held": _held(self.fixed)}

    def options(self) -> Hashable:
        return self.frame

    @property
    def constrains(self) -> bool:
        return True

    @property
    def driven_rotation(self) -> tuple[Profile, ...]:
        return self.rotation

    def terms(self, model: Host, number: int) -> Iterable[Term]:
        if model.in_plane:
            self._check_level(model.rod(self.at.rod))
        domain = self._at_place(number, reaction=number - model.first_of("supports"), at_end=True)
        return [Term(domain, Support._hold, number)]

    def _hold(self, section: Section, member: Member) -> None:
        constraints.hold(section, member, self.frame == "section")

    def draw(self, rods: Sequence[Rod], duration: float) -> dict[str, list[Any]]:
        """A plate if it holds all, a cone if it holds the position, and else a cube."""
        if not set(self.fixed) >= set(FREEDOMS[3:]):
            return {"marks": [solid(self.at, "box", (2.6, 2.6, 2.6))]}
        if set(self.fixed) == set(FREEDOMS):
            return {"marks": [solid(self.at, "box", (0.8, 6, 6))]}
        axes = stress_free_axes(rods[0], self.at.s)
        inward = {0.0: axes, rods[0].length: axes * [[-1], [-1], [1]]}.get(self.at.s, axes[[1, 2, 0]])
        return {"marks": [solid(self.at, "cone", 5 * inward, -2 * inward[0], world=True, beside=True)]}

    def _check_level(self, rod: Rod) -> None:
        moved = [(i, v) for i, v in enumerate((*self.rotation, *self.displacement)) if v.constant != 0]
        heights = np.array([0.0, 0.0, 1.0])
        if moved and self.frame == "section":
            heights = abs(lie.axes((rod.initial or rod.shape).poses(self.at.s)[1])[..., 2]).ravel()
        for i, value in moved:
            if (heights[i] < 1 - 1e-9) if i < 3 else (heights[i - 3] > 1e-9):
                raise InputError(f"a support's {value.name} leaves the xy plane, in which the model is held")


@dataclass(frozen=True, eq=False)
class Clamp(Support):
    """Holds all six freedoms."""


@dataclass(frozen=True, eq=False)
class Pin(Support):
    """Holds the position and leaves the rotation free."""

    fixed: tuple[str, ...] = FREEDOMS[3:]


@dataclass(frozen=True, eq=False)
class KnifeEdge(AtPlace):
    """Allows no velocity along section axis d2, as under a wheel or a skate."""

    group: ClassVar[str] = "supports"

    def terms(self, model: Host, number: int) -> Iterable[Term]:
        domain = self._at_place(number, reaction=number - model.first_of("supports"))
        return [Term(domain, constraints.stop_side_slip)]

    def draw(self, rods: Sequence[Rod], duration: float) -> dict[str, list[Any]]:
        return {"marks": [solid(self.at, "cylinder", [(0, 0.8, 0), (0, 0, 5), (5, 0, 0)])]}
