"""A stalk whose base is knocked over turns its tip upright again, by gravity feedback alone.

At rest and weightless, its tilt obeys tan(tilt / 2) = tan(base tilt / 2) exp(−gain s).
"""

import numpy as np

import rodfem as rf
from scripts.experiments import figures

STIFFNESS = rf.Stiffness(1e6, 1e6, 1e6, 1, 1, 1, 0.5)
STALK = rf.Rod.straight(1.0, stiffness=STIFFNESS, tangent=(0, 1, 0), elements=6)


def experiment(duration=6.0, gain=5.0, tilt=2.0):
    base = rf.Clamp(STALK.start, rotation=(0, 0, f"-{tilt} * (1 - exp(-(t/0.05)**2))"))
    reflex = rf.GravityFeedback(gain, director=1, up=(0, 1, 0))
    model = rf.Model(STALK, actuators=reflex, supports=base, loads=rf.Drag(0.01, 0.02), planar=True)
    run = rf.simulate(model, duration, frame_rate=50)
    tangent = run.rod().frame(1.0)[:, 0]
    tilts = np.degrees(np.unwrap(np.arctan2(tangent[:, 0], tangent[:, 1])))

    figure, (left, right) = figures.panels(2)
    shapes = run.rod().position(np.linspace(0, 1, 60))
    for shape in shapes[:100:5]:
        left.plot(shape[:, 0], shape[:, 1], color="C0", alpha=0.3)
    left.plot(shapes[-1, :, 0], shapes[-1, :, 1], color="C3", linewidth=3)
    left.set(xlabel="x / L", ylabel="height / L", aspect="equal")
    right.plot(run.times, tilts)
    right.set(xlabel="time (s)", ylabel="tilt of the tip (degrees)")
    return figure, {
        "largest tilt (degrees)": tilts.max(),
        "final tilt (degrees)": tilts[-1],
        "closed form (degrees)": np.degrees(2 * np.arctan(np.tan(tilt / 2) * np.exp(-gain))),
    }


if __name__ == "__main__":
    figures.main(experiment, "self_righting", __doc__)
