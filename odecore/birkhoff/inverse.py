"""The inverse problem: Birkhoffians for given equations. Each result is checked against its field."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import sympy as sp

from odecore.birkhoff import constructions
from odecore.birkhoff.birkhoffian import Birkhoffian
from odecore.birkhoff.self_adjointness import helmholtz
from odecore.checks import whole
from odecore.errors import AccuracyWarning, InputError
from odecore.symbolic.expressions import (
    TIME,
    Symbolic,
    as_column,
    as_expression,
    as_matrix,
    as_symbols,
    column,
    jacobian,
    tidy,
    vocabulary,
)
from odecore.symbolic.sampling import nonzero_entries, rank, sample, vanishes
from odecore.systems.dynamics import Dynamics, require_system
from odecore.systems.lagrangian import LagrangianSystem
from odecore.systems.system import System


def from_hamiltonian(
    hamiltonian: Symbolic,
    coordinates: Symbolic,
    momenta: Symbolic,
    *,
    time: Symbolic = TIME,
    parameters: Mapping[Any, float] | None = None,
) -> Birkhoffian:
    """Hamilton's equations on (q, p): R = (p, 0) and B = H."""
    q, p = as_symbols(coordinates, "coordinates"), as_symbols(momenta, "momenta")
    if len(q) != len(p):
        raise InputError(f"give one momentum per coordinate, not {p} for {q}")
    return Birkhoffian(q + p, [*p, *[0] * len(q)], hamiltonian, time=time, parameters=parameters or {})


def from_self_adjoint(
    state: Symbolic,
    two_form: Symbolic,
    remainder: Symbolic,
    *,
    center: Symbolic = None,
    time: Symbolic = TIME,
    parameters: Mapping[Any, float] | None = None,
) -> Birkhoffian:
    """For two_form a' + remainder = 0, on a region star-shaped about `center`, by default the origin."""
    if not (report := helmholtz(state, two_form, remainder, time=time, parameters=parameters)):
        raise InputError(f"the system is not self-adjoint: {report}. Use first integrals or doubling")
    a, (time,) = as_symbols(state, "the state"), as_symbols([time], "time")
    names = vocabulary((time, *a), parameters or {})
    omega, delta = as_matrix(two_form, names, "the two-form"), as_column(remainder, names, "the remainder")
    origin = as_column([0] * len(a) if center is None else center, names, "the center", len(a))
    found = Birkhoffian(
        a, *constructions.by_homotopy(a, omega, delta, time, origin), time=time, parameters=parameters or {}
    )
    if not vanishes(sp.Matrix.hstack(found.two_form - omega, found.forcing + delta), found.parameters):
        raise InputError(
            f"the system is singular between {list(origin)} and other states; choose another `center`"
        )
    return found


def from_first_integrals(system: Dynamics, integrals: Symbolic, weights: Symbolic = None) -> Birkhoffian:
    """Hojman's construction. `weights` are formulas in I1, I2, ...; the default is I1 dI2 + I3 dI4 + ..."""
    a, time, values = require_system(system).state, system.time, system.parameters
    found = as_column(integrals, system.vocabulary, "the first integrals")
    changes = jacobian(found, (time, *a)) * column([1, *system.vector_field])
    for row, _ in nonzero_entries(changes, values):
        raise InputError(f"{found[row]} is not a first integral: it changes at the rate {tidy(changes[row])}")
    if len(found) < 2 or rank(sample(values, jacobian(found, a))[0]) < len(found):
        raise InputError(f"give at least two independent first integrals, not {list(found)}")
    labels = sp.symbols(f"I1:{len(found) + 1}")
    if weights is None:
        weights = [labels[index - 1] if index % 2 else 0 for index in range(len(labels))]
    G = as_column(weights, vocabulary(labels), "the weights", len(labels)).xreplace(dict(zip(labels, found)))
    return _representing(system, a, *constructions.by_first_integrals(a, found, G, time), system.vector_field)


def from_series(system: Dynamics, B: Symbolic, initial: Symbolic, order: int) -> Birkhoffian:
    """R as a power series in t that starts at `initial`, for a chosen B.

    Unless the series ends by `order`, the result only approximates the system near t = 0, and warns so.
    """
    a, names, field = require_system(system).state, system.vocabulary, system.vector_field
    start = as_column(initial, names, "the initial R", len(a)).subs(system.time, 0)
    R, B = constructions.by_series(
        a, field, as_expression(B, names, "B"), start, system.time, whole(order, "order", 1, 20)
    )
    found = _representing(system, a, R, B, None)
    if vanishes(found.residual(field), system.parameters):
        return replace(found, known_field=field)
    warnings.warn(
        f"the series is cut off: its equations differ by O(t^{order})", AccuracyWarning, stacklevel=2
    )
    return found


def by_doubling(system: Dynamics) -> Birkhoffian:
    """R = (b, 0) and B = b·X on (a, b). Always regular, but its two-form says nothing about a alone."""
    a, field = require_system(system).state, system.vector_field
    b = column(sp.Symbol(f"{symbol.name}_adjoint") for symbol in a)
    doubled = [*field, *(-jacobian(field, a).T * b)]
    return _representing(system, (*a, *b), [*b, *[0] * len(a)], b.dot(field), doubled)


def from_system(system: Dynamics) -> Birkhoffian:
    """A regular Birkhoffian for a mechanical system, whose state begins with the system's own.

    If the motion is self-adjoint for R = (momentum, 0), as when the reactions derive from a potential, the
    state is unchanged. Otherwise it is doubled.
    """
    a, time, field = require_system(system).state, system.time, system.vector_field
    if isinstance(system, LagrangianSystem):
        R = column([*system.momentum, *[0] * len(system.velocities)])
    elif isinstance(system, System) and system.space.is_tangent_bundle and system.frame.is_square:
        R = column(
            [*(system.metric * system.frame * column(system.velocities)), *[0] * len(system.velocities)]
        )
    else:
        return by_doubling(system)
    omega = constructions.exterior_derivative(R, a)
    if helmholtz(a, omega, -omega * field, time=time, parameters=system.parameters):
        energy = system.energy if isinstance(system, LagrangianSystem) else system.geometry.energy
        slope = tidy(omega * field - jacobian(R, [time]) - jacobian([energy], a).T)
        for center in (sp.zeros(len(a), 1), sp.ones(len(a), 1)):
            try:
                return _representing(system, a, R, energy + constructions.potential(a, slope, center), field)
            except InputError:
                continue
    return by_doubling(system)


def _representing(
    system: Dynamics, state: Symbolic, R: Symbolic, B: Symbolic, field: Symbolic
) -> Birkhoffian:
    if isinstance(system, LagrangianSystem):
        constraints = [*system.holonomic, *system.velocity_constraints]
    else:
        constraints = [] if isinstance(system, System) else list(getattr(system, "constraints", ()))
    return Birkhoffian(
        state,
        R,
        B,
        known_field=field,
        constraints=constraints,
        time=system.time,
        parameters=system.parameters,
    )
