"""What a rod is made of: a material, or its stiffness and inertia per length.

Strains and stresses are ordered twist, bend2, bend3, stretch, shear2, shear3.
"""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np

from rodfem.errors import InputError
from rodfem.lie import Array
from rodfem.model.functions import Entry, Function
from rodfem.model.sections import CrossSection
from rodfem.model.values import (
    NON_NEGATIVE,
    POSITIVE,
    Profile,
    Value,
    along,
    assign,
    flag,
    items,
    profile,
    profiles,
    require,
)

Moments = tuple[Array, Array, Array]  # mass, first moment and rotary inertia, per length
Matrix = tuple[tuple[Profile, ...], ...]

_DIAGONAL = ("GJ", "EI2", "EI3", "EA", "GA2", "GA3")
MAY_BE_INFINITE = _DIAGONAL[3:]
_ROUNDING = 1e-9


def _diagonal(*entries: Any) -> Array:
    return np.where(np.eye(len(entries)), np.stack(np.broadcast_arrays(*entries), axis=-1)[..., None], 0.0)


def _matrix(given: Any, name: str, size: int) -> Matrix | Function:
    if isinstance(given, Function):
        return given
    if callable(given):
        function = Function.of(given, name, "s", (size, size))
        profile(Entry(function, (0, 0)), name, "s")
        return function
    return tuple(profiles(row, f"{name}[{i}]", size, "s") for i, row in enumerate(items(given, name, size)))


def _symmetric(matrix: Any, name: str, s: Any, length: float) -> Array:
    """A matrix along the rod, refused unless it is symmetric to rounding."""
    if isinstance(matrix, Function):
        values = np.broadcast_to(matrix(s, 0.0, length), np.shape(s) + matrix.shape)
        require(np.isfinite(values).all(axis=(-2, -1)), s, f"{name} must be finite")
    else:
        values = np.stack([np.stack([along(x, s, length) for x in row], axis=-1) for row in matrix], axis=-2)
    root = np.sqrt(np.abs(np.diagonal(values, axis1=-2, axis2=-1)))
    symmetric = np.abs(values - values.mT) <= _ROUNDING * root[..., None] * root[..., None, :]
    require(symmetric.all(axis=(-2, -1)), s, f"{name} must be symmetric")
    return 0.5 * (values + values.mT)


def leaves(description: Any) -> list[Profile]:
    """Every profile in a section, material, stiffness or inertia."""
    if isinstance(description, Profile):
        return [description]
    if isinstance(description, Function):
        return [profile(Entry(description, (0, 0)), description.name)]
    parts = description if isinstance(description, tuple) else getattr(description, "__dict__", {}).values()
    return [leaf for part in parts for leaf in leaves(part)]


@dataclass(frozen=True)
class Elastic:
    """A linear material. Give `shear_modulus` or `poisson_ratio`; with neither, the ratio is 0.5.

    `shear_factor` defaults to Cowper's for the section. `viscosity` is Kelvin-Voigt, in Pa s:
    every strain has the retardation time viscosity / youngs_modulus. `inextensible` makes EA infinite, and
    `unshearable` both GA.
    """

    youngs_modulus: Value
    shear_modulus: Value | None = None
    _: KW_ONLY
    poisson_ratio: Value | None = None
    density: Value = 0
    shear_factor: Value | None = None
    viscosity: Value = 0
    inextensible: bool = False
    unshearable: bool = False

    def __post_init__(self) -> None:
        flag(self.inextensible, "inextensible")
        flag(self.unshearable, "unshearable")
        if self.shear_modulus is not None and self.poisson_ratio is not None:
            raise InputError("shear_modulus and poisson_ratio fix each other; give only one of them")
        assign(
            self,
            youngs_modulus=POSITIVE.profile(self.youngs_modulus, "youngs_modulus"),
            density=NON_NEGATIVE.profile(self.density, "density"),
            viscosity=NON_NEGATIVE.profile(self.viscosity, "viscosity"),
        )
        for name in ("shear_modulus", "shear_factor"):
            if getattr(self, name) is not None:
                assign(self, **{name: POSITIVE.profile(getattr(self, name), name)})
        if self.poisson_ratio is not None:
            ratio = profile(self.poisson_ratio, "poisson_ratio", "s")
            assign(self, poisson_ratio=ratio)
            if ratio.constant is not None:
                self._poisson_ratio(0.0, 1.0)

    def _poisson_ratio(self, s: Any, length: float) -> Any:
        if self.poisson_ratio is None:
            return 0.5
        ratio = along(self.poisson_ratio, s, length)
        require((ratio > -1) & (ratio <= 0.5), s, "poisson_ratio must be above -1 and at most 0.5", ratio)
        return ratio

    def stiffness_at(self, section: CrossSection, s: Any, length: float) -> Array:
        E = POSITIVE.along(self.youngs_modulus, s, length)
        if self.shear_modulus is None:
            ratio = self._poisson_ratio(s, length)
            G = 0.5 * E / (1 + ratio)
        else:
            G = POSITIVE.along(self.shear_modulus, s, length)
            ratio = 0.5 * E / G - 1
        if self.shear_factor is None:
            k2, k3 = section.shear_factors(s, length, ratio)
        else:
            k2 = k3 = POSITIVE.along(self.shear_factor, s, length)
        area, (I2, I3) = section.area(s, length), section.second_moments(s, length)
        J = section.torsion_constant(s, length)
        shear = [np.inf if self.unshearable else k * G * area for k in (k2, k3)]
        return _diagonal(G * J, E * I2, E * I3, np.inf if self.inextensible else E * area, *shear)

    def retardation_at(self, s: Any, length: float) -> Array:
        return NON_NEGATIVE.along(self.viscosity, s, length) / POSITIVE.along(self.youngs_modulus, s, length)

    def inertia_at(self, section: CrossSection, s: Any, length: float) -> Moments:
        density = NON_NEGATIVE.along(self.density, s, length)
        I2, I3 = section.second_moments(s, length)
        rotary = _diagonal(density * (I2 + I3), density * I2, density * I3)
        return density * section.area(s, length), np.zeros((*np.shape(s), 3)), rotary


@dataclass(frozen=True)
class Stiffness:
    """A section's stiffnesses, given directly, with a Kelvin-Voigt `retardation_time` in seconds.

    EA, GA2 and GA3 may be inf: that strain is then zero, and its force a reaction.
    """

    EA: Value
    GA2: Value
    GA3: Value
    GJ: Value
    EI2: Value
    EI3: Value
    retardation_time: Value = 0
    _coupling: Matrix | Function | None = field(default=None, repr=False, kw_only=True)  # off the diagonal

    def __post_init__(self) -> None:
        for name in _DIAGONAL:
            value = vars(self)[name]
            rigid = name in MAY_BE_INFINITE and np.inf in (
                value.constant if isinstance(value, Profile) else value if isinstance(value, float) else 0,
            )
            assign(self, **{name: Profile(np.inf, name, np.inf) if rigid else POSITIVE.profile(value, name)})
        assign(self, retardation_time=NON_NEGATIVE.profile(self.retardation_time, "retardation_time"))
        if self._coupling is not None and all(leaf.constant is not None for leaf in leaves(self)):
            self.matrix_at(0.0, 1.0)

    @classmethod
    def from_matrix(cls, matrix: Any | Callable[..., Any], retardation_time: Value = 0) -> "Stiffness":
        """From a symmetric positive definite 6×6 matrix, or a function of s that returns one.

        The order is twist, bend2, bend3, stretch, shear2, shear3.
        """
        full = _matrix(matrix, "stiffness matrix", 6)
        diagonal = {
            name: Entry(full, (i, i)) if isinstance(full, Function) else full[i][i].source
            for i, name in enumerate(_DIAGONAL)
        }
        return cls(**diagonal, retardation_time=retardation_time, _coupling=full)

    @property
    def _couples_forces(self) -> bool:
        if not isinstance(full := self._coupling, tuple):
            return full is not None
        return any(full[i][j].constant != 0 for i in range(3, 6) for j in range(i))

    def matrix_at(self, s: Any, length: float) -> Array:
        entries = [POSITIVE.along(getattr(self, name), s, length) for name in _DIAGONAL]
        matrix = _diagonal(*entries)
        if self._coupling is not None:
            matrix += _symmetric(self._coupling, "stiffness matrix", s, length) * (1.0 - np.eye(6))
            root = np.sqrt(np.stack(entries, axis=-1))
            least = np.linalg.eigvalsh(matrix / root[..., None] / root[..., None, :])[..., 0]
            require(least > 1e-14, s, "stiffness matrix must be positive definite")
        return matrix

    def retardation_at(self, s: Any, length: float) -> Array:
        return NON_NEGATIVE.along(self.retardation_time, s, length)


@dataclass(frozen=True)
class Inertia:
    """Inertia per length, in section axes.

    `rotary` is about the centre line: three values about d1, d2 and d3, or a 3×3 matrix.
    `center` is the offset of the mass centre along d2 and d3.
    """

    mass: Value
    rotary: Any = (0, 0, 0)
    center: Any = (0, 0)

    def __post_init__(self) -> None:
        assign(
            self,
            mass=NON_NEGATIVE.profile(self.mass, "mass"),
            rotary=_rotary(self.rotary),
            center=profiles(self.center, "center", 2, "s"),
        )
        if all(leaf.constant is not None for leaf in leaves(self)):
            self.moments_at(0.0, 1.0)

    def moments_at(self, s: Any, length: float) -> Moments:
        mass = NON_NEGATIVE.along(self.mass, s, length)
        center = np.stack([np.zeros_like(mass), *(along(x, s, length) for x in self.center)], axis=-1)
        if isinstance(self.rotary, tuple) and isinstance(self.rotary[0], Profile):
            rotary = _diagonal(*(NON_NEGATIVE.along(x, s, length) for x in self.rotary))
        else:
            rotary = _symmetric(self.rotary, "rotary", s, length)
        first = mass[..., None] * center
        outer = first[..., None] * center[..., None, :]
        central = rotary + outer - np.trace(outer, axis1=-2, axis2=-1)[..., None, None] * np.eye(3)
        require(
            np.linalg.eigvalsh(central)[..., 0] >= -_ROUNDING * np.abs(rotary).max(axis=(-2, -1)),
            s,
            "rotary is taken about the centre line, so it must include mass × offset² for any center; "
            "what remains must be positive semidefinite",
        )
        return mass, first, rotary


def _rotary(given: Any) -> Any:
    if isinstance(given, Function):
        return given
    if callable(given):
        try:
            Function.of(given, "rotary", "s", (3, 3))(0.0, 0.0, 1.0)
        except InputError:
            return profiles(given, "rotary", 3, "s")
        return _matrix(given, "rotary", 3)
    rows = items(given, "rotary", 3)
    if any(isinstance(row, list | tuple) or np.ndim(row) for row in rows):
        return _matrix(rows, "rotary", 3)
    return tuple(NON_NEGATIVE.profile(x, f"rotary[{i}]") for i, x in enumerate(rows))
