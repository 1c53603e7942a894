"""A swimmer with no clock: its gait arises from the curvature that it senses along its body.

The kernel returns a wave of curvature advanced in phase by `lead`, and the sensors saturate. When the body's
own viscosity outweighs the drag, the wave settles at the angular frequency tan(lead) / retardation time.
"""

import numpy as np
import ufl

import rodfem as rf
from scripts.experiments import figures

RETARDATION = 0.2
ROD = rf.Rod.straight(1.0, stiffness=rf.Stiffness(1e6, 1e6, 1e6, 1, 1, 1, RETARDATION), elements=8)


def follow(section, source, gain, limit):
    sensed = limit * ufl.tanh(gain * source.curvature[2] / limit)
    return -section.stiffness * rf.wrench(moment=(0, 0, sensed))


def experiment(duration=8.0, gain=3.0, lead=0.9):
    def kernel(s, source_s):
        return 2 * np.cos(2 * np.pi * (s - source_s) + lead)

    reflex = rf.Actuator(follow, {"gain": gain, "limit": 9.0}, kernel=kernel)
    twitch = rf.Stress((0, 0, "0.5 * cos(2*pi*s) * exp(-(t/0.1)**2)"))
    model = rf.Model(ROD, actuators=[reflex, twitch], loads=rf.Drag(0.1, 0.2), planar=True)
    run = rf.simulate(model, duration, frame_rate=50, tolerance=1e-3)

    s = np.linspace(0, 1, 65)
    curvature = run.rod().strain(s)[..., 2]
    phase = np.unwrap(np.angle(curvature[:, :-1] @ np.exp(-2j * np.pi * s[:-1])))
    late = run.times > duration / 2
    frequency = np.polyfit(run.times[late], phase[late], 1)[0] / (2 * np.pi)

    figure, (left, right) = figures.panels(2)
    figure.colorbar(left.pcolormesh(run.times, s, curvature.T, cmap="RdBu_r"), label="curvature × L")
    left.set(xlabel="time (s)", ylabel="s / L")
    right.plot(run.times, np.linalg.norm(run.center_of_mass - run.center_of_mass[0], axis=1))
    right.set(xlabel="time (s)", ylabel="distance / L")
    return figure, {
        "frequency (Hz)": frequency,
        "frequency without drag (Hz)": np.tan(lead) / RETARDATION / (2 * np.pi),
        "speed (L/s)": rf.gait(run, duration - 2, duration).speed,
    }


if __name__ == "__main__":
    figures.main(experiment, "reflex_gait", __doc__)
