"""Plan with odecore for a rigid vehicle, replay on an elastic rod, and close the gap with the adjoint.

The vehicles are a Chaplygin sleigh, which is a rod on one knife edge, and a wheeled snake of three links.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

import odecore as oc
import rodfem as rf
from scripts.experiments import figures

DURATION, KNOTS = 3.0, 5
SLEIGH = oc.catalogue.chaplygin_sleigh(mass=1.0, inertia=1 / 12, center_of_mass=(0.5, 0.0)).with_pose()
SNAKE = oc.catalogue.wheeled_snake(3, 1.0, 1.0).with_pose()
S_SHAPE = [0.0, 0.0, 0.0, 0.7, -0.7, 0.0, 0.0]


def _rod(bending, **placement):
    stiffness = rf.Stiffness(*[1e3 * bending] * 3, *[bending] * 3, retardation_time=0.02)
    return rf.Rod.straight(
        1.0, stiffness=stiffness, inertia=rf.Inertia(1.0), elements=2, degree=4, **placement
    )


def sleigh_rod(bending, couple=0.0, push=0.0, spin=0.0, speed=0.0):
    rod = _rod(bending, velocity=(speed, f"{spin} * s", 0), angular_velocity=(0, 0, spin))
    drive = rf.PointLoad(rod.start, (push, 0, 0), (0, 0, couple), frame="section")
    return rf.Model(rod, supports=rf.KnifeEdge(rod.start), loads=drive, planar=True)


def snake_rods(bending, *torques):
    """Three rods, head first, on a knife edge each and hinged end to end."""
    points = np.pad(oc.catalogue.wheeled_snake_points(np.array([S_SHAPE]), 1.0)[0], ((0, 0), (0, 1)))
    rods = [
        _rod(bending, start=back, tangent=front - back, name=f"link {i}")
        for i, (front, back) in enumerate(zip(points, points[1:]))
    ]
    pairs = [(ahead.start, behind.end) for ahead, behind in zip(rods, rods[1:])]
    motors = [
        rf.PointLoad(place, moment=(0, 0, lambda t, torque=torque, sign=sign: sign * torque(t)))
        for pair, torque in zip(pairs, torques)
        for place, sign in zip(pair, (-1, 1))
    ]
    hinges = [rf.Joint(*pair, "hinge", (0, 0, 1)) for pair in pairs]
    return rf.Model(
        rods, joints=hinges, supports=[rf.KnifeEdge(rod.at(0.5)) for rod in rods], loads=motors, planar=True
    )


@dataclass(frozen=True)
class Vehicle:
    problem: Any
    rods: Callable[..., Any]
    marker: Any
    stiffnesses: tuple[float, ...]


VEHICLES = {
    "sleigh": Vehicle(
        oc.ControlProblem(
            SLEIGH,
            oc.Forces(),
            start=[0] * 5,
            end={"X": 1.0, "Y": 0.5, "omega": 0, "v": 0},
            duration=DURATION,
        ),
        sleigh_rod,
        rf.Place("rod", 0.0),
        (1e4, 1e3, 1e2, 10, 1),
    ),
    "wheeled snake": Vehicle(
        oc.ControlProblem(SNAKE, oc.Forces(on="phi1 phi2"), start=S_SHAPE, end={"X": 0.2}, duration=DURATION),
        snake_rods,
        rf.Place("link 0", 0.5),
        (1e3, 1e2, 10, 1, 0.3),
    ),
}


def cross(vehicle):
    """The gap at the end for each stiffness, and what is left of the last after correcting the inputs."""
    plan = oc.solve(vehicle.problem, starts=4)
    grid, knots = np.linspace(0, DURATION, 3001), np.linspace(0, DURATION, KNOTS)
    planned, goal = plan.input_at(grid), plan.state_at(DURATION)[:2]
    start = {f"input {i} at knot {k}": 0.0 for i in range(2) for k in range(KNOTS)}

    def build(p, bending=vehicle.stiffnesses[-1]):
        inputs = planned.T + [np.interp(grid, knots, row) for row in np.reshape(list(p.values()), (2, -1))]
        return vehicle.rods(
            bending, *(lambda t, values=values: np.interp(t, grid, values) for values in inputs)
        )

    def gap(p, bending):
        run = rf.simulate(build(p, bending), DURATION, times=[DURATION], tolerance=1e-6)
        return np.linalg.norm(run.position(vehicle.marker)[-1, :2] - goal)

    def miss(trace):
        return np.sum((trace.position(vehicle.marker)[-1, :2] - goal) ** 2)

    reach = abs(planned).max()
    best = rf.optimize(
        build,
        start,
        miss,
        DURATION,
        bounds=dict.fromkeys(start, (-reach, reach)),
        tolerance=1e-5,
        accuracy=1e-12,
        simulations=50,
    )
    return [gap(start, bending) for bending in vehicle.stiffnesses], gap(
        best.parameters, vehicle.stiffnesses[-1]
    )


def experiment(names=tuple(VEHICLES)):
    figure, panel = figures.panels()
    numbers = {}
    for name in names:
        gaps, closed = cross(VEHICLES[name])
        (line,) = panel.loglog(VEHICLES[name].stiffnesses, gaps, "o-", label=f"{name}, planned inputs")
        panel.loglog(
            VEHICLES[name].stiffnesses[-1],
            closed,
            "*",
            color=line.get_color(),
            markersize=12,
            label=f"{name}, corrected",
        )
        numbers |= {
            f"{name}: stiffest gap": gaps[0],
            f"{name}: softest gap": gaps[-1],
            f"{name}: corrected gap": closed,
        }
    panel.set(xlabel="bending stiffness (N m²)", ylabel="gap at the end (m)")
    panel.legend()
    return figure, numbers


if __name__ == "__main__":
    figures.main(experiment, "bridge", __doc__)
