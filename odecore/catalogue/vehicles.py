"""A car with trailers, and the bicycle."""

from typing import Any

import sympy as sp

from odecore.catalogue.constants import Constants
from odecore.checks import finite, positive, whole
from odecore.errors import unknown_name
from odecore.geometry.algebroid import Algebroid
from odecore.geometry.groups import SE2, hat
from odecore.symbolic.expressions import Symbolic
from odecore.systems.first_order import FirstOrderSystem
from odecore.systems.system import System

MAX_TRAILERS = 20

# Table 1 of Meijaard, Papadopoulos, Ruina and Schwab, Proc. R. Soc. A 463 (2007) 1955, in its names and axes.
_BENCHMARK = {
    "frame": {"w": 1.02, "c": 0.08, "lam": float(sp.pi / 10), "g": 9.81},
    "R": {"rR": 0.3, "mR": 2.0, "IRxx": 0.0603, "IRyy": 0.12},
    "B": {"xB": 0.3, "zB": -0.9, "mB": 85.0, "IBxx": 9.2, "IByy": 11.0, "IBzz": 2.8, "IBxz": 2.4},
    "H": {"xH": 0.9, "zH": -0.7, "mH": 4.0, "IHxx": 0.05892, "IHyy": 0.06, "IHzz": 0.00708, "IHxz": -0.00756},
    "F": {"rF": 0.35, "mF": 3.0, "IFxx": 0.1405, "IFyy": 0.28},
}


def car_with_trailers(
    trailers: int = 1, wheelbase: Any = 1.0, trailer_length: Any = 1.0, hitch_offset: Any = 0.0
) -> FirstOrderSystem:
    """State (X, Y, theta, steer, phi1, ...). u1 is the speed of the car's rear axle, u2 the steering rate.

    The pose is that axle's. phi_i is the heading of trailer i minus that of the vehicle ahead. Each hitch
    lies `hitch_offset` behind one axle, and `trailer_length` ahead of the next.
    """
    constants = Constants()
    L, d = (
        constants.positive("L", wheelbase, "wheelbase"),
        constants.positive("d", trailer_length, "trailer_length"),
    )
    e = constants.real("e", hitch_offset, "hitch_offset")
    X, Y, theta, steer, speed, steering = sp.symbols("X Y theta steer u1 u2")
    hitches = sp.symbols(f"phi1:{whole(trailers, 'trailers', 0, MAX_TRAILERS) + 1}")
    turn = speed * sp.tan(steer) / L
    rates = [speed * sp.cos(theta), speed * sp.sin(theta), turn, steering]
    for phi in hitches:
        following = -(speed * sp.sin(phi) + e * turn * sp.cos(phi)) / d
        rates.append(following - turn)
        speed, turn = speed * sp.cos(phi) - e * turn * sp.sin(phi), following
    return FirstOrderSystem([X, Y, theta, steer, *hitches], rates, parameters=constants.values)


def whipple_bicycle(**parameters: Any) -> System:
    """Four rigid bodies on knife-edge wheels. State (lean, pitch, steer, lean_rate, steer_rate, v).

    Lean and steer are positive to the right, and all angles are zero when upright. v is the speed of the
    rear contact point, whose pose is the system's. The pitch must put the front wheel on the ground.
    `parameters` change those of the benchmark of Meijaard et al., by its names, with `lam` for λ.
    """
    defaults, constants = (
        {name: value for part in _BENCHMARK.values() for name, value in part.items()},
        Constants(),
    )
    for name in parameters.keys() - defaults.keys():
        raise unknown_name("bicycle parameter", name, defaults)
    p = {
        name: constants.real(name, value, name, positive if name[0] in "wr" else finite)
        for name, value in (defaults | parameters).items()
    }
    lean, pitch, steer = angles = sp.symbols("lean pitch steer")
    # All is in the paper's axes, forward, right and down, turned with the rear wheel's track.
    forward, right, down = (sp.eye(3)[:, axis] for axis in range(3))
    rolled = sp.rot_ccw_axis1(lean)
    rear, tilt = rolled * sp.rot_ccw_axis2(pitch), sp.rot_ccw_axis2(p["lam"])
    front, axis = rear * (tilt * sp.rot_ccw_axis3(steer) * tilt.T), rear * tilt * down
    # Velocities are matrices over ξ = (body twist, the three angles' rates, each wheel's spin on its frame).
    xi = sp.eye(8)
    rolling = -down * xi[2, :] + forward * xi[3, :]
    rear_spin = rolling + rolled * right * xi[4, :]
    front_spin = rear_spin + axis * xi[5, :]
    wheel_spins = (rear_spin - rolled * right * xi[6, :], front_spin - front * right * xi[7, :])

    rear_hub = _Point(sp.zeros(3, 1), forward * xi[0, :] - right * xi[1, :]).moved(
        rolling, -p["rR"] * rolled * down
    )
    fork = rear_hub.moved(rear_spin, rear * sp.Matrix([p["w"] + p["c"], 0, p["rR"]]))
    front_hub = fork.moved(front_spin, front * sp.Matrix([-p["c"], 0, -p["rF"]]))
    axle = front * right
    contact = front_hub.moved(wheel_spins[1], p["rF"] * (down - axle[2] * axle) / sp.sqrt(1 - axle[2] ** 2))
    bodies = {
        "R": (rear_hub, rolled, wheel_spins[0]),
        "B": (rear_hub.moved(rear_spin, rear * sp.Matrix([p["xB"], 0, p["zB"] + p["rR"]])), rear, rear_spin),
        "H": (
            fork.moved(front_spin, front * sp.Matrix([p["xH"] - p["w"] - p["c"], 0, p["zH"]])),
            front,
            front_spin,
        ),
        "F": (front_hub, front, wheel_spins[1]),
    }
    metric, potential = sp.zeros(8), 0
    for body, (center, axes, spin) in bodies.items():
        xx, yy, xz, own = p[f"I{body}xx"], p[f"I{body}yy"], p.get(f"I{body}xz", 0), axes.T * spin
        inertia = sp.Matrix([[xx, 0, xz], [0, yy, 0], [xz, 0, p.get(f"I{body}zz", xx)]])
        metric += p[f"m{body}"] * center.velocity.T * center.velocity + own.T * (inertia * own)
        potential -= p[f"m{body}"] * p["g"] * center.position[2]
    brackets = {pair: [*value, 0, 0, 0, 0, 0] for pair, value in SE2.brackets.items()}
    return System(
        Algebroid(angles, xi[3:6, :], brackets, group=SE2),
        sp.Matrix(8, 8, lambda i, j: metric[min(i, j), max(i, j)]),
        potential,
        sp.Matrix.vstack(xi[0, :] - p["rR"] * (xi[6, :] - xi[4, :]), xi[1, :], contact.velocity),
        _rolling_frame(contact.velocity, p["rR"]),
        velocities="lean_rate steer_rate v",
        parameters=constants.values,
        holonomic=[contact.position[2]],
    )


class _Point:
    def __init__(self, position: Symbolic, velocity: Symbolic) -> None:
        self.position, self.velocity = position, velocity

    def moved(self, spin: Symbolic, offset: Symbolic) -> "_Point":
        """Another point of a body that turns at `spin`."""
        return _Point(self.position + offset, self.velocity - hat(offset) * spin)


def _rolling_frame(slip: Symbolic, radius: Symbolic) -> Symbolic:
    """Each free velocity, with the yaw, pitch and front spin that keep the front wheel from slipping."""
    xi = sp.eye(8)
    free = sp.Matrix.hstack(xi[:, 3], xi[:, 5], xi[:, 0] + xi[:, 6] / radius)
    dependent = sp.Matrix.hstack(xi[:, 2], xi[:, 4] + xi[:, 6], xi[:, 7])
    a, b, c = ((slip * dependent)[:, index] for index in range(3))
    cofactors = sp.Matrix.hstack(b.cross(c), c.cross(a), a.cross(b)).T
    return free - dependent * (cofactors * (slip * free)) * a.dot(b.cross(c)) ** -1
