"""Importing models from sympy.physics.mechanics."""

from collections.abc import Mapping
from typing import Any

import sympy as sp
from sympy.core.function import AppliedUndef

from odecore.errors import InputError
from odecore.importing.checking import AGREEMENT, mismatch
from odecore.importing.source import Source
from odecore.symbolic.expressions import Symbolic, as_parameters, column, gradient, jacobian
from odecore.symbolic.sampling import rank, sample
from odecore.systems.kane import KaneSystem
from odecore.systems.lagrangian import LagrangianSystem
from odecore.systems.natural import NotNaturalError
from odecore.systems.system import System


def from_mechanics(
    model: Any, parameters: Mapping[Any, float] | None = None, *, keep_speeds: bool = False
) -> System | LagrangianSystem | KaneSystem:
    """Convert a `LagrangesMethod`, a `KanesMethod` or a `System` of sympy.physics.mechanics.

    A coordinate x(t) becomes the symbol `x`, and its rate `x_dot`. Kane's speeds are the velocities only
    with `keep_speeds`, or if the coordinates' rates do not determine them. The result is a `System` or a
    `LagrangianSystem` wherever one has the model's motion, and is checked against the model's equations.
    """
    source, values = Source(model), {} if parameters is None else parameters
    if isinstance(values, Mapping):
        values = {sp.Symbol(k.name) if isinstance(k, AppliedUndef) else k: v for k, v in values.items()}
    system: System | LagrangianSystem | KaneSystem
    if source.is_kane:
        equations = source.kane_equations()
        own = [equations[name] for name in ("kinematics", "mass_matrix", "forcing")]
        K = jacobian(equations["kinematics"], source.speeds)
        by_rates = not keep_speeds and K.is_square and rank(sample(as_parameters(values), K)[0]) == K.rows
        if by_rates and (lagrangian := _lagrangian_of_kane(source, equations, own, values)):
            return lagrangian
        rates = source.rates if by_rates else ()
        system = KaneSystem(
            source.coordinates, source.speeds, rates, **equations, time=source.time, parameters=values
        )
    else:
        if keep_speeds:
            raise InputError("Lagrange's method has no speeds to keep; leave `keep_speeds` out")
        method, n = source.method, len(source.rates)
        own = [
            column(source.rates),
            source.plain(method.mass_matrix_full[n:, n:]),
            source.plain(method.forcing_full[n:, :]),
        ]
        holonomic = source.plain(method._hol_coneqs)
        constraints = source.plain(list(method.coneqs)[len(holonomic) :])
        forces = _generalised_forces(source, method.inertial, {})
        loads = forces if any(force != 0 for force in forces) else None
        system = _simplest(source, source.plain(method._L)[0], loads, holonomic, constraints, values)
    if not (gap := mismatch(system, source.speeds, *own)) <= AGREEMENT:
        raise InputError(
            f"the imported equations differ from the model's own by {gap:.2g} of their size, so the import "
            "is refused; state the model's right-hand side as a FirstOrderSystem"
        )
    return system


def _lagrangian_of_kane(
    source: Source, equations: Mapping[str, Symbolic], own: list[Symbolic], values: Mapping[Any, float]
) -> System | LagrangianSystem | None:
    """Lagrange's equations for the bodies' energy, unless they give another motion than Kane's.

    They do when constraints are built into the velocities, since the energy is then a constrained one.
    """
    method = source.method
    implicit = (
        method._k_kqdot_implicit * method._qdot + method._k_ku_implicit * method.u + method._f_k_implicit
    )
    solutions = sp.solve(list(source.plain(implicit)), source.speeds, dict=True)
    if len(solutions) != 1:
        return None
    speeds = solutions[0]
    forces = _generalised_forces(source, method._inertial, speeds)
    potential, loaded = source.plain([source.potential])[0], any(force != 0 for force in forces)
    if loaded:
        # A potential energy beside loads only says what the energy is: the loads already hold its force.
        potential = source.plain([sum(body.potential_energy for body in method.bodies)])[0]
        forces += gradient(potential, source.coordinates)
    kinetic = sum(body.kinetic_energy(method._inertial) for body in method.bodies)
    lagrangian = source.plain([kinetic], speeds)[0] - potential
    try:
        constraints = equations["constraints"].xreplace(speeds)
        system = _simplest(
            source, lagrangian, forces if loaded else None, equations["holonomic"], constraints, values
        )
    except InputError:
        return None
    return system if mismatch(system, source.speeds, *own) <= AGREEMENT else None


def _simplest(
    source: Source,
    lagrangian: Symbolic,
    forces: Symbolic | None,
    holonomic: Symbolic,
    constraints: Symbolic,
    values: Mapping[Any, float],
) -> System | LagrangianSystem:
    q, v, t = source.coordinates, source.rates, source.time
    constraints = _beyond(constraints, holonomic, q, v, as_parameters(values))
    if not (holonomic or forces is not None or lagrangian.has(t) or constraints.has(t)):
        try:
            return System.from_lagrangian(lagrangian, q, v, constraints, parameters=values)
        except NotNaturalError:
            pass
    return LagrangianSystem(
        lagrangian, q, v, constraints, holonomic=holonomic, forces=forces, time=t, parameters=values
    )


def _generalised_forces(source: Source, frame: Any, speeds: Mapping[Symbolic, Symbolic]) -> Symbolic:
    """Each force or torque, dotted with the partial velocities of the point or frame that bears it."""
    total = sp.zeros(len(source.rates), 1)
    for place, vector in source.method.loads or ():
        velocity = place.vel(frame) if hasattr(place, "vel") else place.ang_vel_in(frame)
        partials = jacobian(source.plain(velocity.to_matrix(frame), speeds), source.rates)
        total += partials.T * source.plain(vector.to_matrix(frame), speeds)
    return total


def _beyond(
    constraints: Symbolic, holonomic: Symbolic, q: Symbolic, v: Symbolic, values: Mapping[str, float]
) -> Symbolic:
    """Kane's method lists the rates of holonomic constraints among the velocity constraints; drop those."""
    known, kept = jacobian(holonomic, q), []
    for constraint in constraints:
        wider = sp.Matrix.vstack(known, jacobian([constraint], v))
        if not holonomic or rank(sample(values, wider)[0]) > known.rows:
            known = wider
            kept.append(constraint)
    return column(kept)
