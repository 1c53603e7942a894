"""Rigid bodies in space."""

from typing import Any

import sympy as sp

from odecore.catalogue.constants import Constants
from odecore.checks import positive
from odecore.geometry.algebroid import Algebroid
from odecore.geometry.groups import SE3, SO3, hat
from odecore.symbolic.expressions import Symbolic
from odecore.systems.system import System

_VERTICAL = sp.ImmutableMatrix(sp.symbols("gamma1:4"))


def suslov_body(inertia: Any = ((2.0, 0.0, 0.4), (0.0, 3.0, 0.7), (0.4, 0.7, 4.0))) -> System:
    """A body that cannot turn about its third axis. State (omega1, omega2), in body axes."""
    constants = Constants()
    return System(
        Algebroid.lie_algebra(SO3),
        metric=constants.inertia(inertia),
        constraints=[[0, 0, 1]],
        velocities="omega1 omega2",
        parameters=constants.values,
    )


def chaplygin_ball(mass: Any = 1.0, radius: Any = 1.0, inertia: Any = (0.3, 0.4, 0.5)) -> System:
    """A balanced ball rolling on a plane. State: the upward unit vector and ω, both in body axes."""
    constants = Constants()
    contact = -constants.positive("r", radius, "radius") * _VERTICAL
    return _rolling_body(constants, mass, inertia, contact, gravity=0)


def rattleback(
    mass: Any = 0.1,
    semi_axes: Any = (0.1, 0.02, 0.01),
    inertia: Any = ((2e-5, 2e-5, 0.0), (2e-5, 2e-4, 0.0), (0.0, 0.0, 2.1e-4)),
    offset: Any = 0.0,
    gravity: Any = 9.81,
) -> System:
    """An ellipsoid rolling on a plane, whose axes of inertia are skewed against those of its surface.

    The state is as for the ball, in the axes of the surface. The centre of mass lies `offset` below the
    ellipsoid's centre along the third axis, and `inertia` is about it.
    """
    constants = Constants()
    squares = sp.diag(*constants.several("a b c", semi_axes, "semi_axes", positive)) ** 2
    contact = -squares * _VERTICAL / sp.sqrt(_VERTICAL.dot(squares * _VERTICAL))
    contact += sp.Matrix([0, 0, constants.real("d", offset, "offset")])
    return _rolling_body(constants, mass, inertia, contact, constants.real("g", gravity, "gravity"))


def _rolling_body(
    constants: Constants, mass: Any, inertia: Any, contact: Symbolic, gravity: Symbolic
) -> System:
    """The material point at `contact`, measured from the centre of mass, is at rest: v + ω × contact = 0."""
    m = constants.positive("m", mass, "mass")
    return System(
        Algebroid.heavy_body(SE3, _VERTICAL),
        metric=sp.diag(m * sp.eye(3), constants.inertia(inertia)),
        potential=-m * gravity * contact.dot(_VERTICAL),
        constraints=sp.Matrix.hstack(sp.eye(3), -hat(contact)),
        frame=sp.Matrix.vstack(hat(contact), sp.eye(3)),
        velocities="omega1 omega2 omega3",
        parameters=constants.values,
    )
