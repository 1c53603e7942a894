"""Comparing an imported system with the equations of its source, at generic states."""

import numpy as np

from odecore.checks import TINY, Array
from odecore.errors import InputError
from odecore.numeric.evaluation import evaluate
from odecore.numeric.graph import ca
from odecore.numeric.linear import along, split
from odecore.symbolic.expressions import Symbolic, symbols_in
from odecore.symbolic.sampling import generic_points
from odecore.symbolic.translation import Translator, bind
from odecore.systems.dynamics import Dynamics

AGREEMENT = 1e-8
_WELL_POSED = 1e6


def mismatch(
    system: Dynamics,
    speeds: tuple[Symbolic, ...],
    kinematics: Symbolic,
    mass_matrix: Symbolic,
    forcing: Symbolic,
) -> float:
    """The largest relative gap between a system and q' = kinematics, mass_matrix (u', λ) = forcing.

    The source's accelerations come from a pivoted solve, which shares nothing with the system's own.
    """
    formulas = (kinematics, mass_matrix, forcing)
    known = {system.time.name, *system.names, *(u.name for u in speeds), *system.parameters}
    missing = sorted(set(symbols_in(*formulas, *system.formulas)) - known)
    values = dict(zip(missing, generic_points(len(missing))[0].tolist()))
    system = system.with_parameters(
        {name: value for name, value in values.items() if name in system.vocabulary}
    )
    model, n = system.model, system.model.positions
    q, u, du = split(model.x, n)[0], ca.SX.sym("u", len(speeds)), ca.SX.sym("du", len(speeds))
    names = {system.time.name: model.t, **values, **system.parameters, **bind(system.state[:n], q)}
    drift, M, F = map(Translator(names | bind(speeds, u)), formulas)
    own_speeds = system.names[n:] == tuple(speed.name for speed in speeds)

    def observed(rates: Array, speed_rates: Array, accelerations: Array) -> Array:
        return np.hstack([rates, speed_rates if own_speeds else accelerations])

    times, states = _states(system)
    own = along(model.rate[:n], ca.vertcat(model.t, model.x), ca.vertcat(1, model.rate))
    rates, accelerations = (model.evaluate(graph, times, states)[:, :, 0] for graph in (model.rate, own))

    def source(graphs: list[object], *given: Array) -> list[Array]:
        return evaluate([model.t, q, u, du], graphs, times, states[:, :n], *given)

    K, offset = source([ca.jacobian(drift, u), drift], np.zeros(1), np.zeros(1))
    u_values = states[:, n:] if own_speeds else _solved(K, rates[:, :n, None] - offset)
    du_values = _solved(*source([M, F], u_values, np.zeros(1)))[:, : len(speeds)]
    second = along(drift, ca.vertcat(model.t, q, u), ca.vertcat(1, drift, du))
    true_rates, true_accelerations = (part[:, :, 0] for part in source([drift, second], u_values, du_values))
    wanted = observed(true_rates, du_values, true_accelerations)
    usable = np.isfinite(wanted).all(axis=1)
    if not usable.any():
        raise InputError(
            "the model's own equations are singular or undefined at every state tried near the origin, so "
            "the import cannot be checked; give every allowed motion inertia, and every symbol its value"
        )
    gaps = np.abs(observed(rates[:, :n], rates[:, n:], accelerations) - wanted)[usable].max(axis=1)
    return float(np.nan_to_num(gaps / (np.abs(wanted[usable]).max(axis=1) + TINY), nan=np.inf).max())


def _states(system: Dynamics) -> tuple[Array, Array]:
    """Generic times and states whose velocities meet the constraints."""
    points, n = generic_points(1 + len(system.state))[:22], system.model.positions
    states = [system.manifold.projected(point[0], point[1:], range(n)) for point in points]
    return points[:, 0], np.array(states)


def _solved(matrices: Array, right: Array) -> Array:
    """Solutions, with NaN wherever rounding would spoil the comparison."""
    found = np.full(right.shape[:2], np.nan)
    for index, (matrix, vector) in enumerate(zip(matrices, right[:, :, 0])):
        if np.isfinite(matrix).all() and np.isfinite(vector).all():
            scaled = matrix
            for axis in (1, 0) * 4:
                scaled = scaled / np.sqrt(np.abs(scaled).max(axis=axis, keepdims=True) + TINY)
            if np.linalg.cond(scaled) < _WELL_POSED:
                found[index] = np.linalg.solve(matrix, vector)
    return found
