"""A planar chain of equal links on wheels."""

from typing import Any

import numpy as np
import sympy as sp

from odecore.catalogue.constants import Constants
from odecore.checks import Array, positive, whole
from odecore.errors import InputError
from odecore.geometry.algebroid import Algebroid
from odecore.geometry.groups import SE2
from odecore.symbolic.expressions import Symbolic, product
from odecore.systems.reduced import ambient_symbols
from odecore.systems.system import System

MAX_LINKS = 20


def wheeled_snake(
    links: int = 3,
    link_length: Any = 1.0,
    link_mass: Any = 1.0,
    link_inertia: Any = None,
    joint_stiffness: Any = 0.0,
    friction: Any = 0.0,
) -> System:
    """Links that cannot slide sideways at their centres. State (phi1, ..., omega, v).

    Link 1 is the head: the pose is that of its centre, omega is its turn rate and v its forward speed.
    phi_i is the heading of link i + 1 minus that of link i. `link_inertia`, about a link's centre, defaults
    to a thin rod's. Each joint stores ½ joint_stiffness phi², and each wheel resists with `friction`
    times its speed.
    """
    count, constants = whole(links, "links", 1, MAX_LINKS), Constants()
    l, m = (
        constants.positive("l", link_length, "link_length"),
        constants.positive("m", link_mass, "link_mass"),
    )
    J = m * l**2 / 12 if link_inertia is None else constants.positive("J", link_inertia, "link_inertia")
    k = constants.real("k", joint_stiffness, "joint_stiffness")
    joints = sp.symbols(f"phi1:{count}")
    # Rows of (along, across, turn) for each link's centre, in the head's twist and the joint rates.
    twists = [_link_twist(joints, link, l) for link in range(count)]
    frame = sp.Matrix.hstack(_following(joints, l, speed=0, turn=1), _following(joints, l, speed=1, turn=0))
    forces = None
    if friction != 0:
        rolling = sp.Matrix.vstack(*(twist[0, :] for twist in twists))
        speeds = product(rolling, frame * sp.Matrix(sp.symbols("omega v")))
        forces = -constants.positive("c", friction, "friction") * rolling.T * speeds
    return System(
        Algebroid.principal_bundle(SE2, joints),
        metric=sum(
            (product(twist.T, product(sp.diag(m, m, J), twist)) for twist in twists), sp.zeros(count + 2)
        ),
        potential=k * sum(phi**2 for phi in joints) / 2,
        constraints=sp.Matrix.vstack(*(twist[1, :] for twist in twists)),
        frame=frame,
        velocities="omega v",
        parameters=constants.values,
        forces=forces,
        _kinetic_energy=sum(
            m * (along**2 + across**2) + J * turn**2 for along, across, turn in _chained(joints, l)
        )
        / 2,
    )


def wheeled_snake_points(states: Any, link_length: float = 1.0) -> Array:
    """The nose, the joints and the tail's end, shape (..., links + 1, 2), from states with the pose."""
    states, length = np.asarray(states, dtype=float), positive(link_length, "link_length")
    if states.ndim == 0 or states.shape[-1] < 5:
        raise InputError("give states (X, Y, theta, phi1, ..., omega, v) of wheeled_snake(...).with_pose()")
    headings = np.cumsum(states[..., 2:-2], axis=-1)
    spans = length * np.stack([np.cos(headings), np.sin(headings)], axis=-1)
    nose = states[..., None, :2] + spans[..., :1, :] / 2
    return np.concatenate([nose, nose - np.cumsum(spans, axis=-2)], axis=-2)


def _link_twist(joints: Symbolic, link: int, length: Symbolic) -> Symbolic:
    """Turning link i swings the centre of every link behind it."""
    twist, heading = sp.zeros(3, len(joints) + 3), sum(joints[:link], sp.S.Zero)
    twist[:2, :2] = sp.rot_ccw_axis3(heading)[:2, :2].T
    for i in range(link + 1) if link else ():
        arm, bend = length / 2 if i in (0, link) else length, sum(joints[i:link], sp.S.Zero)
        for rate in range(2, 3 + i):
            twist[:2, rate] -= arm * sp.Matrix([sp.sin(bend), sp.cos(bend)])
    twist[2, 2 : 3 + link] = sp.ones(1, link + 1)
    return twist


def _chained(joints: Symbolic, length: Symbolic) -> list[tuple[Symbolic, Symbolic, Symbolic]]:
    """Each link's twist from the one before it, for any ambient velocity."""
    along, across, turn, *rates = ambient_symbols(len(joints) + 3)
    twists = [(along, across, turn)]
    for phi, rate in zip(joints, rates):
        swing, turn = across - turn * length / 2, turn + rate
        along, across = (
            along * sp.cos(phi) + swing * sp.sin(phi),
            swing * sp.cos(phi) - along * sp.sin(phi) - turn * length / 2,
        )
        twists.append((along, across, turn))
    return twists


def _following(joints: Symbolic, length: Symbolic, speed: Symbolic, turn: Symbolic) -> Symbolic:
    """The ambient velocity in which each link trails the one before it; no posture makes this singular."""
    rates, swing = [speed, 0, turn], turn * length / 2
    for phi in joints:
        speed, next_swing = (
            speed * sp.cos(phi) - swing * sp.sin(phi),
            -speed * sp.sin(phi) - swing * sp.cos(phi),
        )
        rates.append(2 * (next_swing - swing) / length)
        swing = next_swing
    return sp.Matrix(rates)
