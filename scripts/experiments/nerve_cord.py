"""A filament swims by pulses that run down two excitable nerve cords, which also sense its curvature.

Each cord is a FitzHugh-Nagumo cable. The head excites them in turn, and stretch excites the convex side.
"""

import numpy as np
import ufl

import rodfem as rf
from scripts.experiments import figures

PERIOD, DIFFUSION, QUICKNESS, THRESHOLD = 1.5, 0.04, 50.0, 0.1
HEAD = f"0.25 * sin(2*pi*t/{PERIOD}) * exp(-((1 - s/L)/0.1)**2)"


def cable(section, voltage, recovery, test, drive, sensing):
    stimulus = (drive - sensing * section.curvature[2]) * ufl.as_vector([1, -1])
    current = ufl.as_vector([v * (1 - v) * (v - THRESHOLD) for v in voltage]) - recovery + stimulus
    return ufl.dot(rf.Dt(voltage) - QUICKNESS * current, test) + DIFFUSION * ufl.dot(
        rf.Ds(voltage), rf.Ds(test)
    )


def recovering(section, voltage, recovery, test, rate):
    return ufl.dot(rf.Dt(recovery) - rate * (voltage - 3 * recovery), test)


def muscles(section, voltage):
    return -section.stiffness * rf.wrench(moment=(0, 0, 6 * (voltage[0] - voltage[1])))


def model(elements=16, sensing=1e-3, drive=HEAD, rate=0.6, initial=0.0):
    body = rf.Rod.straight(1.0, stiffness=rf.Stiffness(1e4, 1e4, 1e4, 0.1, 0.1, 0.1), elements=elements)
    fields = [
        rf.Field("voltage", cable, {"drive": drive, "sensing": sensing}, size=2, initial=initial),
        rf.Field("recovery", recovering, {"rate": rate}, size=2),
    ]
    return rf.Model(body, fields=fields, actuators=rf.Actuator(muscles), loads=rf.Drag(1.0, 2.0), planar=True)


def swim(periods=4, tolerance=1e-3, **changes):
    """A run, and its speed over the last period."""
    run = rf.simulate(model(**changes), periods * PERIOD, frame_rate=40 / PERIOD, tolerance=tolerance)
    return run, np.linalg.norm(run.center_of_mass[-1] - run.center_of_mass[-41]) / PERIOD


def experiment(periods=4):
    run, speed = swim(periods)
    rod, (figure, (cords, shapes)) = run.rod(), figures.panels(2)
    voltage = rod.field("voltage")
    picture = cords.pcolormesh(
        run.times, rod.s, (voltage[..., 0] - voltage[..., 1]).T, cmap="RdBu_r", vmin=-1.2, vmax=1.2
    )
    figure.colorbar(picture, ax=cords, label="left less right voltage")
    cords.set(xlabel="time", ylabel="s, from tail to head")
    for line in rod.position()[::40]:
        shapes.plot(*line.T[:2])
    shapes.set(xlabel="x", ylabel="y", aspect="equal", title="once a period")
    return figure, {
        "speed (L/s)": speed,
        "with twice the elements and a hundredth of the tolerance": swim(periods, 1e-5, elements=32)[1],
        "with no sensing": swim(periods, sensing=0.0)[1],
    }


if __name__ == "__main__":
    figures.main(experiment, "nerve_cord", __doc__)
