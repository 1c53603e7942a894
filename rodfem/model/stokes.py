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
from rodfem.model.actuators import ZERO, Vector
from rodfem.model.component import Host
from rodfem.model.loads import OutsideLoad
from rodfem.model.rod import Rod
from rodfem.model.values import Value, assign, items, number, positive, profile, profiles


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
            if self.wall is not None and height < self.wall:
                raise InputError(
                    f"a sphere has its centre at z = {height:g}, under the wall at {self.wall:g}; lift it"
                )
        for rod in self.rods_in(model):
            s = np.linspace(0, rod.length, 33)
            lowest, radius = (rod.initial or rod.shape).poses(s)[0][:, 2].min(), rod._flow_sizes_at(s).max()
            if self.wall is not None and lowest < self.wall - radius:
                raise InputError(
                    f"rod {rod.name!r} reaches z = {lowest:g}, under the wall at {self.wall:g}; lift it"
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
