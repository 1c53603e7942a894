"""Write the files that two demos read: the motor values of `tubes`, and the vessel of `guidewire`."""

import numpy as np
import pyvista

import rodfem as rf
from rodfem.cli.demo import demos

PERIOD, SAMPLES = 8.0, 65
#: Each branch of the vessel: its two ends and its radius, in mm.
BRANCHES = [
    ((-10, 0, 0), (22, 0, 0), 4.0),
    ((22, 0, 0), (44, 15, 2), 3.4),
    ((22, 0, 0), (50, -12, -2), 3.4),
    ((44, 15, 2), (76, 8, 6), 2.8),
    ((44, 15, 2), (62, 34, 0), 2.8),
    ((50, -12, -2), (76, -12, 0), 2.8),
    ((50, -12, -2), (62, -32, -4), 2.8),
]


def figure_of_eight(t):
    """The tip's way from where it starts."""
    angle = 2 * np.pi * np.asarray(t) / PERIOD
    return np.stack([0.008 * np.sin(2 * angle), 0.002 * np.sin(2 * angle), 0.018 * np.sin(angle)], axis=-1)


def write_motor_values(scenario):
    """The first row that is there gives the start."""
    model = rf.load_scenario(scenario).model
    robot, names = model.laws[0], [(name, i) for name in ("rotation", "retraction") for i in range(3)]
    solver = rf.StaticSolver(model, [(robot, *name) for name in names])
    start, reach = solver.position(robot.end), np.repeat([3.0, 0.012], 3)
    bounds = solver.values - reach, solver.values + reach
    rows = [
        [t, *solver.reach(robot.end, start + figure_of_eight(t), bounds=bounds)]
        for t in np.linspace(0, PERIOD, SAMPLES)
    ]
    header = ",".join(["t", *(f"{name}{i}" for name, i in names)])
    np.savetxt(scenario.with_suffix(".csv"), rows, fmt="%.6f", delimiter=",", header=header, comments="")


def write_vessel(scenario):
    grid, nearness = (
        pyvista.ImageData(dimensions=(101, 101, 31), spacing=(0.72,) * 3, origin=(-2, -36, -9)),
        0,
    )
    for start, end, radius in BRANCHES:
        way, points = np.subtract(end, start), grid.points - start
        nearest = (points @ way / (way @ way)).clip(0, 1)[:, None] * way
        nearness += np.exp(2 * (radius - np.linalg.norm(points - nearest, axis=1)))  # a smooth union
    wall = grid.contour([0.0], np.log(nearness)).decimate(0.9).scale(1e-3)
    pyvista.PolyData.from_regular_faces(wall.points, wall.regular_faces).save(scenario.with_suffix(".ply"))


if __name__ == "__main__":
    write_motor_values(demos()["tubes"])
    write_vessel(demos()["guidewire"])
