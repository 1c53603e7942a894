"""Cross-sections. Every size may vary with s; width is along d2 and height along d3."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from rodfem.lie import Array
from rodfem.model.values import NON_NEGATIVE, POSITIVE, Value, assign, require


class CrossSection(ABC):
    """Each method takes arc lengths s and the rod's length, and gives arrays with the shape of s."""

    round: ClassVar[bool] = False
    touches_as: ClassVar[str] = "circle"

    @abstractmethod
    def area(self, s: Any, length: float) -> Array: ...

    @abstractmethod
    def second_moments(self, s: Any, length: float) -> tuple[Array, Array]:
        """About d2 and about d3."""

    @abstractmethod
    def torsion_constant(self, s: Any, length: float) -> Array:
        """Saint-Venant's."""

    @abstractmethod
    def shear_factors(self, s: Any, length: float, poisson_ratio: Any) -> tuple[Array, Array]:
        """Cowper's, for shear along d2 and along d3."""

    @abstractmethod
    def half_sizes(self, s: Any, length: float) -> tuple[Array, Array]:
        """How far the section reaches along d2 and along d3."""

    def contact_radius(self, s: Any, length: float) -> Array:
        """The radius of the circle that stands for it: the reach that it has along d3."""
        return self.half_sizes(s, length)[1]

    def flow_sizes(self, s: Any, length: float) -> Array:
        """(..., 2): the half axes of the ellipse that stands for it in a viscous flow."""
        return np.stack(self.half_sizes(s, length), axis=-1)

    def bore(self, s: Any, length: float) -> Array:
        """The radius of the hole in it."""
        return np.zeros(np.shape(s))

    def outline(self, s: Any, length: float, count: int = 24) -> Array:
        """Points (..., count, 2) along d2 and d3, counterclockwise around the outside."""
        return np.stack(self.half_sizes(s, length), axis=-1)[..., None, :] * self._unit_outline(count)

    def _unit_outline(self, count: int) -> Array:
        angles = np.linspace(0.0, 2.0 * np.pi, count, endpoint=False)
        return np.stack([np.cos(angles), np.sin(angles)], axis=-1)


class _Round(CrossSection):
    round: ClassVar[bool] = True

    @abstractmethod
    def _radii(self, s: Any, length: float) -> tuple[Array, Any]:
        """Outer and inner."""

    def area(self, s: Any, length: float) -> Array:
        outer, inner = self._radii(s, length)
        return np.pi * (outer - inner) * (outer + inner)

    def second_moments(self, s: Any, length: float) -> tuple[Array, Array]:
        moment = 0.5 * self.torsion_constant(s, length)
        return moment, moment

    def torsion_constant(self, s: Any, length: float) -> Array:
        outer, inner = self._radii(s, length)
        return 0.5 * np.pi * (outer - inner) * (outer + inner) * (outer**2 + inner**2)

    def shear_factors(self, s: Any, length: float, poisson_ratio: Any) -> tuple[Array, Array]:
        outer, inner = self._radii(s, length)
        hollowness = (outer * inner / (outer**2 + inner**2)) ** 2
        factor = 6 * (1 + poisson_ratio) / (7 + 6 * poisson_ratio + (20 + 12 * poisson_ratio) * hollowness)
        return factor, factor

    def half_sizes(self, s: Any, length: float) -> tuple[Array, Array]:
        outer = self._radii(s, length)[0]
        return outer, outer

    def bore(self, s: Any, length: float) -> Array:
        return super().bore(s, length) + self._radii(s, length)[1]


@dataclass(frozen=True)
class Circle(_Round):
    """A solid disc."""

    radius: Value

    def __post_init__(self) -> None:
        assign(self, radius=POSITIVE.profile(self.radius, "radius"))

    def _radii(self, s: Any, length: float) -> tuple[Array, Any]:
        return POSITIVE.along(self.radius, s, length), 0.0


@dataclass(frozen=True)
class Tube(_Round):
    """A ring between `inner_radius` and `radius`."""

    radius: Value
    inner_radius: Value

    def __post_init__(self) -> None:
        outer = POSITIVE.profile(self.radius, "radius")
        inner = NON_NEGATIVE.profile(self.inner_radius, "inner_radius")
        assign(self, radius=outer, inner_radius=inner)
        if outer.constant is not None and inner.constant is not None:
            self._radii(0.0, 1.0)

    def _radii(self, s: Any, length: float) -> tuple[Array, Any]:
        outer, inner = (
            POSITIVE.along(self.radius, s, length),
            NON_NEGATIVE.along(self.inner_radius, s, length),
        )
        require(inner < outer, s, "inner_radius must be less than radius", inner)
        return outer, inner


@dataclass(frozen=True)
class _TwoSizes(CrossSection):
    width: Value
    height: Value

    def __post_init__(self) -> None:
        assign(
            self, width=POSITIVE.profile(self.width, "width"), height=POSITIVE.profile(self.height, "height")
        )

    def half_sizes(self, s: Any, length: float) -> tuple[Array, Array]:
        return 0.5 * POSITIVE.along(self.width, s, length), 0.5 * POSITIVE.along(self.height, s, length)


@dataclass(frozen=True)
class Rectangle(_TwoSizes):
    """Full sizes: `width` along d2 and `height` along d3."""

    touches_as: ClassVar[str] = "rectangle"

    def area(self, s: Any, length: float) -> Array:
        a, b = self.half_sizes(s, length)
        return 4 * a * b

    def second_moments(self, s: Any, length: float) -> tuple[Array, Array]:
        a, b = self.half_sizes(s, length)
        return 4 / 3 * a * b**3, 4 / 3 * b * a**3

    def torsion_constant(self, s: Any, length: float) -> Array:
        short, long = np.sort(self.half_sizes(s, length), axis=0)
        odd = np.arange(1.0, 13.0, 2.0)
        # Σ tanh(nπa/2b) / n⁵ over odd n, as (31/32) ζ(5) less a series that falls exponentially.
        shortfall = (1.0 - np.tanh(0.5 * np.pi * np.multiply.outer(long / short, odd))) @ odd**-5
        series = 31 / 32 * 1.0369277551433699 - shortfall
        return 16 / 3 * long * short**3 * (1 - 192 / np.pi**5 * short / long * series)

    def shear_factors(self, s: Any, length: float, poisson_ratio: Any) -> tuple[Array, Array]:
        factor = np.zeros(np.shape(s)) + 10 * (1 + poisson_ratio) / (12 + 11 * poisson_ratio)
        return factor, factor

    def flow_sizes(self, s: Any, length: float) -> Array:
        """From the first terms of its conformal map, R (ζ + (2m − 1)/ζ); its sides are elliptic integrals."""
        from scipy.special import ellipe, ellipk

        (a, b), m = self.half_sizes(s, length), np.linspace(1e-9, 1 - 1e-9, 257)
        side = ellipe(m) - (1 - m) * ellipk(m)
        both = side + side[::-1]
        wide, total = (np.interp(a / (a + b), side / both, x) for x in (m, both))
        return np.stack([wide, 1 - wide], axis=-1) * ((a + b) / total)[..., None]

    def _unit_outline(self, count: int) -> Array:
        corners = np.arange(5) * count // 4
        sides = ([1, -1, -1, 1, 1], [1, 1, -1, -1, 1])
        return np.stack([np.interp(np.arange(count), corners, side) for side in sides], axis=-1)


@dataclass(frozen=True)
class Ellipse(_TwoSizes):
    """Full axes: `width` along d2 and `height` along d3."""

    touches_as: ClassVar[str] = "ellipse"

    def area(self, s: Any, length: float) -> Array:
        a, b = self.half_sizes(s, length)
        return np.pi * a * b

    def second_moments(self, s: Any, length: float) -> tuple[Array, Array]:
        a, b = self.half_sizes(s, length)
        return np.pi / 4 * a * b**3, np.pi / 4 * b * a**3

    def torsion_constant(self, s: Any, length: float) -> Array:
        a, b = self.half_sizes(s, length)
        return np.pi * (a * b) ** 3 / (a**2 + b**2)

    def shear_factors(self, s: Any, length: float, poisson_ratio: Any) -> tuple[Array, Array]:
        a, b = self.half_sizes(s, length)
        nu = np.maximum(poisson_ratio, 0.0)  # below zero, the formula has a pole for flat ellipses

        def factor(ratio: Array) -> Array:
            return 12 * (1 + nu) * (3 + ratio) / (40 + 37 * nu + (16 + 10 * nu) * ratio + nu * ratio**2)

        return factor((b / a) ** 2), factor((a / b) ** 2)
