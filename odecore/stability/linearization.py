"""The linear equations about a steady motion, on the constraints."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.linalg

from odecore.checks import Array, frozen, named_vector, positions_of
from odecore.errors import InputError, SolveError
from odecore.stability.steadiness import Steadiness
from odecore.systems.dynamics import Dynamics, require_system
from odecore.systems.inputs import Inputs
from odecore.systems.regularity import require_regular

_NULL = 1e-9
_STRIDE = 0.05
_MATRIX_ERROR = 1e-12


@dataclass(frozen=True, eq=False, repr=False)
class Linearization:
    """δx' = A δx + B δu in the independent components `names`, about the steady `state`."""

    state: Array
    names: tuple[str, ...]
    A: Array
    B: Array
    basis: Array
    """The change of the whole state for a change of each named component, as columns."""
    eigenvalues: np.ndarray
    """Those of A, by falling real part, less one zero for each `neutral` direction."""
    neutral: int
    """The number of directions that only lead to other steady motions, such as a change of speed."""

    def __repr__(self) -> str:
        return f"Linearization({self.names}, eigenvalues={np.array2string(self.eigenvalues, precision=6)})"

    @property
    def is_stable(self) -> bool:
        """Whether no eigenvalue has a positive real part."""
        return bool((self.eigenvalues.real <= 0).all())


def linearize(
    system: Dynamics, state: Any, *, inputs: Inputs | None = None, control: Any = None, keep: Any = ()
) -> Linearization:
    """The linear equations about a steady motion, under a `control` of numbers or formulas; by default 0.

    Coordinates on which nothing depends, such as the pose, are left out unless `keep` names them.
    """
    point = require_system(system).checked_start(state)
    equations = Steadiness(system, point, inputs, control, keep)
    if worst := equations.worst(equations.point(point)):
        raise InputError(
            f"the state {point.tolist()} is not steady, since {worst}; find one with steady_motion"
        )
    return Tangent(equations, equations.point(point)).linearization()


def steady_motion(
    system: Dynamics,
    guess: Any,
    *,
    fixed: Any = (),
    inputs: Inputs | None = None,
    control: Any = None,
    keep: Any = (),
) -> Linearization:
    """A steady motion near a guess, linearised. The `fixed` components keep their values."""
    rough = named_vector(guess, require_system(system).names, "the guess", missing=0.0)
    equations = Steadiness(system, rough, inputs, control, keep)
    movable = equations.movable(positions_of(fixed, system.names, "state component"))
    found = settled(equations, equations.point(rough), movable)
    require_regular(system.model, 0.0, found[: len(rough)])
    return Tangent(equations, found).linearization()


def settled(equations: Steadiness, rough: Array, movable: Array) -> Array:
    found = equations.settled(rough, movable)
    if worst := equations.worst(found):
        raise SolveError(
            f"found no steady motion near {rough[: len(equations.system.state)].tolist()}: at best {worst}; "
            "guess nearer, or fix fewer components"
        )
    return found


class Tangent:
    """The linear equations at a steady z, in components that the constraints leave independent."""

    def __init__(self, equations: Steadiness, z: Array) -> None:
        self.equations, self.z, kept = equations, z, np.array(equations.kept, dtype=int)
        slopes, sizes = equations(z)[1][:, kept], equations.sizes[kept]
        if not np.isfinite(slopes).all():
            raise InputError(
                f"the equations have no derivative at {z[: len(equations.system.state)].tolist()}"
            )
        normals = (slopes * sizes / equations.row_sizes[:, None])[len(kept) :]
        rank = int((scipy.linalg.svdvals(normals) > _NULL).sum())
        dependent = scipy.linalg.qr(normals, pivoting=True)[2][:rank]
        free = np.setdiff1d(np.arange(len(kept)), dependent)
        basis = np.eye(len(kept))[:, free]
        basis[dependent] = -np.linalg.lstsq(normals[:, dependent], normals[:, free])[0]
        self.free, self.sizes, self.row_sizes = kept[free], sizes[free], equations.row_sizes[free]
        self.basis = np.zeros((len(z), len(free)))
        self.basis[kept] = sizes[:, None] * basis / self.sizes
        self.A = slopes[free] @ self.basis[kept]
        _, values, self._directions = np.linalg.svd(self.A * self.sizes / self.row_sizes[:, None])
        self.nullity = int((values <= _NULL * values.max(initial=0.0)).sum())

    def family(self) -> int:
        """The dimension of the steady motions through this one. A zero of a bifurcation leads to none."""
        if self.nullity == 0:
            return 0
        equations, mix = self.equations, np.random.default_rng(0).uniform(0.5, 1, self.nullity)
        step = _STRIDE * self.basis @ (self.sizes * (mix @ self._directions[-self.nullity :]))
        other = equations.settled(self.z + step, equations.movable())
        if equations.worst(other) or np.linalg.norm((other - self.z) / equations.sizes) < _STRIDE / 20:
            return 0
        return min(self.nullity, Tangent(equations, other).nullity)

    def spectrum(self, neutral: int) -> tuple[np.ndarray, Array]:
        """The eigenvalues across the family, and how far rounding may have moved each."""
        across = self._directions[: len(self.A) - neutral]
        matrix = across @ (self.A * self.sizes / self.sizes[:, None]) @ across.T
        if not matrix.any():
            return np.zeros(len(matrix), complex), np.zeros(len(matrix))
        matrix = scipy.linalg.matrix_balance(matrix)[0]
        values, left, right = scipy.linalg.eig(matrix, left=True)
        overlaps = np.maximum(np.abs(np.einsum("ij,ij->j", left.conj(), right)), np.sqrt(_MATRIX_ERROR))
        return values, _MATRIX_ERROR * np.linalg.norm(matrix) / overlaps

    def eigenvalues(self, neutral: int) -> np.ndarray:
        """A real part that is only rounding is made zero."""
        values, errors = self.spectrum(neutral)
        return np.sort_complex(np.where(np.abs(values.real) > errors, values.real, 0.0) + 1j * values.imag)[
            ::-1
        ]

    def linearization(self) -> Linearization:
        names, neutral = self.equations.system.names, self.family()
        return Linearization(
            frozen(self.z[: len(names)]),
            tuple(names[index] for index in self.free),
            frozen(self.A),
            frozen(self.equations.authority(self.z)[self.free]),
            frozen(self.basis[: len(names)]),
            self.eigenvalues(neutral),
            neutral,
        )
