"""Importing models from sympy.physics.mechanics."""

from collections.abc import Mapping
from typing import Any

import sympy as sp

from odecore.checks import brief
from odecore.errors import InputError
from odecore.symbolic.expressions import Symbolic, as_parameters, column, jacobian
from odecore.symbolic.sampling import rank, sample
from odecore.systems.lagrangian import LagrangianSystem
from odecore.systems.natural import NotNaturalError
from odecore.systems.system import System


def from_mechanics(model: Any, parameters: Mapping[Any, float] | None = None) -> System | LagrangianSystem:
    """Convert a `LagrangesMethod`, a `KanesMethod` or a `System` of sympy.physics.mechanics.

    A coordinate x(t) becomes the symbol `x`, and its rate `x_dot`. The result is an odecore `System` when
    the model is time-independent, with linear constraints and no loads; else a `LagrangianSystem`.
    """
    from sympy.physics import mechanics

    t = mechanics.dynamicsymbols._t
    speeds: dict[Symbolic, Symbolic] = {}
    if isinstance(model, mechanics.LagrangesMethod):
        holonomic, frame, loads = list(model._hol_coneqs), model.inertial, model.forcelist
        lagrangian, constraints = model._L[0], list(model.coneqs)[len(holonomic) :]
    else:
        if isinstance(model, mechanics.System):
            frame, equations = model.frame, list(model.kdes)
            loads = [*model.loads, *(load for actuator in model.actuators for load in actuator.to_loads())]
            holonomic, constraints = list(model.holonomic_constraints), list(model.nonholonomic_constraints)
        elif isinstance(model, mechanics.KanesMethod):
            frame, loads = model._inertial, model.loads
            equations = [rate - value for rate, value in model.kindiffdict().items()]
            holonomic, constraints = (
                list(model._f_h),
                list(model._k_nh * model.u + model._f_nh) if model._k_nh else [],
            )
        else:
            raise InputError(
                f"expected a LagrangesMethod, a KanesMethod or a mechanics System, not {brief(model)}"
            )
        if not model.bodies:
            raise InputError("the model has no bodies; pass `bodies` to it, or form its equations first")
        speeds = sp.solve(equations, list(model.u), dict=True)[0] if equations else {}
        lagrangian = mechanics.Lagrangian(frame, *model.bodies)
    q = [sp.Symbol(function.name) for function in model.q]
    v = [sp.Symbol(f"{function.name}_dot") for function in model.q]

    def plain(expressions: Any) -> Symbolic:
        rates = {function.diff(t): symbol for function, symbol in zip(model.q, v)}
        return column(expressions).xreplace(speeds).xreplace(rates).xreplace(dict(zip(model.q, q)))

    values = {} if parameters is None else parameters
    forces = _generalised_forces(loads or (), frame, plain, v)
    lagrangian, holonomic = plain([lagrangian])[0], plain(holonomic)
    constraints = _beyond(plain(constraints), holonomic, q, v, as_parameters(values))
    if not (holonomic or any(force != 0 for force in forces) or lagrangian.has(t) or constraints.has(t)):
        try:
            return System.from_lagrangian(lagrangian, q, v, constraints, parameters=values)
        except NotNaturalError:
            pass
    return LagrangianSystem(
        lagrangian, q, v, constraints, holonomic=holonomic, forces=forces, time=t, parameters=values
    )


def _generalised_forces(loads: Any, frame: Any, plain: Any, v: list[Symbolic]) -> Symbolic:
    """Each force or torque, dotted with the partial velocities of the point or frame that bears it."""
    total = sp.zeros(len(v), 1)
    for place, vector in loads:
        velocity = place.vel(frame) if hasattr(place, "vel") else place.ang_vel_in(frame)
        total += jacobian(plain(velocity.to_matrix(frame)), v).T * plain(vector.to_matrix(frame))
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
