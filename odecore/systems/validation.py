"""Checks on a metric, constraints and a frame, made when a system is built."""

from collections.abc import Mapping

import numpy as np

from odecore.checks import TINY
from odecore.errors import ConstraintError, FrameError, MetricError
from odecore.numeric.graph import ca
from odecore.symbolic.expressions import Symbolic, product, symbols_in
from odecore.symbolic.sampling import (
    IDENTITY_TOLERANCE,
    RANK_TOLERANCE,
    Sampler,
    lowest_eigenvalue,
    nonzero_entries,
    rank,
    sample,
)


def require_independent(normals: Symbolic, parameters: Mapping[str, float]) -> None:
    (values,) = sample(parameters, normals)
    for count in range(1, normals.rows + 1) if len(values) else ():
        if rank(values[:, :count]) < count:
            raise ConstraintError(
                f"the constraints are dependent: constraint {count} restricts no velocity "
                "that those before it leave free; remove it"
            )


def require_frame(frame: Symbolic, constraints: Symbolic | None, parameters: Mapping[str, float]) -> None:
    (values,) = sample(parameters, frame)
    if len(values) and rank(values) < frame.cols:
        raise FrameError(
            f"the {frame.cols} columns of the frame have rank {rank(values)}; make them independent"
        )
    if constraints is None:
        return
    if frame.cols + constraints.rows != frame.rows:
        raise FrameError(
            f"{constraints.rows} constraints on {frame.rows} velocities need a frame of "
            f"{frame.rows - constraints.rows} columns, not {frame.cols}"
        )
    for row, column in nonzero_entries(product(constraints, frame), parameters) if len(values) else ():
        raise FrameError(
            f"column {column + 1} of the frame violates constraint {row + 1}; correct one of them"
        )


def require_positive_on_constraints(
    metric: Symbolic, normals: Symbolic, parameters: Mapping[str, float]
) -> None:
    """Refuse a metric that is nowhere both semidefinite and positive on the kernel of `normals`."""
    W, A = sample(parameters, metric, normals)
    lowest = lowest_eigenvalue(W) if len(W) else np.ones(1)
    if (lowest > RANK_TOLERANCE).any():
        return
    semidefinite = lowest >= -RANK_TOLERANCE
    sizes = np.maximum(np.abs(W).max(axis=(1, 2), keepdims=True), TINY)
    rows = A / np.maximum(np.abs(A).max(axis=2, keepdims=True, initial=0.0), TINY)
    if rank(np.concatenate([W / sizes, rows], axis=1)[semidefinite]) < metric.rows:
        raise MetricError(
            f"the metric is indefinite or singular, with the eigenvalue {np.linalg.eigvalsh(W[0])[0]:.3g}; "
            "make it positive on every motion that the constraints allow, and negative on none"
        )


def is_energy_of(energy: Symbolic, metric: Symbolic, velocities: tuple[Symbolic, ...]) -> bool:
    """Whether energy = ½ ξᵀ metric ξ, for any values of the parameters."""
    sampler = Sampler({}, energy, metric, *velocities)
    xi, M = ca.vertcat(*map(sampler.translate, velocities)), sampler.translate(metric)
    given, exact = sampler(sampler.translate(energy), ca.dot(xi, M @ xi) / 2)
    return len(given) > 0 and np.allclose(given, exact, rtol=IDENTITY_TOLERANCE, atol=0)


def require_metric(
    metric: Symbolic, frame: Symbolic, coordinates: Symbolic, parameters: Mapping[str, float]
) -> None:
    """Refuse a metric that is positive nowhere. Where it is positive in part, runs check it as they go."""
    if nonzero_entries(metric - metric.T, parameters) if metric != metric.T else False:
        raise MetricError(f"the metric must be symmetric, but {str(metric.tolist())[:200]} is not")
    if set(symbols_in(metric)) - set(parameters) - {symbol.name for symbol in coordinates}:
        return
    M, E = sample(parameters, metric, frame)
    if not len(M):
        return
    if (lowest_eigenvalue(M) < -RANK_TOLERANCE).all():
        raise MetricError(
            f"the metric is indefinite, with the eigenvalue {np.linalg.eigvalsh(M[0])[0]:.3g}; "
            "check the signs of masses and inertias"
        )
    if (lowest_eigenvalue(M) <= RANK_TOLERANCE).all() and (
        lowest_eigenvalue(E.mT @ M @ E) <= RANK_TOLERANCE
    ).all():
        raise MetricError("the metric is singular: an allowed motion has no kinetic energy; give it inertia")
