"""Steer a snake through waypoints with the bias of its wave."""

import numpy as np

import rodfem as rf
from scripts.experiments import figures

BODY = rf.Elastic(1e6, density=1e3, viscosity=1e4)
SNAKE = rf.Rod.straight(0.35, rf.Circle(0.004), BODY, elements=8)
WAYPOINTS = ((0.55, 0.12), (0.85, 0.45), (1.3, 0.5), (1.6, 0.2))


def experiment(waypoints=WAYPOINTS, gain=6.0, patience=20.0):
    wave = rf.TravelingWave(amplitude=20.0, wavelength=0.35, period=2.0)
    model = rf.Model(SNAKE, actuators=wave, loads=rf.Friction(0.1, 0.15, 0.6))
    sensors = {"tail": rf.PoseSensor(SNAKE.start), "head": rf.PoseSensor(SNAKE.end)}
    sim = rf.Simulation(model, sensors=sensors, tolerance=1e-3)
    for waypoint in waypoints:
        deadline = sim.time + patience
        while sim.time < deadline:
            seen = sim.observe()
            heading = complex(*(seen["head"] - seen["tail"])[0, :2])
            to_go = complex(*(waypoint - seen["center_of_mass"][:2]))
            bearing = np.angle(to_go / heading)
            if abs(bearing) > np.pi / 2 and abs(to_go) < SNAKE.length / 2:
                break
            sim.set(wave, bias=np.clip(gain * bearing, -5, 5))
            sim.advance(0.1)

    run = sim.result()
    path = run.center_of_mass[:, :2]
    misses = [np.linalg.norm(path - waypoint, axis=1).min() for waypoint in waypoints]
    figure, panel = figures.panels()
    for shape in run.rod().position(np.linspace(0, SNAKE.length, 60))[::70]:
        panel.plot(shape[:, 0], shape[:, 1], color="C2", linewidth=3, alpha=0.5)
    panel.plot(*path.T, label="centre of mass")
    panel.plot(*np.transpose(waypoints), "o", color="C3", label="waypoints")
    panel.set(xlabel="x (m)", ylabel="y (m)", aspect="equal")
    panel.legend()
    return figure, {"largest miss (m)": max(misses), "time (s)": sim.time}


if __name__ == "__main__":
    figures.main(experiment, "waypoints", __doc__)
