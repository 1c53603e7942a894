"""The tendon tensions that put the tip of a loaded arm on a target."""

import numpy as np

import rodfem as rf
from scripts.experiments import figures

#: The backbone of Rao, Peyron, Lilge and Burgner-Kahrs (2021).
ARM = rf.Rod.straight(
    0.4, stiffness=rf.Stiffness(83127, 31972, 31972, 7.8331e-3, 1.0183e-2, 1.0183e-2), elements=8
)
TENDONS = {f"tendon {i} to {end}": (2 * np.pi * i / 3, end) for end in (0.2, 0.4) for i in range(3)}


def build(tensions):
    tendons = [
        rf.Tendon(tensions[name], offset=(0.01 * np.cos(angle), 0.01 * np.sin(angle)), end=end)
        for name, (angle, end) in TENDONS.items()
    ]
    return rf.Model(
        ARM, actuators=tendons, supports=rf.Clamp(ARM.start), loads=rf.PointLoad(ARM.end, (0, 0, -0.05))
    )


def experiment(target=(0.33, 0.12, 0.1)):
    def miss(trace):
        return np.sum((trace.position(ARM.end)[-1] - target) ** 2)

    start = dict.fromkeys(TENDONS, 2.0)
    best = rf.optimize(build, start, miss, bounds=dict.fromkeys(TENDONS, (0.0, 10.0)), accuracy=1e-14)
    figure, panels = figures.panels(2)
    for name, tensions in (("equal tensions", start), ("solved", best.parameters)):
        shape = rf.solve_static(build(tensions)).rod().position()[0]
        for axis, panel in enumerate(panels, 1):
            panel.plot(shape[:, 0], shape[:, axis], label=name)
    for axis, panel in enumerate(panels, 1):
        panel.plot(target[0], target[axis], "kx", label="target")
        panel.set(xlabel="x (m)", ylabel=f"{'xyz'[axis]} (m)", aspect="equal")
    panels[0].legend()
    return figure, {"miss (m)": np.linalg.norm(shape[-1] - target), **best.parameters}


if __name__ == "__main__":
    figures.main(experiment, "inverse_statics", __doc__)
