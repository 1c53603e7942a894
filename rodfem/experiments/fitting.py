"""Least squares within bounds, by the shortest steps, for inverse kinematics and shape estimation.

SciPy's own nonlinear solvers size their first step by the start, which is often zero here, and drift along
the inputs that a redundant robot does not need.
"""

from collections.abc import Callable

import numpy as np
from scipy.optimize import lsq_linear

from rodfem.errors import SolveError
from rodfem.lie import Array

_MOST_ITERATIONS = 300
_LONGEST = 0.5  # radians or rod lengths
_LEAST_DAMPING, _FLAT = 1e-12, 1e-9


def _step(slopes: Array, misses: Array, damping: float, low: Array, high: Array) -> Array:
    matrix = np.vstack([slopes, damping**0.5 * np.eye(len(low))])
    right = np.concatenate([-misses, np.zeros(len(low))])
    step = np.linalg.lstsq(matrix, right)[0]
    if ((step < low) | (step > high)).any():
        step = lsq_linear(matrix, right, (low, high), "bvls", tol=1e-14).x
    return step


def fit(
    misses: Callable[[Array], Array],
    slopes: Callable[[], tuple[Array, Array]],
    x: Array,
    bounds: tuple[Array, Array],
    tolerance: float,
) -> Array:
    """Levenberg and Marquardt's method. Returns the last misses, which were taken at the solution.

    `slopes` gives their Jacobian where they were last taken, and how far a unit of each unknown moves the
    robot. A SolveError in `misses` only shortens the step.
    """
    (low, high), damping = bounds, _LEAST_DAMPING
    found = misses(x := x.clip(low, high))
    for _ in range(_MOST_ITERATIONS):
        if abs(found).max() <= tolerance:
            return found
        jacobian, sizes = slopes()
        sizes, cost, strayed = np.where(sizes > 0, sizes, 1.0), found @ found, False
        while True:
            step = _step(jacobian / sizes, found, damping, (low - x) * sizes, (high - x) * sizes)
            promised = cost - np.square(found + jacobian @ (step / sizes)).sum()
            if abs(step).max() <= 0.1 * tolerance or promised <= _FLAT * cost:
                return misses(x) if strayed else found
            if abs(step).max() <= _LONGEST:
                trial, strayed = (x + step / sizes).clip(low, high), True
                try:
                    gain = (cost - np.square(new := misses(trial)).sum()) / promised
                except SolveError:
                    gain = 0.0
                if gain > 0.1:
                    break
            damping = max(4 * damping, 0.1 * promised / (step @ step))
        x, found, damping = trial, new, max(_LEAST_DAMPING, damping / (10 if gain > 0.6 else 1))
    raise SolveError(
        f"the fit has not settled in {_MOST_ITERATIONS} steps; start nearer, or vary fewer of the inputs"
    )
