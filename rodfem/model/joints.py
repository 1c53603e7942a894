"""Joints, which tie two places; and the motors, springs and limits of hinges."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import lru_cache
from typing import Any, ClassVar

import numpy as np

from rodfem import lie
from rodfem.errors import InputError
from rodfem.forms import constraints, hinge
from rodfem.forms.section import Section
from rodfem.forms.term import Member, Term
from rodfem.model.actuators import ZERO
from rodfem.model.component import Component, Host, Input, choice, holding, place, unsigned
from rodfem.model.marks import link, solid, stress_free_axes
from rodfem.model.rod import Place, Rod
from rodfem.model.shapes import Shape
from rodfem.model.values import Value, assign, direction, flag, profile, profiles, vector

_MOTOR = ("torque", "stiffness", "damping", "target", "max_torque", "rotor_inertia", "limits")


@dataclass(frozen=True, eq=False)
class Joint(Component):
    """Ties two places exactly: `"rigid"`, a `"ball"`, or a `"hinge"` about `axis`.

    The axis is in world axes, on the stress-free shapes. If the places lie apart, a rigid link spans the
    gap, and a ball or hinge sits at the first; or with `close`, they coincide. `pivot` moves a ball or a
    hinge from the first place, in world axes.

    A hinge's angle is the second place's turn about the axis, relative to the first, since the start. It
    exerts torque + stiffness · (target − angle) − damping · rate, clipped at `max_torque`, and stops at its
    `limits` (low, high).

    With `holds`, it ties the places however they then lie, and can let go.
    """

    first: Place
    second: Place
    kind: str = "rigid"
    axis: Any = None
    _: KW_ONLY
    close: bool = False
    pivot: Any = ZERO
    torque: Value | None = None
    stiffness: Value | None = None
    damping: Value | None = None
    target: Value | None = None
    max_torque: Value | None = None
    rotor_inertia: Value | None = None
    limits: Any = None
    holds: Any = None
    group: ClassVar[str] = "joints"
    settable: ClassVar[tuple[str, ...]] = ("axis",)
    any_numbers: ClassVar[tuple[str, ...]] = ("torque", "target")

    def __post_init__(self) -> None:
        super().__post_init__()
        place(self.first, "a joint's first place")
        place(self.second, "a joint's second place")
        choice(self.kind, "joint kind", ("rigid", "ball", "hinge"))
        if self.first == self.second:
            raise InputError(
                f"a joint needs two places, but both are s = {self.first.s:g} on {self.first.rod!r}"
            )
        if (self.kind == "hinge") != (self.axis is not None):
            raise InputError("a hinge needs an axis, such as (0, 0, 1), and no other joint takes one")
        flag(self.close, "close")
        assign(self, pivot=profiles(vector(self.pivot, "pivot"), "pivot"))
        assign(self, holds=holding(self.holds))
        for name in ("close", *_MOTOR) if self.holds else ():
            if vars(self)[name] is not None and getattr(vars(self)[name], "constant", vars(self)[name]) != 0:
                raise InputError(f"a joint with `holds` cannot have {name} too; remove one of them")
        if self.axis is not None:
            self._take_hinge()
        elif given := [name for name in _MOTOR if vars(self)[name] is not None]:
            raise InputError(
                f"only a hinge takes {given[0]}; remove it, or make this {self.kind} joint a hinge"
            )

    def _take_hinge(self) -> None:
        assign(self, axis=direction(self.axis, "axis"))
        for name in ("torque", "target", "stiffness", "damping", "rotor_inertia"):
            value, check = vars(self)[name], profile if name in ("torque", "target") else unsigned
            assign(self, **{name: check(0.0 if value is None else value, name, "t")})
        if self.max_torque is not None:
            assign(self, max_torque=unsigned(self.max_torque, "max_torque", "t"))
        if self.limits is not None:
            low, high = vector(self.limits, "limits", 2)
            if not low < high:
                raise InputError(f"limits must be [low, high] with low under high, not [{low:g}, {high:g}]")
            assign(self, limits=profiles((low, high), "limits", 2))

    def derived_inputs(self) -> dict[str, Input]:
        return {} if self.axis is None else _hinge_axes(self.axis)

    def options(self) -> Hashable:
        return self.kind, self.close

    @property
    def shares_node(self) -> bool:
        return self.kind == "rigid" and not self.close and not self.holds

    @property
    def constrains(self) -> bool:
        return True

    @property
    def held_inputs(self) -> object:
        return self.axis, self.pivot, self.holds

    def places(self) -> tuple[Place, ...]:
        return self.first, self.second

    @property
    def spring(self) -> float:
        return 0.0 if self.stiffness is None else float(profile(self.stiffness, "stiffness")(0.0, 0.0, 1.0))

    def one_sided(self, model: Host) -> bool:
        return self.limits is not None

    def check_in(self, model: Host) -> None:
        super().check_in(model)
        if self.limits is not None and not self.limits[0].constant <= 0 <= self.limits[1].constant:
            raise InputError(f"a hinge's angle starts at 0, so its limits {list(self.limits)} must hold that")

    def terms(self, model: Host, number: int) -> Iterable[Term]:
        if self.shares_node:
            return []
        driven = self.axis is not None and model.release > 1 and not self.holds
        domain = self._at_place(number, hinge=model.hinges.index(number) if driven else None)
        return [Term(domain, Joint._tie, number, (driven,))]

    def _tie(self, section: Section, member: Member, driven: bool) -> None:
        locked = {"rigid": list(np.eye(3).tolist()), "ball": []}.get(self.kind)
        across = [member.inputs["across"], member.inputs["beside"]] if locked is None else locked
        if self.holds:
            return constraints.grip(section, member, across)
        constraints.tie(section, across, member.inputs["pivot"], self.close)
        if driven:
            hinge.drive(section, member)

    def eased(self, model: Host) -> Rod | None:
        """A straight rod whose ends are to meet rigidly, curled so that they do: pushed, it would buckle."""
        rod = model.rod(self.first.rod)
        if (
            not self.close
            or self.kind != "rigid"
            or set(self.places()) != {rod.start, rod.end}
            or rod.initial
        ):
            return None
        positions, turns = rod.shape.poses(np.linspace(0, rod.length, 9))
        held = {at for part in model.components if part.anchors for at in part.places() if at.rod == rod.name}
        if np.ptp(turns, axis=0).max() > 1e-9 or not held <= {rod.start}:
            return None
        (d1, d2, _), bending = lie.axes(turns[0]), rod.stiffness_at(0.0).diagonal()
        curl = np.eye(3)[1 if bending[1] < bending[2] and not model.in_plane else 2] * 2 * np.pi / rod.length
        return replace(rod, initial=Shape.from_curvature(rod.length, list(curl), positions[0], d1, d2))

    def draw(self, rods: Sequence[Rod], duration: float) -> dict[str, list[Any]]:
        section = stress_free_axes(rods[0], self.first.s)
        center = section @ [value.constant for value in self.pivot]
        if self.axis is None:
            mark = solid(self.first, "box" if self.kind == "rigid" else "sphere", np.full(3, 2.8), center)
        else:
            axes = np.linalg.svd(np.array([self.axis]))[2] @ section.T
            mark = solid(self.first, "cylinder", axes * np.linalg.det(axes) * [[5], [2.8], [2.8]], center)
        return {"marks": [mark] if self.holds else [mark, link(self.first, self.second)]}


@lru_cache(maxsize=256)
def _hinge_axes(axis: tuple[float, ...]) -> dict[str, Input]:
    across = np.linalg.svd(np.array([axis]))[2][1:]
    return {name: profiles(v, name) for name, v in zip(("pin", "across", "beside"), (axis, *across))}
