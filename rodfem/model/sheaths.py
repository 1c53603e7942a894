"""Feeding: a rod that is pushed out of a sheath, or paid out from a winch.

The whole rod is in the model, so its mass, its loads and its contacts are those of any other. The part behind
the outlet is made rigid, and its rear end is driven. A Gauss point stands for a piece of the rod, and is as
compliant as the share of that piece which has come out; so the outlet may lie anywhere in an element.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import ufl

from rodfem.errors import InputError
from rodfem.forms import constraints
from rodfem.forms.calculus import Dt
from rodfem.forms.section import Section
from rodfem.forms.term import Member, Places, Term, stress_points
from rodfem.forms.wrenches import Symbolic
from rodfem.model.component import Host, Input
from rodfem.model.marks import solid, stress_free_axes
from rodfem.model.rod import Place, Rod
from rodfem.model.supports import AtPlace
from rodfem.model.values import Profile, Value, assign, profile

#: Of its compliance, what a section keeps inside. A very stiff one keeps up to the second in stretch and
#: shear, or rounding would take its bending.
_KEPT, _MOST_KEPT = 1e-7, 0.05


@dataclass(frozen=True, eq=False)
class Sheath(AtPlace):
    """A support that holds a rod straight and rigid from its start to an outlet, at first `at` a place.

    `feed` is the length that has since been pushed out, and `rotation` the turn about the sheath's axis. Both
    may depend on time, and rise with the load factor. Its reaction is that at the rod's start.
    """

    feed: Value = 0.0
    rotation: Value = 0.0
    group: ClassVar[str] = "supports"
    anchors: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        assign(self, **{name: profile(vars(self)[name], name, "t") for name in ("feed", "rotation")})
        if (feed := profile(self.feed, "feed").constant) is not None:
            self._left(feed)

    def _left(self, feed: Any) -> Any:
        if np.max(feed) > self.at.s * (1 + 1e-9):
            raise InputError(
                f"feed is {np.max(feed):g}, but the sheath holds only {self.at.s:g} of rod {self.at.rod!r}; "
                "feed less, or put the outlet further along a longer rod"
            )
        return self.at.s - feed

    def derived_inputs(self) -> dict[str, Input]:
        """A feed in time is checked as it is read. A constant one has both too, so a formula can be set."""
        feed = profile(self.feed, "feed")
        left = (lambda t, L: self._left(feed(0.0, t, L))) if feed.uses_time else 0.0
        return {"left": profile(left, "feed"), "timed": profile(float(feed.uses_time), "feed")}

    def options(self) -> float:
        return self.at.s

    @property
    def constrains(self) -> bool:
        return True

    @property
    def driven_rotation(self) -> tuple[Profile, ...]:
        return (profile(self.rotation, "rotation"),)

    def places(self) -> tuple[Place, ...]:
        return Place(self.at.rod, 0.0), self.at

    def check_in(self, model: Host) -> None:
        super().check_in(model)
        if model.rod(self.at.rod)._carries:
            raise InputError(f"a Sheath feeds a rod, and {self.at.rod!r} is a free body; name a rod")
        for part in (part for part in model.components if part is not self):
            if (part.is_rod and part.name == self.at.rod) or (
                isinstance(part, Sheath) and part.at.rod == self.at.rod
            ):
                raise InputError(f"rod {self.at.rod!r} is already fed by a {type(part).__name__}; keep one")
        if model.in_plane and self.driven_rotation[0].constant != 0:
            raise InputError("a Sheath's rotation leaves the xy plane; use planar = false")

    def terms(self, model: Host, number: int) -> Iterable[Term]:
        rod, row = model.rod(self.at.rod), number - model.first_of("supports")
        yield Term(Places(f"place {number}", rod.name, 0.0, reaction=row, at_end=True), Sheath._push, number)
        yield Term(stress_points(rod.name), Sheath._free, number, order=-2)
        yield Term(stress_points(rod.name), Sheath._stiffen, number, (rod.initial is None,), order=2)

    def _feed(self, member: Member) -> Symbolic:
        given = member.inputs
        return given["timed"] * (self.at.s - given["left"]) + (1 - given["timed"]) * given["feed"]

    def _push(self, section: Section, member: Member) -> None:
        driven = {"displacement": self._feed(member), "rotation": member.inputs["rotation"]}
        inputs = {name: ufl.as_vector([value, 0.0, 0.0]) for name, value in driven.items()}
        constraints.hold(section, Member(inputs | {"held": ufl.as_vector([1.0] * 6)}, member.level), True)

    def _free(self, section: Section, member: Member) -> None:
        (low, high), outlet = section.given("piece", 2), self.at.s - member.level * self._feed(member)
        share = (high - outlet) / (high - low)
        section.elasticity.free = ufl.conditional(share < 0, 0.0, ufl.conditional(share < 1, share, 1.0))

    def _stiffen(self, section: Section, member: Member, ramped: bool) -> None:
        """The sheath's own stress is an unknown, whose equation is linear in the share that is out."""
        integrand, free, scales = section.integrand, section.elasticity.free, section.given("resistances", 4)
        rest = section.given("reference_curvature", 3) * (member.level if ramped else 1.0)
        stress, release = list[Any]([0.0] * 6), 0.0
        for i in range(3 if integrand.forces else 6):
            C, error = section.stiffness[i, i], section.strain[i] + (rest[i] if i in (1, 2) else 0.0)
            kept = _KEPT
            if i >= 3:
                kept = ufl.max_value(_KEPT, ufl.min_value(C / (scales[0] * scales[3]), _MOST_KEPT))
            stress[i] = (held := integrand.unknown()).value
            integrand.require(held, (1 - free) * C * error - (free + kept) * held.value)
            integrand.total("elastic", 0.5 * held.value * error)
            release += 0.5 * (held.value + C * error) ** 2 / (C * (1 + kept))
        for compliance, force in zip(section.given("compliance", 3), integrand.forces):
            release += 0.5 * compliance * force.value**2
        section.add_stress(ufl.as_vector(stress), None)
        integrand.total("external", -release * Dt(free))

    def draw(self, rods: Sequence[Rod], duration: float) -> dict[str, list[Any]]:
        """A plate that pushes, and a tube where the rod has a surface."""
        rod, drawing = rods[0], {"marks": [solid(self.places()[0], "box", (0.8, 6, 6))]}
        if rod.section is None or not self.at.s:
            return drawing
        start = (rod.initial or rod.shape).poses(np.zeros(1))[0][0]
        axis = stress_free_axes(rod if rod.initial is None else replace(rod, shape=rod.initial), 0.0)[0]
        radius = 1.6 * float(np.max(rod.radius_at(np.linspace(0.0, rod.length, 9))))
        ends = {"start": start.tolist(), "end": (start + (self.at.s - radius) * axis).tolist()}
        still = {"times": [0.0], "path": [[0.0, 0.0, 0.0]]}
        return drawing | {"obstacles": [{"kind": "capsule", "radius": radius, **ends, **still}]}
