"""Fields: a user's own unknowns along the rods, each with its own weak form."""

import keyword
import math
import reprlib
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, ClassVar

import numpy as np
import ufl

from rodfem.errors import InputError
from rodfem.forms.calculus import roles_in, slope_of, tested
from rodfem.forms.integrand import Shape
from rodfem.forms.section import Section
from rodfem.forms.term import Cells, Member, Places, Term, stress_points
from rodfem.forms.wrenches import Symbolic
from rodfem.model.component import Component, Host, Input, place
from rodfem.model.frozen import FrozenDict
from rodfem.model.laws import Law, Parametric, label, require_law
from rodfem.model.rod import Place, Rod, rod_names
from rodfem.model.values import Profile, assign, count, profile, profiles

MAX_COMPONENTS = 24
#: Beside this, whatever else is in the row of a fixed value is lost to rounding.
FIXING = 1e80


@dataclass(frozen=True, eq=False)
class Field(Parametric):
    """An unknown `name` whose weak form, ∫ weak_form(section, name, test, ...) ds, vanishes for every test.

    It lives on `rod`: one, several, or by default all. It is continuous along them and across their
    joints, with no flux at an end unless `fixed` maps that place to a value of time. It is a vector
    if it has a `size`, or if `initial` is a list.
    """

    name: str = field()
    weak_form: Law
    parameters: Mapping[str, Any] = field(default_factory=dict)
    _: KW_ONLY
    initial: Any = 0.0
    fixed: Mapping[Place, Any] = field(default_factory=dict)
    size: int | None = None
    rod: Any = None
    group: ClassVar[str] = "fields"

    def __post_init__(self) -> None:
        super().__post_init__()
        require_law(self.weak_form, "weak_form")
        taken = ("test", "section", "s", "stiffness")
        if not self._brought and (
            self.name is None
            or not self.name.isidentifier()
            or keyword.iskeyword(self.name)
            or self.name in taken
        ):
            raise InputError(
                f"a field cannot be named {self.name!r}; laws ask for it as an argument, so give it a plain "
                f"name such as 'temperature', other than {', '.join(taken)}"
            )
        for name in self.parameters.keys() & {"level", "test", "initial", self.name}:
            raise InputError(f"the name {name!r} is taken; give this parameter of {self.name!r} another")
        if (
            self.size is None
            and isinstance(self.initial, list | tuple | np.ndarray)
            and np.ndim(self.initial)
        ):
            assign(self, size=len(self.initial))
        if self.size is not None:
            assign(self, size=count(self.size, "size", 1, MAX_COMPONENTS))
        if not isinstance(self.fixed, Mapping):
            raise InputError(
                f"fixed must be a dict such as {{rod.start: 0.0}}, not {reprlib.repr(self.fixed)}"
            )
        for at in self.fixed:
            place(at, "each key of fixed")
        fixed = {at: self._values(value, f"fixed {self.name}", "t") for at, value in self.fixed.items()}
        assign(
            self,
            fixed=FrozenDict(fixed),
            initial=self._values(self.initial, f"initial {self.name}", "s"),
        )
        if self.rod is not None:
            assign(self, rod=rod_names([self.rod] if isinstance(self.rod, Rod | str) else self.rod, "rod"))

    def _values(self, value: Any, name: str, variables: str) -> Input:
        if self.size is None:
            return profile(value, name, variables)
        one_for_all = isinstance(value, int | float | str | Profile)
        return profiles([value] * self.size if one_for_all else value, name, self.size, variables)

    @property
    def shape(self) -> Shape:
        return () if self.size is None else (self.size,)

    @property
    def rod_names(self) -> tuple[str, ...] | None:
        return self.rod

    def places(self) -> tuple[Place, ...]:
        return tuple(self.fixed)

    def derived_inputs(self) -> dict[str, Input]:
        return super().derived_inputs() | {f"fixed {i}": value for i, value in enumerate(self.fixed.values())}

    def options(self) -> Hashable:
        return self.name, self.weak_form, super().options()

    def can_replace(self, other: Component) -> bool:
        return super().can_replace(other) and self.inputs["initial"] == other.inputs["initial"]

    def check_in(self, model: Host) -> None:
        super().check_in(model)
        for at in self.fixed:
            if self.rod is not None and at.rod not in self.rod:
                raise InputError(
                    f"field {self.name!r} is fixed on rod {at.rod!r}, where it does not live; add that rod"
                )

    def terms(self, model: Host, number: int) -> Iterable[Term]:
        """Strain holds only at the stress's own points, and those are too few for the rest."""
        for rod in self.rods_in(model):
            yield Term(
                Cells(f"field {self.name} {rod.name}", rod.name, more=1), Field._pose, number, (False,)
            )
            yield Term(stress_points(rod.name), Field._pose, number, (True,), order=3)
        yield from self._fixing(number)

    def _fixing(self, number: int) -> Iterator[Term]:
        for i, at in enumerate(self.fixed):
            yield Term(Places(f"fixed {self.name} {i}", at.rod, at.s, at_end=True), Field._fix, number, (i,))

    def _conjugates(self, section: Section, member: Member) -> Iterator[tuple[int, Symbolic]]:
        integrand, first = section.integrand, section.nodal(self.name).first
        tests = [integrand.symbol("test", i, 0) for i in range(math.prod(self.shape))]
        named = {name: member.inputs[name] for name in self.parameters if name in member.inputs}
        form = self._call(
            self.weak_form, section, named | {"test": ufl.as_vector(tests) if self.shape else tests[0]}, ()
        )
        factors = tested(form, label(self.weak_form))
        for missing in set(range(len(tests))) - {i for _, i, _ in factors}:
            raise InputError(
                f"{label(self.weak_form)} never uses test[{missing}], so {self.name} lacks an equation"
            )
        for (_, i, order), factor in factors.items():
            yield slope_of(integrand, first + i) if order else first + i, factor

    def _pose(self, section: Section, member: Member, strained: bool) -> None:
        """The weak form at zero strain or, if `strained`, what strain adds to that."""
        integrand, motion = section.integrand, ("value", "rate", "acceleration")
        for index, factor in list(self._conjugates(section, member)):
            strains = [
                role for role in roles_in(factor) if role[0] in motion and role[1] in integrand.strains
            ]
            unstrained = ufl.replace(
                factor, {integrand.symbol(*role).ufl_operands[0]: ufl.zero() for role in strains}
            )
            if strains or not strained:
                integrand.conjugates[index] += factor - unstrained if strained else unstrained

    def _fix(self, section: Section, member: Member, which: int) -> None:
        nodal, wanted = section.nodal(self.name), member.inputs[f"fixed {which}"]
        error = section.integrand.at_end(nodal) - (wanted if self.shape else ufl.as_vector([wanted]))
        section.integrand.work(nodal, FIXING * error)


@dataclass(frozen=True, eq=False)
class Auxiliary(Field):
    """A field whose equations are written by the component that brings it. Its error shows in the motion."""

    weak_form: Law = ufl.zero
    _: KW_ONLY
    _brought: bool = field(default=True, repr=False)

    @property
    def has_own_laws(self) -> bool:
        return False

    def terms(self, model: Host, number: int) -> Iterable[Term]:
        return self._fixing(number)

    def draw(self, rods: Sequence[Rod], duration: float) -> dict[str, list[Any]]:
        return {}
