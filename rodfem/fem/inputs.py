"""The values of an integrand's data: evaluated in NumPy, so that no number is ever compiled in."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from rodfem.basis import lagrange_derivative
from rodfem.fem.delays import StrainHistory
from rodfem.fem.grid import Grid
from rodfem.fem.points import Stations
from rodfem.fem.sites import Site
from rodfem.lie import Array
from rodfem.model.values import Profile

if TYPE_CHECKING:
    from rodfem.fem.coefficients import Coefficients

_PAST = -np.arange(5.0)
_SPACING = 2e-3  # of the step. Steps land on kinks, so so recent a past is smooth.


@dataclass(frozen=True)
class Key:
    """A datum's role. `owner` is a side, "clock", "start", "member" (at a position) or "foreign"."""

    owner: Any
    name: str
    index: tuple[int, ...]
    in_s: int
    in_t: int
    member: int | None = None
    foreign: object = None

    @property
    def of_rods(self) -> bool:
        """Whether the rods themselves give it, once and for all."""
        return isinstance(self.owner, int) and self.name != "delayed_strain"

    @classmethod
    def of(cls, role: Sequence[Any], foreign: Sequence[object]) -> "Key":
        owner, name, index, orders = role
        if isinstance(owner, int | str):
            return cls(owner, name, tuple(index), *orders)
        kind, number = owner
        member, held = (number, None) if kind == "member" else (None, foreign[number])
        return cls(kind, name, tuple(index), orders[0], orders[1], member, held)


def _rate(value: Profile, points: Stations, times: Array, steps: Array, order: int) -> Array:
    """(times, patches, points): a derivative in time, from the past unless there is none."""
    times, spacing = times[:, :, None], np.maximum(_SPACING * steps, 1e-10 * times)[:, :, None]
    spacing = np.where(times + _PAST[-1] * spacing < 0, -spacing, spacing)
    here = value(points.s, times, points.length) + 0 * (times + points.s)
    past = zip(_PAST[1:], lagrange_derivative(_PAST, 0.0, order)[1:])
    change = (
        sum(w * (value(points.s, times + x * spacing, points.length) - here) for x, w in past)
        if order
        else here
    )
    return change / spacing**order


class Inputs:
    """What may change during a run: the components, their shares of the load factor, and past strains."""

    def __init__(self, grid: Grid, coefficients: "Coefficients") -> None:
        self.components = list(grid.model.components)
        self.levels = np.ones(len(self.components))
        #: By component, the errors that its constraint may keep for now.
        self.gaps: dict[int, Array] = {}
        self.delays, self._coefficients = StrainHistory(grid), coefficients

    def of(self, site: Site, key: Key) -> Any:
        """A number, an array over the site's points, a profile of time, or a function of (times, steps)."""
        points = site.sides[0]
        if key.name == "delayed_strain":
            delay = max(self.components[term.number or 0].sensing_delay for term in site.terms)
            return self.delays.reader(site.sides[1], key.index[0], delay, key.in_s)
        if key.foreign is not None:
            return points.derivative(lambda p: self._coefficients.at(key.foreign, key.index, p), key.in_s)
        if key.member is None:
            return site.given(key.owner, key.name, key.index, key.in_s)
        number = site.terms[key.member].number or 0
        if key.name == "level":
            return self.levels[number]
        if key.name == "gap" and self.components[number].constrains:
            return float(self.gaps[number][key.index]) if number in self.gaps else 0.0
        return profile_at(self.components[number].inputs[key.name], key, points)


def profile_at(whole: Profile | tuple[Profile, ...], key: Key, points: Stations) -> Any:
    value = whole[key.index[0]] if isinstance(whole, tuple) else whole
    if value.constant is not None:
        return 0.0 if key.in_s or key.in_t else value.constant
    if (key.in_s and not value.uses_arc_length) or (key.in_t and not value.uses_time):
        return 0.0
    if not value.uses_time:
        return points.derivative(lambda p: value(p.s, 0.0, p.length), key.in_s)
    if not key.in_s and not key.in_t:
        return value
    return lambda times, steps: points.derivative(lambda p: _rate(value, p, times, steps, key.in_t), key.in_s)
