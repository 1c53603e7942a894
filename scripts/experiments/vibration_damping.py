"""Strain-rate feedback of gain D gives a cantilever's mode of frequency ω the damping ratio D ω / 2."""

import numpy as np

import rodfem as rf
from scripts.experiments import figures

BEAM = rf.Rod.straight(
    1.0, stiffness=rf.Stiffness(1e6, 1e6, 1e6, 1, 1, 1), inertia=rf.Inertia(1.0), elements=4
)
FIRST_MODE = 1.8751041**2


def experiment(gains=(0.01, 0.03, 0.1), duration=8.0):
    clamp = rf.Clamp(BEAM.start)
    bent = rf.solve_static(
        rf.Model(BEAM, supports=clamp, loads=rf.PointLoad(BEAM.end, (0, 0.03, 0)), planar=True)
    )
    figure, panel = figures.panels()
    numbers = {}
    for gain in gains:
        model = rf.Model(BEAM, supports=clamp, actuators=rf.StrainFeedback(derivative=gain), planar=True)
        run = rf.simulate(model, duration, start=bent, frame_rate=200, tolerance=1e-6)
        tip = run.position(BEAM.end)[:, 1]
        peaks = tip[1:-1][(tip[1:-1] > tip[:-2]) & (tip[1:-1] > tip[2:])]
        decrement = np.log(peaks[-2] / peaks[-1])
        numbers[f"damping ratio at {gain}"] = decrement / np.hypot(2 * np.pi, decrement)
        numbers[f"beam theory at {gain}"] = gain * FIRST_MODE / 2
        panel.plot(run.times, tip, label=f"D = {gain} s")
    panel.set(xlabel="time (s)", ylabel="tip deflection / L")
    figure.legend(loc="outside upper center", ncols=len(gains))
    return figure, numbers


if __name__ == "__main__":
    figures.main(experiment, "vibration_damping", __doc__)
