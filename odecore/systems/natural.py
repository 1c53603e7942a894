"""Extracting a metric, a potential and a constraint matrix from other descriptions."""

from collections.abc import Mapping
from typing import Any

import sympy as sp

from odecore.errors import InputError
from odecore.geometry.algebroid import Algebroid
from odecore.geometry.groups import SE2
from odecore.symbolic.expressions import (
    Symbolic,
    as_column,
    as_expression,
    as_parameters,
    as_symbols,
    column,
    gradient,
    jacobian,
    tidy,
    vocabulary,
)
from odecore.symbolic.sampling import rank, sample, vanishes
from odecore.systems.kinematic import KinematicSystem, velocity_symbols
from odecore.systems.reduced import Parts, ambient_symbols


class NotNaturalError(InputError):
    """A Lagrangian or constraint that needs the general `LagrangianSystem`."""


def natural_parts(
    lagrangian: Symbolic,
    space: Algebroid,
    rates: Symbolic,
    constraints: Symbolic,
    parameters: Mapping[Any, float],
) -> tuple[Symbolic, Symbolic, Symbolic, Symbolic]:
    """(M, V, A, T) with T = ½ ξᵀ M ξ, L = T − V and constraints A ξ."""
    xi, values = column(as_symbols(rates, "rates")), as_parameters(parameters)
    if len(xi) != space.rank:
        raise InputError(f"this space has {space.rank} velocities, but the rates are {tuple(xi)}")
    names = vocabulary((*space.coordinates, *xi), parameters)
    lagrangian = as_expression(lagrangian, names, "the Lagrangian")
    constraints = as_column(constraints, names, "the constraints")
    rest = dict.fromkeys(xi, sp.S.Zero)
    metric = jacobian(gradient(lagrangian, xi), xi).xreplace(rest)
    potential, rows = -lagrangian.xreplace(rest), jacobian(constraints, xi).xreplace(rest)
    undefined = (sp.nan, sp.zoo)
    if metric.has(*undefined) or not vanishes(
        xi.T * metric * xi / 2 - column([potential + lagrangian]), values
    ):
        raise NotNaturalError(
            "the Lagrangian is not a quadratic form minus a potential; use a LagrangianSystem"
        )
    if rows.has(*undefined) or not vanishes(rows * xi - constraints, values):
        raise NotNaturalError(
            "the constraints are affine or nonlinear in the velocities; use a LagrangianSystem"
        )
    return metric, potential, rows, (lagrangian + potential).xreplace(dict(zip(xi, ambient_symbols(len(xi)))))


def planar_reduction(
    system: Parts, parameters: Mapping[str, float], pose: Symbolic
) -> tuple[Algebroid, Symbolic, Symbolic, Symbolic]:
    """The space, metric, potential and constraints in body axes, once they are seen to ignore the pose."""
    names = [symbol.name for symbol in system.space.coordinates]
    chosen = [symbol.name for symbol in as_symbols(pose, "the pose")]
    if not system.space.is_tangent_bundle or len(set(chosen) & set(names)) != 3 or len(chosen) != 3:
        raise InputError(
            f"a reduction needs a system in coordinates and three of them, not {chosen} of {names}"
        )
    if system.forces is not None or system.holonomic:
        raise InputError("a reduction changes the velocities; add `forces` and `holonomic` to its result")
    order = [names.index(name) for name in chosen + [name for name in names if name not in chosen]]
    q = [system.space.coordinates[index] for index in order]
    basis = sp.eye(len(q))[:, order] * sp.diag(SE2.anchor(q[:3]), sp.eye(len(q) - 3))
    metric, potential, rows = (
        basis.T * system.metric * basis,
        column([system.potential]),
        system.annihilator() * basis,
    )
    identity = dict.fromkeys(q[:3], sp.S.Zero)
    for what, part in (("metric", metric), ("potential", potential)):
        if not vanishes(part - part.xreplace(identity), parameters):
            raise InputError(f"the {what} changes under planar motions of {chosen}, so they are no symmetry")
    if rank(sample(parameters, sp.Matrix.vstack(rows, rows.xreplace(identity)))[0]) > rows.rows:
        raise InputError(f"the constraints change under planar motions of {chosen}, so they are no symmetry")
    metric, potential, rows = (tidy(part.xreplace(identity)) for part in (metric, potential, rows))
    return Algebroid.principal_bundle(SE2, q[3:]), metric, potential[0], rows


def kinematic_reduction(system: Parts, parameters: Mapping[str, float]) -> KinematicSystem:
    space, group = system.space, system.space.group
    shape = space.coordinates[len(group.coordinates) if group and space.has_pose else 0 :]
    if group is None or not shape or space.rank != group.dimension + len(shape):
        raise InputError("a local connection needs a system on a principal bundle, with a shape")
    velocities = column(velocity_symbols(group, len(shape)))
    rows, effort = system.annihilator(), sum(u**2 for u in velocities[group.dimension :])
    if 0 < rows.rows < group.dimension or (system.forces is not None and not rows.rows):
        raise InputError(
            f"{rows.rows} constraints leave the {group.dimension} components of the twist a momentum "
            "that changes, so this system is not kinematic; use it as it is"
        )
    inertia = None if rows.rows else (velocities.T * system.metric * velocities)[0]
    return KinematicSystem(
        group, shape, drag=inertia, constraints=rows * velocities, effort=effort, parameters=parameters
    )
