"""The states that meet a system's constraints: testing for them, and moving on to them."""

from collections.abc import Callable, Sequence

import numpy as np

from odecore.checks import Array
from odecore.numeric.evaluation import Kernel
from odecore.numeric.graph import ca
from odecore.systems.model import Model

CONSTRAINT_TOLERANCE = 1e-8
_ROUNDING = 1e-14
_ITERATIONS = 60
_HALVINGS = 12


class Manifold:
    """The zero set of a model's `invariants`."""

    def __init__(self, model: Model) -> None:
        self._positions, residuals = model.positions, model.invariants
        sizes = ca.vertcat(model.constraint_sizes, ca.SX.ones(len(model.unit_vectors)))
        self._restricting = np.isin(np.arange(residuals.numel()), model.restricting)
        self._kernel = Kernel(model.function(residuals, sizes, ca.jacobian(residuals, model.x)))

    def residuals(self, time: float, state: Array) -> tuple[Array, Array]:
        """Each residual, and their Jacobian in the state."""
        values, _, slopes = self._kernel(time, state)
        return values.ravel(), slopes[0]

    def violated(self, time: float, state: Array) -> list[int]:
        """The residuals that are large beside their own terms, and beside the rounding of the state."""
        values, sizes, slopes = (part[0] for part in self._kernel(time, state))
        groups = np.split(np.abs(state), [self._positions])
        peers = np.concatenate([np.full(len(group), group.max(initial=0.0)) for group in groups])
        allowed = CONSTRAINT_TOLERANCE * sizes[:, 0] + _ROUNDING * np.nan_to_num(np.abs(slopes)) @ peers
        return np.flatnonzero(~(np.abs(values[:, 0]) <= np.nan_to_num(allowed))).tolist()

    def projected(self, time: float, state: Array, fixed: Sequence[int]) -> Array:
        """Coordinates move only for the constraints that hold no velocity; the velocities meet the rest."""
        moving = np.arange(len(state)) >= self._positions
        free = ~np.isin(np.arange(len(state)), fixed)
        nearby = state + 0.1 * np.random.default_rng(0).uniform(-1, 1, len(state)) * (state == 0)
        kinematic = (self.residuals(time, nearby)[1][:, moving] != 0).any(axis=1)
        for rows, columns in (
            (~kinematic & self._restricting, free & ~moving),
            (kinematic & self._restricting, free & moving),
        ):

            def equations(x: Array, rows: np.ndarray = rows) -> tuple[Array, Array]:
                values, slopes = self.residuals(time, x)
                return values[rows], slopes[rows]

            state = gauss_newton(equations, state, columns.astype(float))
        return state


def gauss_newton(
    equations: Callable[[Array], tuple[Array, Array]],
    start: Array,
    sizes: Array,
    row_sizes: Array | None = None,
) -> Array:
    """Damped steps of least norm toward a zero, for as long as they help. The caller judges the result.

    `equations` gives residuals and their Jacobian. Steps are measured in `sizes`, so a zero holds one fixed.
    Residuals are measured in `row_sizes`, by default those of the Jacobian's rows.
    """
    x = np.array(start)
    values, slopes = equations(x)
    for _ in range(_ITERATIONS):
        if not (values.any() and np.isfinite(values).all() and np.isfinite(slopes).all()):
            break
        norms = np.linalg.norm(slopes * np.where(sizes > 0, sizes, np.abs(x)), axis=1)
        norms = np.where(norms > _ROUNDING * norms.max(), norms, norms.max() or 1.0)
        weights = 1 / (norms if row_sizes is None else row_sizes)
        step = sizes * np.linalg.lstsq(weights[:, None] * slopes * sizes, weights * values, rcond=1e-12)[0]
        for halving in range(_HALVINGS):
            tried = equations(trial := x - step / 2**halving)
            if np.linalg.norm(weights * tried[0]) < np.linalg.norm(weights * values):
                break
        else:
            break
        x, (values, slopes) = trial, tried
    return x
