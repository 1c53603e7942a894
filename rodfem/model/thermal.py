"""Brownian motion: linear drag, with the random loads that the fluctuation-dissipation theorem gives it."""

import zlib
from dataclasses import KW_ONLY, dataclass
from functools import lru_cache
from typing import Any, ClassVar, Self

import numpy as np
import ufl

from rodfem.errors import InputError
from rodfem.forms.section import Section
from rodfem.forms.wrenches import Expr, halves, wrench
from rodfem.lie import Array
from rodfem.model.component import Host, Input, unsigned
from rodfem.model.fluids import Drag
from rodfem.model.functions import Held
from rodfem.model.values import Profile, Value, assign, count, positive


@lru_cache(maxsize=16)
def _amplitudes(seed: tuple[int, ...], turn: int, modes: int) -> Array:
    """(modes, 6). Drawn from the interval's number, so there is no state to share or to store."""
    return np.random.default_rng([*seed, turn]).standard_normal((modes, 6))


@dataclass(frozen=True)
class _WhiteNoise(Held):
    """One of six, with ⟨ξ(s, t) ξ(s′, t′)⟩ → δ(s − s′) δ(t − t′): cosines, drawn anew each interval."""

    seed: tuple[int, ...]
    modes: int
    component: int
    variables: ClassVar = ("s", "t", "L")

    def __call__(self, s: Any = None, t: Any = None, L: Any = None) -> Array:
        turns, k = self.turn(t), np.arange(self.modes)
        drawn = [
            _amplitudes(self.seed, turn, self.modes)[:, self.component] for turn in np.ravel(turns).tolist()
        ]
        cosines = np.sqrt(2.0 - (k == 0)) * np.cos(np.pi * np.multiply.outer(np.divide(s, L), k))
        series = np.vecdot(cosines, np.reshape(drawn, (*np.shape(turns), -1)))
        return np.asarray(series / np.sqrt(L * self.interval))


@dataclass(frozen=True, eq=False)
class ThermalBath(Drag):
    """`Drag` γ on one rod, with white noise of strength 2 `kT` γ. `kT` is an energy.

    The noise holds for each `interval` of time, and has `modes` cosines along the rod. Motions that
    are slower and longer than those get kT/2 each. It depends on `seed` and the rod's name, and not on
    the mesh, the steps or the ranks. It is absent from statics.
    """

    _: KW_ONLY
    kT: Value
    interval: float
    modes: int = 16
    seed: int = 0
    settable: ClassVar[tuple[str, ...]] = ("seed",)

    def __post_init__(self) -> None:
        super().__post_init__()
        assign(self, kT=unsigned(self.kT, "kT"), interval=positive(self.interval, "interval"))
        assign(self, modes=count(self.modes, "modes", 1, 10_000), seed=count(self.seed, "seed", 0))

    def derived_inputs(self) -> dict[str, Input]:
        seed = (self.seed, zlib.crc32((self.rod or "").encode()))
        series = (_WhiteNoise(self.interval, seed, self.modes, i) for i in range(6))
        return {"noise": tuple(Profile("white noise", "noise", None, one) for one in series)}

    def reseeded(self, seed: int) -> Self:
        return self.with_values(seed=self.seed + (seed << 32))

    def check_in(self, model: Host) -> None:
        rod, *others = self.rods_in(model)
        if others or sum(c.inputs.get("noise") == self.inputs["noise"] for c in model.components) > 1:
            raise InputError(
                "the same noise would act twice; give each rod its own ThermalBath, with rod=, "
                "and two on one rod different seeds"
            )
        if 2 * self.modes > rod.elements * rod.degree:
            raise InputError(
                f"{self.modes} modes of noise are too fine for the mesh of rod {rod.name!r}; lower modes to "
                f"{rod.elements * rod.degree // 2}, or use {-(-2 * self.modes // rod.degree)} elements"
            )

    def wrenches(self, section: Section, **inputs: Expr) -> dict[str, Expr]:
        kT, (couple, force) = inputs.pop("kT"), halves(inputs.pop("noise"))
        # The tiny term keeps the root's slope finite where a coefficient is zero.
        size = {name: ufl.sqrt(2 * kT * drag + 1e-200) for name, drag in inputs.items()}
        along = ufl.dot(force, section.d1) * section.d1
        kicks = wrench(
            size["rotational"] * couple, size["tangential"] * along + size["normal"] * (force - along)
        )
        return super().wrenches(section, **inputs) | {"external": section.integrand.clock("flowing") * kicks}
