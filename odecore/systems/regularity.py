"""Finding where a path meets a singular frame, metric, constraint or two-form."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize_scalar

from odecore.checks import Array
from odecore.errors import ConstraintError, FrameError, MetricError, OdecoreError
from odecore.numeric.evaluation import Batched
from odecore.numeric.graph import ca
from odecore.systems.model import Model, Regularity

FRAME_SINGULAR = FrameError, "the frame loses rank; give a frame that stays independent along this motion"
DEPENDENT = ConstraintError, "the constraints become dependent; restate them, or avoid this configuration"
METRIC_SINGULAR = MetricError, "the metric becomes singular; use coordinates that are regular here"
INDEFINITE = MetricError, "the metric is indefinite; check the signs of masses and inertias"

_COLLAPSE = 1e-12
_ROUNDING = 1e-14
_SUSPECT_DIP = 2.0
_NUDGE = 1e-3
_LOOK_AHEAD = 4.0
_NEARLY_GONE = 1e-3


def require_regular(model: Model, time: float, state: Array) -> None:
    """A determinant counts as zero when it is far smaller than at points nearby."""
    nudges = _NUDGE * np.random.default_rng(0).uniform(-1, 1, (4, len(state)))
    points = np.vstack([state, state * (1 + nudges)])
    for condition in model.regularity:
        volumes = model.evaluate(condition.volume, np.full(len(points), time), points).ravel()
        if not abs(volumes[0]) > _ROUNDING * np.nan_to_num(np.abs(volumes)).max():
            raise _error(condition.vanishing, time, state)
        if volumes[0] < 0:
            raise _error(condition.negative or condition.vanishing, time, state)


def require_regular_path(model: Model, times: Array, states: Array, *, stalled: bool = False) -> None:
    """Check the nodes, and search between them wherever a determinant dips.

    For a run that `stalled`, also search a few steps past its end, where the cause may lie.
    """
    path = np.column_stack([times, states])
    for condition in _varying(model):
        measure = Batched(model.function(condition.volume))

        def volume(points: Array, measure: Batched = measure) -> Array:
            return measure(points[:, 0], points[:, 1:])[0].ravel()

        volumes = volume(path)
        if (volumes <= 0).any():
            first = int(np.argmax(volumes <= 0))
            negative = condition.negative if volumes[first] < 0 else None
            raise _error(negative or condition.vanishing, times[first], states[first])
        for start, end, usual in _suspect_segments(path, volumes, stalled):
            point, lowest = _lowest_between(volume, start, end)
            if lowest < _COLLAPSE * usual:
                negative = condition.negative if lowest < -_COLLAPSE * usual else None
                raise _error(negative or condition.vanishing, point[0], point[1:])


def _suspect_segments(path: Array, volumes: Array, stalled: bool) -> list[tuple[Array, Array, float]]:
    padded = np.pad(volumes, 1, mode="edge")
    before, after = padded[:-2], padded[2:]
    higher = np.maximum(before, after)
    dips = np.flatnonzero((volumes <= np.minimum(before, after)) & (higher > _SUSPECT_DIP * volumes))
    segments = [(path[k], path[j], higher[k]) for k in dips for j in (k - 1, k + 1) if 0 <= j < len(path)]
    if stalled and len(path) > 1:
        # A run that crawls toward a singularity stops many of its own steps short of it.
        fall = volumes[-2] - volumes[-1]
        closing = fall > 0 and volumes[-1] < _NEARLY_GONE * volumes.max()
        reach = _LOOK_AHEAD * (max(1.0, volumes[-1] / fall) if closing else 1.0)
        segments.append((path[-1], path[-1] + reach * (path[-1] - path[-2]), volumes.max()))
    return segments


def _lowest_between(volume: Callable[[Array], Array], start: Array, end: Array) -> tuple[Array, float]:
    found = minimize_scalar(
        lambda share: volume((start + share * (end - start))[None])[0],
        bounds=(0, 1),
        method="bounded",
        options={"xatol": 1e-10},
    )
    return start + found.x * (end - start), float(found.fun)


def _varying(model: Model) -> list[Regularity]:
    return [c for c in model.regularity if ca.depends_on(c.volume, ca.vertcat(model.t, model.x))]


def _error(cause: tuple[type[OdecoreError], str], time: float, state: Array) -> OdecoreError:
    kind, text = cause
    error = kind(f"at t = {time:.6g}, state {[float(f'{value:.6g}') for value in state]}: {text}")
    error.time = float(time)
    return error
