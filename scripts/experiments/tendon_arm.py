"""An arm with three tendons draws a circle with its tip, under a payload unknown to its controller."""

import numpy as np

import rodfem as rf
from scripts.experiments import figures

LENGTH, BENDING, OFFSET = 0.4, 0.01, 0.01
RADIUS, PERIOD, RATE, PRETENSION = 0.08, 8.0, 25, 2.0
ARM = rf.Rod.straight(LENGTH, stiffness=rf.Stiffness(8e4, 3e4, 3e4, 8e-3, BENDING, BENDING, 0.05), elements=4)
SIDES = np.array([(np.cos(angle), np.sin(angle)) for angle in 2 * np.pi * np.arange(3) / 3])
TENDONS = [rf.Tendon(0.0, offset=tuple(OFFSET * side)) for side in SIDES]


def circle(time):
    angle = 2 * np.pi * time / PERIOD
    return RADIUS * np.stack([np.cos(angle), np.sin(angle)], axis=-1)


class Tracker:
    """Linear beam theory as the feed-forward, and the integral of the tip's error as the feedback."""

    def __init__(self, gain):
        self.gain, self.state = gain, np.zeros(2)

    def __call__(self, seen):
        self.state = self.state + self.gain / RATE * (circle(seen["time"]) - seen["tip"][0, 1:])
        moment = 2 * BENDING / LENGTH**2 * (circle(seen["time"] + 2 / RATE) + self.state)
        tensions = PRETENSION + 2 / 3 * SIDES @ moment / OFFSET
        return {tendon: {"tension": tension} for tendon, tension in zip(TENDONS, tensions)}


def experiment(duration=PERIOD + 2, gain=5.0):
    payload = rf.PointLoad(ARM.end, (0, 0, -0.01))
    model = rf.Model(ARM, actuators=TENDONS, supports=rf.Clamp(ARM.start), loads=payload)
    sensors = {"tip": rf.PoseSensor(ARM.end)}
    figure, panel = figures.panels()
    numbers = {}
    for name, value in (("open loop", 0.0), ("closed loop", gain)):
        sim = rf.Simulation(model, sensors=sensors, controller=Tracker(value), rate=RATE, tolerance=1e-3)
        sim.advance(duration)
        run = sim.result()
        tip = run.position(ARM.end)[:, 1:]
        errors = np.linalg.norm(tip - circle(run.times), axis=1)[run.times >= 2]
        numbers[f"rms error, {name} (m)"] = np.sqrt(np.mean(errors**2))
        panel.plot(*tip.T, label=name)
    panel.plot(*circle(np.linspace(0, PERIOD, 100)).T, "k:", label="target")
    panel.set(xlabel="y (m)", ylabel="z (m)", aspect="equal")
    figure.legend(loc="outside upper center", ncols=3)
    return figure, numbers


if __name__ == "__main__":
    figures.main(experiment, "tendon_arm", __doc__)
