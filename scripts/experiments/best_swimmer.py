"""The fastest and the most efficient curvature wave of a filament in a viscous fluid."""

import numpy as np

import rodfem as rf
from scripts.experiments import figures

ROD = rf.Rod.straight(1.0, stiffness=rf.Stiffness(1e8, 1e8, 1e8, 1e4, 1e4, 1e4), elements=8, degree=4)
RUN = {"duration": 2.0, "times": [1.0], "tolerance": 1e-3}


def build(p):
    wave = rf.TravelingWave(p["amplitude"], 1 / p["waves"], 1.0, ramp=0.15)
    return rf.Model(ROD, actuators=wave, loads=rf.Drag(1.0, 2.0), planar=True)


def speed(trace):
    return np.linalg.norm(np.diff(trace.center_of_mass, axis=0))


def efficiency(trace):
    """Lighthill's: the power to tow the straight filament at its speed, over the power that it spends."""
    return speed(trace) ** 2 / np.diff(trace.energy("drag"))[0]


def experiment(simulations=60):
    figure, panels = figures.panels(2)
    numbers, start = {}, {"amplitude": 7.0, "waves": 1.0}
    for measure, panel in zip((speed, efficiency), panels):
        bounds = {"amplitude": (1.0, 20.0), "waves": (0.5, 3.0)}
        best = rf.optimize(
            build, start, lambda trace, f=measure: -f(trace), bounds=bounds, simulations=simulations, **RUN
        )
        name = measure.__name__
        numbers |= {f"first {name}": -best.history[0, 0], f"best {name}": -best.value}
        numbers |= {f"{key} for {name}": value for key, value in best.parameters.items()}
        shapes = (
            rf.simulate(build(best.parameters), 2.0, times=np.linspace(1, 2, 5))
            .rod()
            .position(np.linspace(0, 1, 80))
        )
        for i, shape in enumerate(shapes):
            panel.plot(shape[:, 0], shape[:, 1], color="C0", alpha=0.2 + 0.2 * i)
        panel.set(title=f"best {name}: {-best.value:.3g}", xlabel="x / L", ylabel="y / L", aspect="equal")
    return figure, numbers


if __name__ == "__main__":
    figures.main(experiment, "best_swimmer", __doc__)
