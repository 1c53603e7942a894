"""A viscous fluid through which rods and spheres feel each other."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np
import ufl

from rodfem import lie
from rodfem.errors import InputError
from rodfem.forms.section import Section
from rodfem.forms.term import Immersed, Member, Term
from rodfem.forms.wrenches import Expr, wrench
from rodfem.lie import Array
from rodfem.model.actuators import ZERO, Vector
from rodfem.model.component import Host
from rodfem.model.formula import Formula
from rodfem.model.loads import OutsideLoad
from rodfem.model.rod import Rod
from rodfem.model.values import Value, assign, items, number, positive, profile, profiles

_TIMES = np.r_[0.0, np.geomspace(1e-9, 1e6, 46)]  # at which a background flow is checked, in any unit
_ROUNDED = 1e-2  # the share by which entries that should cancel may miss, as typed


@dataclass(frozen=True, eq=False)
class Stokes(OutsideLoad):
    """Slender-body Stokes flow around rods and spherical bodies, above a no-slip plane at the height
    `wall`, if any.

    Far away the fluid moves at `flow` + `flow_gradient` · position; both may depend on time.
    """

    viscosity: Value
    _: KW_ONLY
    wall: float | None = None
    flow: Vector = ZERO
    flow_gradient: Any = (ZERO,) * 3
    resists: ClassVar[bool] = True
    on_bodies: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        assign(
            self,
            viscosity=profile(positive(self.viscosity, "viscosity"), "viscosity"),
            flow=profiles(self.flow, "flow", 3, "t"),
        )
        rows = items(self.flow_gradient, "flow_gradient")
        entries = (
            rows
            if len(rows) == 9
            else [
                x for row in items(rows, "flow_gradient", 3) for x in items(row, "a row of flow_gradient", 3)
            ]
        )
        assign(self, flow_gradient=profiles(entries, "flow_gradient", 9, "t"))
        if self.wall is not None:
            assign(self, wall=number(self.wall, "wall"))
        self._check_background()

    def background(self, times: Array) -> tuple[Array, Array]:
        """`flow` (times, 3) and `flow_gradient` (times, 3, 3)."""
        values = (*self.flow, *self.flow_gradient)
        given = np.stack([value(0.0, times, 1.0) + 0 * times for value in values], axis=-1)
        return given[:, :3], given[:, 3:].reshape(-1, 3, 3)

    def _check_background(self) -> None:
        values = (*self.flow, *self.flow_gradient)
        for value in values:
            if value.function is not None and "L" in value.function.variables:
                raise InputError(
                    f"{value.name} cannot use L, as all rods share one fluid; give the length as a number"
                )
        # Only formulas are tried beyond the start: a function may hold for no longer than its run.
        formulas = all(isinstance(value.function, Formula | None) for value in values)
        for time in _TIMES if formulas and any(value.uses_time for value in values) else _TIMES[:1]:
            try:
                (flow,), (gradient,) = self.background(np.array([time]))
            except InputError:  # not finite at a time that the run may never reach
                continue
            when, slack = f" at t = {time:g}" * bool(time), _ROUNDED * abs(gradient).max()
            if abs(gradient.trace()) > slack:
                raise InputError(
                    f"flow_gradient has the trace {gradient.trace():g}{when}, but the fluid is "
                    "incompressible; make its diagonal sum to zero"
                )
            if self.wall is None:
                continue
            rising = flow[2] + gradient[2, 2] * self.wall
            if abs(gradient[2, :2]).max() > slack or abs(rising) > _ROUNDED * abs(flow).max():
                raise InputError(
                    f"the background flow crosses the wall{when}, at the speed {rising:g} + "
                    f"{gradient[2, 0]:g} x + {gradient[2, 1]:g} y; make that zero. Row i of flow_gradient "
                    "is the gradient of the velocity along axis i"
                )

    def options(self) -> Hashable:
        return self.wall

    def drag_at(self, s: Any, length: float) -> Any:
        return 4 * np.pi * profile(self.viscosity, "viscosity")(s, 0.0, length)

    def check_in(self, model: Host) -> None:
        super().check_in(model)
        for body in self.bodies_in(model):
            if body.shape.kind != "sphere":
                raise InputError(
                    f"Stokes flow takes only spherical bodies, and one is a {body.shape.kind}; make it a "
                    "sphere or a rod"
                )
            rod = model.rod(body.at.rod)
            position, turn = (rod.initial or rod.shape).poses(body.at.s)
            height = (position + lie.rotate(turn, body.center))[2]
            if self.wall is not None and height < self.wall + (1 - _ROUNDED) * body.shape.radius:
                raise InputError(
                    f"a sphere of radius {body.shape.radius:g} has its centre at z = {height:g}, so it "
                    f"reaches under the wall at {self.wall:g}; lift it"
                )
        for rod in self.rods_in(model):
            s = np.linspace(0, rod.length, 33 + rod.elements * rod.degree)
            heights, sizes = (rod.initial or rod.shape).poses(s)[0][:, 2], rod._flow_sizes_at(s)
            lowest, radius = heights.min(), sizes.max()
            if self.wall is not None and lowest < self.wall - radius:
                raise InputError(
                    f"rod {rod.name!r} reaches z = {lowest:g}, under the wall at {self.wall:g}; lift it"
                )
            if self.wall is not None and (heights < self.wall + sizes.min(axis=-1) / 2).all():
                raise InputError(
                    f"rod {rod.name!r} lies within the wall at {self.wall:g}, where the fluid would hold it "
                    f"fast; lift it by its radius, {radius:g}, or more"
                )
            if 2 * radius >= model.filament_lengths[rod.name]:
                raise InputError(
                    f"rod {rod.name!r} is too stout for slender-body flow; make it a spherical body"
                )

    def terms(self, model: Host, number: int) -> Iterable[Term]:
        """The local drag, which the non-local term then corrects."""
        yield from super().terms(model, number)
        for body in self.bodies_in(model):
            yield Term(body.points(f"stokes {number}", model, body.shape.points), Stokes._on_sphere, number)
        yield Term(Immersed(f"flow {number}", model.rods[0].name), Stokes._apply, number)

    def _ambient(self, position: Expr, flow: Expr, flow_gradient: Expr, **_: Expr) -> tuple[Expr, Expr]:
        """The velocity and the spin of the fluid, were it not disturbed."""
        G = ufl.as_matrix([[flow_gradient[3 * i + j] for j in range(3)] for i in range(3)])
        return flow + G * position, 0.5 * ufl.as_vector(
            [G[2, 1] - G[1, 2], G[0, 2] - G[2, 0], G[1, 0] - G[0, 1]]
        )

    def wrenches(self, section: Section, viscosity: Expr, **given: Expr) -> dict[str, Expr]:
        (flow, spin), tangent = self._ambient(section.position, **given), section.d1
        force = (
            section.rotation
            * section.given("slender_drag", 3, 3)
            * section.rotation.T
            * (section.velocity - flow)
        )
        sizes, turning = section.given("flow_sizes", 2), ufl.dot(section.angular_velocity - spin, tangent)
        return {"drag": -viscosity * wrench(2 * ufl.pi * ufl.dot(sizes, sizes) * turning * tangent, force)}

    def _on_sphere(self, section: Section, member: Member) -> None:
        arm, radius = section.rotation * section.given("point", 3), section.radius
        flow, spin = self._ambient(section.position + arm, **member.inputs)
        force = 6 * ufl.pi * radius * (section.velocity + ufl.cross(section.angular_velocity, arm) - flow)
        moment = 8 * ufl.pi * radius**3 * (section.angular_velocity - spin) + ufl.cross(arm, force)
        section.add_load(-member.level * member.inputs["viscosity"] * wrench(moment, force), "drag")

    def draw(self, rods: Sequence[Rod], duration: float) -> dict[str, list[Any]]:
        return {} if self.wall is None else {"floors": [self.wall]}
