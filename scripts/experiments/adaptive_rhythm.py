"""A pattern generator that feels its bending moments slows down in a thicker fluid, and keeps more stroke."""

import numpy as np

import rodfem as rf
from scripts.experiments import figures

ROD = rf.Rod.straight(1.0, stiffness=rf.Stiffness(1e6, 1e6, 1e6, 1, 1, 1, 0.01), elements=6)
STATIONS = np.linspace(0, 1, 7)


def swim(gain, duration, thickening):
    """The times and the curvature at mid-body, for `duration` in the thin fluid and as long in the thick."""
    muscles, drag = rf.PiecewiseCurvature(np.zeros(len(STATIONS))), rf.Drag(1.0, 2.0)
    sensors = {f"load {i}": rf.StressSensor(ROD.at(s)) for i, s in enumerate(STATIONS)}
    generator = rf.PatternGenerator(
        muscles, 1.0, 5.0, feedback=lambda seen: [gain * seen[name][2] for name in sensors]
    )
    model = rf.Model(ROD, actuators=muscles, loads=drag, planar=True)
    sim = rf.Simulation(model, sensors=sensors, controller=generator, rate=40, tolerance=1e-2)
    sim.advance(duration)
    sim.set(drag, tangential=thickening, normal=2 * thickening)
    sim.advance(duration)
    run = sim.result()
    return run.times, run.rod().strain(0.5)[:, 2]


def rhythm(times, curvature):
    """The frequency and the amplitude of the last half cycle."""
    before, last = np.flatnonzero(curvature[:-1] * curvature[1:] < 0)[-2:]
    zeros = [
        times[i] - curvature[i] * (times[i + 1] - times[i]) / (curvature[i + 1] - curvature[i])
        for i in (before, last)
    ]
    return 0.5 / (zeros[1] - zeros[0]), np.abs(curvature[before:last]).max()


def experiment(duration=6.0, gain=8.0, thickening=100.0):
    figure, panel = figures.panels()
    numbers = {}
    for name, value in (("without feedback", 0.0), ("with feedback", gain)):
        times, curvature = swim(value, duration, thickening)
        panel.plot(times, curvature, label=name)
        for fluid, part in (("thin", times <= duration), ("thick", times > duration)):
            frequency, stroke = rhythm(times[part], curvature[part])
            numbers |= {f"frequency, {fluid}, {name}": frequency, f"stroke, {fluid}, {name}": stroke}
    panel.axvspan(duration, 2 * duration, color="0.9", label=f"drag × {thickening:g}")
    panel.set(xlabel="time (s)", ylabel="curvature × L at mid-body")
    figure.legend(loc="outside upper center", ncols=3)
    return figure, numbers


if __name__ == "__main__":
    figures.main(experiment, "adaptive_rhythm", __doc__)
