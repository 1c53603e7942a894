"""Magnetised rods and magnets, in fields that may vary in space."""

import reprlib
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

import ufl

from rodfem.errors import InputError
from rodfem.forms.section import Section
from rodfem.forms.wrenches import Expr, wrench
from rodfem.model.actuators import ZERO, Vector
from rodfem.model.component import Input, place
from rodfem.model.frozen import FrozenDict
from rodfem.model.laws import evaluated, require_law
from rodfem.model.loads import OutsideLoad
from rodfem.model.marks import arrows
from rodfem.model.rod import Place, Rod
from rodfem.model.values import assign, count, items, profiles

MAX_DIPOLES = 32
_PERMEABILITY = 1e-7  # μ₀/4π, in SI units


def _dipole(given: object, name: str) -> Mapping[str, Input]:
    if not isinstance(given, Mapping) or given.keys() != {"position", "moment"}:
        raise InputError(
            f"{name} must have a position and a moment and nothing else, unlike {reprlib.repr(given)}"
        )
    return FrozenDict({key: profiles(value, f"{name}.{key}", 3, "t") for key, value in given.items()})


@dataclass(frozen=True, eq=False)
class Magnetic(OutsideLoad):
    """The couple m × B and the force ∇(m·B) on a `magnetization` in section axes: per length, or whole `at`
    a place.

    B is the sum of a uniform `field`; of `dipoles`, each a dict of a position and a moment in SI units; and
    of `varying_field(position, t)`, a function that returns UFL.
    """

    magnetization: Vector
    field: Vector = ZERO
    _: KW_ONLY
    dipoles: Any = ()
    varying_field: Callable[..., Expr] | None = None
    at: Place | None = None
    settable: ClassVar[tuple[str, ...]] = ("dipoles",)

    def __post_init__(self) -> None:
        super().__post_init__()
        assign(self, magnetization=profiles(self.magnetization, "magnetization"))
        assign(self, field=profiles(self.field, "field", 3, "t"))
        count(len(dipoles := items(self.dipoles, "dipoles")), "the number of dipoles", 0, MAX_DIPOLES)
        assign(self, dipoles=tuple(_dipole(given, f"dipoles[{i}]") for i, given in enumerate(dipoles)))
        if self.varying_field is not None:
            require_law(self.varying_field, "varying_field", "(position, t)")
        if self.at is not None:
            place(self.at, "at")

    def places(self) -> tuple[Place, ...]:
        return (self.at,) if self.at else ()

    def derived_inputs(self) -> dict[str, Input]:
        return {f"{key} {i}": x for i, dipole in enumerate(self.dipoles) for key, x in sorted(dipole.items())}

    def with_values(self, **values: Any) -> Self:
        """It also takes "position 0", "moment 0" and so on, for one dipole."""
        if own := values.keys() & self.derived_inputs().keys():
            dipoles = [dict(dipole) for dipole in self.dipoles]
            for name in own:
                key, i = name.split()
                dipoles[int(i)][key] = values.pop(name)
            values = {"dipoles": dipoles} | values
        return super().with_values(**values)

    def options(self) -> Hashable:
        return self.varying_field

    @property
    def has_own_laws(self) -> bool:
        return self.varying_field is not None

    def draw(self, rods: Sequence[Rod], duration: float) -> dict[str, list[Any]]:
        s = self.at.s if self.at else None
        marks = arrows("magnetization", rods, s, self.magnetization, duration, couple=True)
        return {
            "marks": marks + arrows("field", rods[:1], rods[0].length / 2, self.field, duration, world=True)
        }

    def wrenches(
        self, section: Section, magnetization: Expr, field: Expr, **dipoles: Expr
    ) -> dict[str, Expr]:
        m, x = section.rotation * magnetization, ufl.variable(section.position)
        if self.varying_field:
            field += evaluated(self.varying_field, (x, section.t), {}, (3,))
        for i in range(len(self.dipoles)):
            r, source = x - dipoles[f"position {i}"], dipoles[f"moment {i}"]
            field += (
                _PERMEABILITY
                * (3 * r * ufl.dot(r, source) / ufl.dot(r, r) - source)
                / ufl.sqrt(ufl.dot(r, r)) ** 3
            )
        pull = ufl.diff(field, x).T * m if self.dipoles or self.varying_field else ZERO
        return {"external": wrench(ufl.cross(m, field), pull)}
