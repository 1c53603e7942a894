"""Measured or computed samples, as a value that varies along a rod, in time, or both."""

import reprlib
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rodfem.errors import InputError
from rodfem.lie import Array


def _array(value: ArrayLike, name: str) -> Array:
    try:
        array = np.ma.filled(np.ma.asarray(value).astype(float, casting="same_kind"), np.nan)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be an array of real numbers, not {reprlib.repr(value)}") from None
    for index in np.argwhere(~np.isfinite(np.atleast_1d(array)))[:1].tolist():
        raise InputError(f"{name}{index} is not finite; fill the gaps in the samples, or leave them out")
    array.flags.writeable = False
    return array


def _axis(value: ArrayLike, name: str) -> Array:
    axis = _array(value, name)
    if axis.ndim != 1 or len(axis) < 2:
        raise InputError(f"{name} must be a list of two or more numbers, not {reprlib.repr(value)}")
    for i in np.flatnonzero(np.diff(axis) <= 0)[:1]:
        raise InputError(f"{name} must rise, but {axis[i + 1]:g} follows {axis[i]:g}; sort the samples")
    return axis


@dataclass(frozen=True, eq=False)
class Sampled:
    """A spline through `values`, which have a row for each of `t` and a column for each of `s`.

    Leave out an axis along which nothing varies. `fraction` gives s/L in place of `s`. `degree` is 3,
    or 1 for straight lines. Beyond the first and last samples, their values hold.
    """

    values: Any
    _: KW_ONLY
    t: Any = None
    s: Any = None
    fraction: Any = None
    degree: int = 3

    def __post_init__(self) -> None:
        if (self.s is not None and self.fraction is not None) or not self._axes:
            raise InputError("say where the samples lie: give t, one of s and fraction, or both")
        if self.degree not in (1, 3):
            raise InputError(f"degree must be 1 or 3, not {self.degree!r}")
        vars(self).update({name: _axis(axis, name) for name, axis in self._axes.items()})
        vars(self).update(values=_array(self.values, "values"), degree=int(self.degree))
        if self.values.shape != (shape := tuple(map(len, self._axes.values()))):
            raise InputError(
                f"values has the shape {self.values.shape}, but ({', '.join(self._axes)}) has {shape}; "
                "time comes first, and each component of a vector is a Sampled of its own"
            )
        if self.fraction is not None and not np.allclose(self.fraction, self.fraction.clip(0, 1)):
            raise InputError(
                f"fraction is s/L, but runs from {self.fraction[0]:g} to {self.fraction[-1]:g}; "
                "give arc lengths as s"
            )

    def __repr__(self) -> str:
        return f"Sampled({self.values.shape} values over {' and '.join(self._axes)})"

    @property
    def _axes(self) -> dict[str, Array]:
        return {name: axis for name in ("t", "s", "fraction") if (axis := vars(self)[name]) is not None}

    @cached_property
    def variables(self) -> tuple[str, ...]:
        return tuple("".join({"fraction": "sL"}.get(name, name) for name in self._axes))

    @cached_property
    def _spline(self) -> Any:
        from scipy.interpolate import NdBSpline, make_interp_spline

        coefficients, knots, degrees = self.values, [], []
        for number, axis in enumerate(self._axes.values()):
            along = make_interp_spline(axis, coefficients, min(self.degree, len(axis) - 1), axis=number)
            coefficients = np.moveaxis(along.c, 0, number)
            knots.append(along.t)
            degrees.append(along.k)
        return NdBSpline(tuple(knots), coefficients, tuple(degrees))

    def __call__(self, s: Any = None, t: Any = None, L: Any = None) -> Array:
        """The value, which broadcasts against the variables used."""
        for name, value in zip("stL", (s, t, L)):
            if value is None and name in self.variables:
                raise InputError(f"{self!r} needs a value for {name}")
        at = {"t": t, "s": s, "fraction": None if self.fraction is None else np.divide(s, L)}
        points = np.broadcast_arrays(*(np.clip(at[name], x[0], x[-1]) for name, x in self._axes.items()))
        return np.asarray(self._spline(np.stack(points, axis=-1))).reshape(points[0].shape)

    def breaks(self, variable: str, length: float) -> tuple[float, ...]:
        """The values of `s` or `t` at which it has a kink."""
        along = self.s if self.fraction is None else self.fraction * length
        axis = self.t if variable == "t" else along
        if axis is None or (self.degree == 3 and variable == "s"):  # an end just inside would cut a sliver
            return ()
        return tuple((axis if self.degree == 1 else axis[[0, -1]]).tolist())
