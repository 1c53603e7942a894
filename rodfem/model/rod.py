"""A rod: its stress-free shape, what it is made of, its mesh and how it starts."""

import reprlib
from collections.abc import Hashable
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from rodfem.errors import InputError
from rodfem.lie import Array
from rodfem.model.materials import Elastic, Inertia, Moments, Stiffness, leaves
from rodfem.model.sections import CrossSection
from rodfem.model.shapes import Shape
from rodfem.model.values import (
    Profile,
    Value,
    along,
    assign,
    count,
    interior,
    items,
    non_negative,
    profile,
    profiles,
    require,
)

MAX_ELEMENTS = 2_000_000
MAX_DEGREE = 10
_SAMPLES = 1025
_MOST_SLENDER = 3e8  # EA L²/EI
_WIDEST_SPREAD = 1e10
_ROUNDING = 1e-9  # of the length
_SAME_LENGTH = 1e-4  # what a spline through samples may lose
_PARTS = {
    "shape": (Shape, "a Shape, such as Shape.straight(1.0)"),
    "section": (CrossSection, "a Circle, Tube, Rectangle or Ellipse"),
    "material": (Elastic, "an Elastic"),
    "stiffness": (Stiffness, "a Stiffness"),
    "inertia": (Inertia, "an Inertia"),
    "initial": (Shape, "a Shape"),
}


def _check_name(name: object) -> None:
    if not isinstance(name, str) or not name.strip():
        raise InputError(f"a rod's name must be some text, such as 'arm', not {reprlib.repr(name)}")


@dataclass(frozen=True)
class Place:
    """The section at reference arc length `s` of the rod named `rod`."""

    rod: str
    s: float

    def __post_init__(self) -> None:
        _check_name(self.rod)
        assign(self, s=non_negative(self.s, f"s on rod {self.rod!r}"))


@dataclass(frozen=True, eq=False)
class Rod:
    """A rod with a `section` and a `material`, or else a `stiffness` and perhaps an `inertia`.

    Beside a stiffness, a section serves only for contact and drawing. `breaks` are arc lengths
    that must get a node. The rod starts in the shape `initial`, or else stress-free, with
    `velocity` and `angular_velocity` in world axes.
    """

    shape: Shape
    section: CrossSection | None = None
    material: Elastic | None = None
    _: KW_ONLY
    stiffness: Stiffness | None = None
    inertia: Inertia | None = None
    name: str = "rod"
    elements: int = 16
    degree: int = 3
    breaks: tuple[float, ...] = ()
    initial: Shape | None = None
    velocity: Any = (0.0, 0.0, 0.0)
    angular_velocity: Any = (0.0, 0.0, 0.0)
    #: Whether a component has added it to its model.
    _brought: bool = field(default=False, repr=False)
    #: Whether it only gives a free body its node.
    _carries: bool = field(default=False, repr=False)
    group: ClassVar[str] = "rods"

    def __post_init__(self) -> None:
        _check_name(self.name)
        try:
            self._check_parts()
            assign(
                self,
                elements=count(self.elements, "elements", 1, MAX_ELEMENTS),
                degree=count(self.degree, "degree", 1, MAX_DEGREE),
                breaks=tuple(sorted(self._arc_length(s, "breaks") for s in items(self.breaks, "breaks"))),
                velocity=profiles(self.velocity, "velocity", 3, "s"),
                angular_velocity=profiles(self.angular_velocity, "angular_velocity", 3, "s"),
            )
            self._check_properties()
        except InputError as error:
            raise InputError(f"rod {self.name!r}: {error}") from error.__cause__

    def _check_parts(self) -> None:
        for name, (kind, wanted) in _PARTS.items():
            part = getattr(self, name)
            if not isinstance(part, kind) and (part is not None or name == "shape"):
                raise InputError(f"{name} must be {wanted}, not {reprlib.repr(part)}")
        if self.material is not None and (self.stiffness is not None or self.inertia is not None):
            raise InputError("a material fixes the stiffness and the inertia; give it or them, not both")
        if self.stiffness is None and (self.section is None or self.material is None):
            raise InputError("give both a section and a material, or else a stiffness")
        if self.initial is not None and abs(self.initial.length / self.length - 1) > _SAME_LENGTH:
            raise InputError(
                f"initial is {self.initial.length:.9g} long and shape is {self.length:.9g}; make them equal"
            )
        if self.initial is not None and self.initial.length != self.length:
            assign(self, initial=self.initial.with_length(self.length))

    def _check_properties(self) -> None:
        s: Array = np.zeros(1)
        if any(value.uses_arc_length for value in self._properties):
            edges = np.array([0.0, *self.all_breaks, self.length])
            sides = edges[1:-1] + 1e-13 * self.length * np.array([[-1.0], [1.0]])
            even = np.linspace(0.0, self.length, _SAMPLES)
            s = np.unique(np.concatenate([even, edges, 0.5 * (edges[1:] + edges[:-1]), *sides]))
        with np.errstate(all="ignore"):
            diagonal = np.diagonal(self.stiffness_at(s), axis1=-2, axis2=-1)
            usable = np.isfinite(diagonal[..., :3]).all(axis=-1) & (diagonal > 0).all(axis=-1)
            require(usable, s, "the stiffness that the sizes and moduli give must be finite and positive")
            require(np.isfinite(self.inertia_at(s)[0]), s, "the mass per length must be finite")
        self.retardation_at(s)
        if self.section is not None:
            self.radius_at(s)
        for value in (*self.velocity, *self.angular_velocity):
            value(s, 0.0, self.length)

    @classmethod
    def straight(
        cls,
        length: float,
        section: CrossSection | None = None,
        material: Elastic | None = None,
        *,
        start: Any = (0, 0, 0),
        tangent: Any = (1, 0, 0),
        normal: Any = None,
        **same: Any,
    ) -> "Rod":
        """A straight rod; the other keywords are those of `Rod`."""
        return cls(Shape.straight(length, start, tangent, normal), section, material, **same)

    @property
    def length(self) -> float:
        return self.shape.length

    @property
    def start(self) -> Place:
        return Place(self.name, 0.0)

    @property
    def end(self) -> Place:
        return Place(self.name, self.length)

    def at(self, s: Value) -> Place:
        """The place at arc length s, which may be a formula of L."""
        return Place(self.name, self._arc_length(s, f"s on rod {self.name!r}"))

    def _arc_length(self, value: Value, name: str) -> float:
        s = float(along(profile(value, name, ""), 0.0, self.length))
        for end in (0.0, self.length):
            if abs(s - end) <= _ROUNDING * self.length:
                return end
        if not 0 < s < self.length:
            raise InputError(f"{name} must be an arc length from 0 to {self.length:.12g}, not {s:.12g}")
        return s

    @cached_property
    def _properties(self) -> list[Profile]:
        parts = (self.section, self.material, self.stiffness, self.inertia)
        return leaves((*parts, self.velocity, self.angular_velocity))

    @property
    def _likeness(self) -> Hashable:
        """Equal for rods that differ only in their names and in where they are placed."""
        parts = (
            self.section,
            self.material,
            self.stiffness,
            self.inertia,
            self.velocity,
            self.angular_velocity,
        )
        return (
            self.shape._unplaced,
            parts,
            self.elements,
            self.degree,
            self.breaks,
            self.initial and self.name,
        )

    @cached_property
    def all_breaks(self) -> tuple[float, ...]:
        """`breaks`, and the interior arc lengths at which any property has a jump or a kink."""
        found = [s for value in self._properties for s in value.arc_breaks(self.length)]
        initial = self.initial.breaks if self.initial else ()
        return interior([*self.breaks, *self.shape.breaks, *initial, *found], self.length)

    @property
    def viscous(self) -> bool:
        damping: Any = self.material.viscosity if self.material else self._stiffness.retardation_time
        return damping.constant != 0

    @property
    def massive(self) -> bool:
        return any(
            value.constant != 0 for value in leaves((self.material and self.material.density, self.inertia))
        )

    @property
    def _stiffness(self) -> Stiffness:
        assert self.stiffness is not None
        return self.stiffness

    def stiffness_at(self, s: ArrayLike) -> Array:
        """(..., 6, 6), in the order twist, bend2, bend3, stretch, shear2, shear3."""
        if self.material and self.section:
            return self.material.stiffness_at(self.section, s, self.length)
        return self._stiffness.matrix_at(s, self.length)

    @cached_property
    def _diagonals(self) -> Array:
        return self.stiffness_at(np.linspace(0, self.length, 5)).diagonal(0, 1, 2)

    @cached_property
    def softest_bending(self) -> float:
        """About the least of GJ, EI2 and EI3 along it."""
        return float(self._diagonals[:, :3].min())

    @property
    def _too_stiff(self) -> float:
        """An EA or a GA beside which rounding would take the digits of its bending."""
        return _MOST_SLENDER * self.softest_bending / self.length**2

    @cached_property
    def _by_compliance(self) -> bool:
        coupled = self.stiffness is not None and self.stiffness._couples_forces
        return bool(self._diagonals[:, 3:].max() > self._too_stiff) and not coupled

    @cached_property
    def _rounding(self) -> str:
        """Words for a spread of stiffnesses in which rounding takes the digits of the least, if any."""
        scaled = self._diagonals * np.repeat([1.0, self.length**2], 3)
        spread = (scaled[:, :3] if self._by_compliance else scaled).max() / self.softest_bending
        if self._carries or spread <= _WIDEST_SPREAD:
            return ""
        return (
            f"rod {self.name!r} is {spread:.2g} times as stiff in one way as in another, so rounding takes "
            f"the digits of its bending; keep that under {_WIDEST_SPREAD:g}. Only an EA or a GA that is "
            "coupled to nothing may be of any size"
        )

    def _finite_stiffness_at(self, s: ArrayLike) -> Array:
        """As laws see it. An infinite entry multiplies a strain that is zero, so any number can stand for
        it.
        """
        matrix = self.stiffness_at(s)
        return np.where(np.isinf(matrix), 1e-3 * self._too_stiff, matrix) if self._by_compliance else matrix

    def retardation_at(self, s: ArrayLike) -> Array:
        """The Kelvin-Voigt time τ of σ = C (ε + τ dε/dt)."""
        return (self.material or self._stiffness).retardation_at(s, self.length)

    def inertia_at(self, s: ArrayLike) -> Moments:
        """Mass (...), first moment (..., 3) and rotary inertia (..., 3, 3), per length in section axes."""
        if self.material and self.section:
            return self.material.inertia_at(self.section, s, self.length)
        if self.inertia:
            return self.inertia.moments_at(s, self.length)
        return np.zeros(np.shape(s)), np.zeros((*np.shape(s), 3)), np.zeros((*np.shape(s), 3, 3))

    def radius_at(self, s: ArrayLike) -> Array:
        """The radius of a circle, or else half the height."""
        return self._surface().contact_radius(s, self.length)

    def _flow_sizes_at(self, s: ArrayLike) -> Array:
        return self._surface().flow_sizes(s, self.length)

    def _surface(self) -> CrossSection:
        if self.section is None:
            raise InputError(f"rod {self.name!r} has no surface; give it a section beside its stiffness")
        return self.section


def rod_names(rods: object, name: str) -> tuple[str, ...]:
    """Of a list of rods or names."""
    names = tuple(rod.name if isinstance(rod, Rod) else rod for rod in items(rods, name))
    for entry in names:
        _check_name(entry)
    return tuple(dict.fromkeys(names))
