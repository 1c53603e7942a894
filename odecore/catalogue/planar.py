"""Systems that move in a plane, and the nonholonomic particle."""

from typing import Any

import sympy as sp

from odecore.catalogue.constants import Constants
from odecore.geometry.algebroid import Algebroid
from odecore.geometry.groups import SE2
from odecore.systems.system import System


def chaplygin_sleigh(mass: Any = 1.0, inertia: Any = 1.0, center_of_mass: Any = (0.5, 0.0)) -> System:
    """A body on one blade. State (omega, v): turn rate, and speed of the contact point along the blade.

    `center_of_mass` is (ahead of, left of) the contact point, and `inertia` is about the centre of mass.
    """
    constants = Constants()
    m, J = constants.positive("m", mass, "mass"), constants.positive("J", inertia, "inertia")
    a, b = constants.several("a b", center_of_mass, "center_of_mass")
    return System(
        Algebroid.lie_algebra(SE2),
        metric=[[m, 0, -m * b], [0, m, m * a], [-m * b, m * a, J + m * (a**2 + b**2)]],
        constraints=[[0, 1, 0]],
        frame=[[0, 1], [0, 0], [1, 0]],
        velocities="omega v",
        parameters=constants.values,
    )


def rolling_disk(
    mass: Any = 1.0, radius: Any = 1.0, turning_inertia: Any = 0.25, rolling_inertia: Any = 0.5
) -> System:
    """An upright disk. State (phi, omega, phi_dot): rolling angle, turn rate and rolling rate."""
    constants = Constants()
    m, r = constants.positive("m", mass, "mass"), constants.positive("r", radius, "radius")
    turning = constants.positive("J_turn", turning_inertia, "turning_inertia")
    rolling = constants.positive("J_roll", rolling_inertia, "rolling_inertia")
    return System(
        Algebroid.principal_bundle(SE2, "phi"),
        metric=sp.diag(m, m, turning, rolling),
        constraints=[[1, 0, 0, -r], [0, 1, 0, 0]],
        frame=[[0, r], [0, 0], [1, 0], [0, 1]],
        velocities="omega phi_dot",
        parameters=constants.values,
    )


def knife_edge(mass: Any = 1.0, inertia: Any = 1.0, downhill_acceleration: Any = 0.0) -> System:
    """A blade under its centre of mass, on a slope that falls along X. State (X, Y, theta, omega, v)."""
    constants = Constants()
    m, J = constants.positive("m", mass, "mass"), constants.positive("J", inertia, "inertia")
    g = constants.real("g_s", downhill_acceleration, "downhill_acceleration")
    X, _, theta = coordinates = sp.symbols("X Y theta")
    return System(
        coordinates,
        metric=sp.diag(m, m, J),
        potential=-m * g * X,
        constraints=[[-sp.sin(theta), sp.cos(theta), 0]],
        frame=[[0, sp.cos(theta)], [0, sp.sin(theta)], [1, 0]],
        velocities="omega v",
        parameters=constants.values,
    )


def nonholonomic_particle(mass: Any = 1.0, stiffness: Any = (0.0, 0.0, 0.0)) -> System:
    """Z' = Y X', with a spring along each axis. State (X, Y, Z, X_dot, Y_dot)."""
    constants = Constants()
    m, springs = constants.positive("m", mass, "mass"), constants.several("k1 k2 k3", stiffness, "stiffness")
    _, Y, _ = coordinates = sp.symbols("X Y Z")
    return System(
        coordinates,
        metric=m * sp.eye(3),
        potential=sum(k * q**2 for k, q in zip(springs, coordinates)) / 2,
        constraints=[[-Y, 0, 1]],
        frame=[[1, 0], [0, 1], [Y, 0]],
        velocities="X_dot Y_dot",
        parameters=constants.values,
    )


def snakeboard(
    mass: Any = 1.0,
    inertia: Any = 0.2,
    rotor_inertia: Any = 0.1,
    axle_inertia: Any = 0.01,
    half_length: Any = 0.5,
    friction: Any = 0.0,
) -> System:
    """A board with a rotor at angle psi, and axles steered by phi in front and −phi behind.

    State (psi, phi, v, psi_dot, phi_dot). The axles' centres roll at speed v, so the board advances at
    v cos(phi) and turns at v sin(phi) / half_length. `inertia` excludes the rotor's and the axles' own.
    Each axle resists with `friction` times v.
    """
    constants = Constants()
    m, J = constants.positive("m", mass, "mass"), constants.positive("J", inertia, "inertia")
    rotor = constants.positive("J_rotor", rotor_inertia, "rotor_inertia")
    axle = constants.positive("J_axle", axle_inertia, "axle_inertia")
    l = constants.positive("l", half_length, "half_length")
    _, phi = shape = sp.symbols("psi phi")
    drag = 0 if friction == 0 else 2 * constants.positive("c", friction, "friction") * sp.Symbol("v")
    sin, cos = sp.sin(phi), sp.cos(phi)
    return System(
        Algebroid.principal_bundle(SE2, shape),
        metric=sp.diag(m, m, sp.Matrix([[J + rotor + 2 * axle, rotor], [rotor, rotor]]), 2 * axle),
        constraints=[[-sin, cos, l * cos, 0, 0], [sin, cos, -l * cos, 0, 0]],
        frame=[[cos, 0, 0], [0, 0, 0], [sin / l, 0, 0], [0, 1, 0], [0, 0, 1]],
        velocities="v psi_dot phi_dot",
        parameters=constants.values,
        forces=None if drag == 0 else [-drag * cos, 0, -drag * l * sin, 0, 0],
    )
