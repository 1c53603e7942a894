"""Loads from a surrounding fluid, by local coefficients: no section feels another's wake."""

from collections.abc import Callable, Hashable
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import ufl

from rodfem.errors import InputError
from rodfem.forms.section import Section
from rodfem.forms.wrenches import Expr, wrench
from rodfem.model.actuators import ZERO, Vector
from rodfem.model.component import Host, time_slope, unsigned
from rodfem.model.laws import evaluated
from rodfem.model.loads import OutsideLoad
from rodfem.model.values import Value, assign, profile, profiles


def _split(section: Section, vector: Expr) -> tuple[Expr, Expr]:
    along = ufl.dot(vector, section.d1) * section.d1
    return along, vector - along


def _resistance(section: Section, velocity: Expr, tangential: Expr, normal: Expr, rotational: Expr) -> Expr:
    along, across = _split(section, velocity)
    return -wrench(rotational * section.angular_velocity, tangential * along + normal * across)


@dataclass(frozen=True, eq=False)
class Drag(OutsideLoad):
    """Linear drag: force per length and speed, and couple per length and angular speed."""

    tangential: Value
    normal: Value
    rotational: Value = 0.0
    resists: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("tangential", "normal", "rotational"):
            assign(self, **{name: unsigned(getattr(self, name), name)})

    def drag_at(self, s: Any, length: float) -> Any:
        return sum(profile(x, "drag")(s, 0.0, length) for x in (self.tangential, self.normal))

    def wrenches(self, section: Section, **coefficients: Expr) -> dict[str, Expr]:
        return {"drag": _resistance(section, section.velocity, **coefficients)}


@dataclass(frozen=True, eq=False)
class Fluid(OutsideLoad):
    """A fluid around a slender rod of radius a. L is the length of all the rods that continue it.

    `viscosity` η gives resistive forces 4πη/ln(L/a) across the rod, half that along it, and the
    couple 4πηa² against rolling. `density` gives quadratic drag, on the diameter with `normal_drag`
    and on the perimeter with `tangential_drag`; an `added_mass` across the rod, as a multiple of
    the displaced mass; and buoyancy against `gravity`. `flow` is three values of time, or a
    function `flow(position, t)` that returns UFL.
    """

    _: KW_ONLY
    viscosity: Value = 0.0
    density: Value = 0.0
    normal_drag: Value = 1.0
    tangential_drag: Value = 0.01
    added_mass: Value = 1.0
    gravity: Vector = ZERO
    flow: Vector | Callable[..., Any] = ZERO
    resists: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("viscosity", "density", "normal_drag", "tangential_drag", "added_mass"):
            assign(self, **{name: unsigned(getattr(self, name), name)})
        assign(self, gravity=profiles(self.gravity, "gravity"))
        if not callable(self.flow):
            assign(self, flow=profiles(self.flow, "flow", 3, "t"))

    def derived_inputs(self) -> dict[str, Any]:
        return {} if callable(self.flow) else {"flow_rate": tuple(map(time_slope, self.flow))}

    def options(self) -> Hashable:
        return self.flow if callable(self.flow) else None

    @property
    def has_own_laws(self) -> bool:
        return callable(self.flow)

    def check_in(self, model: Host) -> None:
        super().check_in(model)
        for rod in self.rods_in(model) if profile(self.viscosity, "viscosity").constant != 0 else ():
            if rod.radius_at(rod.length / 2) * 2 >= model.filament_lengths[rod.name]:
                raise InputError(
                    f"rod {rod.name!r} is too stout for slender-body drag; give Drag its coefficients"
                )

    def drag_at(self, s: Any, length: float) -> Any:
        return 4 * ufl.pi * profile(self.viscosity, "viscosity")(s, 0.0, length)

    def _flow(self, section: Section, fluid: dict[str, Expr]) -> tuple[Expr, Expr]:
        """The flow's velocity, and the acceleration of its particles."""
        if not callable(self.flow):
            return fluid["flow"], fluid["flow_rate"]
        x, t = ufl.variable(section.position), ufl.variable(section.t)
        flow = evaluated(self.flow, (x, t), {}, (3,))
        return flow, ufl.diff(flow, t) + ufl.diff(flow, x) * flow

    def wrenches(self, section: Section, viscosity: Expr, density: Expr, **fluid: Expr) -> dict[str, Expr]:
        a, tangent = section.radius, section.d1
        flow, flow_rate = self._flow(section, fluid)
        relative = section.velocity - flow
        along, across = _split(section, relative)
        slender = viscosity * section.given("slender_drag", 3, 3)[1, 1]
        rolling = 4 * ufl.pi * viscosity * a**2 * ufl.dot(section.angular_velocity, tangent) * tangent
        viscous = _resistance(section, relative, slender / 2, slender, 0.0) - wrench(moment=rolling)

        def times_speed(velocity: Expr) -> Expr:
            return velocity * ufl.sqrt(ufl.dot(velocity, velocity) + 1e-200)

        quadratic = fluid["normal_drag"] * times_speed(across) + ufl.pi * fluid[
            "tangential_drag"
        ] * times_speed(along)
        # Kirchhoff's equations for the kinetic energy ½ m |across|² of the fluid that a section carries.
        displaced = density * section.given("area")
        added, turning = fluid["added_mass"] * displaced, ufl.cross(section.angular_velocity, tangent)
        carried = _split(section, section.acceleration - flow_rate)[1]
        carried -= ufl.dot(relative, turning) * tangent + ufl.dot(relative, tangent) * turning
        reactive = -added * wrench(ufl.cross(relative, across), carried)
        return {
            "drag": viscous - wrench(force=density * a * quadratic) + reactive,
            "external": wrench(force=displaced * (flow_rate - fluid["gravity"])),
        }
