"""Young's modulus and viscosity of a falling cantilever, from noisy marker tracks made on a finer mesh."""

import numpy as np

import rodfem as rf
from scripts.experiments import figures

LENGTH, TRUTH = 0.3, {"youngs_modulus": 2e7, "viscosity": 2e5}
MARKERS = LENGTH * np.array([0.4, 0.7, 1.0])


def build(p, elements=4):
    rod = rf.Rod.straight(LENGTH, rf.Circle(0.006), rf.Elastic(density=1100, **p), elements=elements)
    return rf.Model(rod, supports=rf.Clamp(rod.start), loads=rf.Gravity((0, -9.81, 0)), planar=True)


def experiment(samples=100, seed=0):
    times = np.linspace(0, 1.5, samples + 1)[1:]
    tracks = rf.simulate(build(TRUTH, 24), times[-1], times=times, tolerance=1e-6).rod().position(MARKERS)
    tracks += 1e-3 * LENGTH * np.random.default_rng(seed).standard_normal(tracks.shape)

    def misfit(trace):
        return np.log(np.mean((trace.positions(MARKERS) - tracks) ** 2))

    start = {"youngs_modulus": 1.4e7, "viscosity": 4e5}
    bounds = {"youngs_modulus": (1e7, 3e7), "viscosity": (5e4, 6e5)}
    best = rf.optimize(build, start, misfit, times[-1], times=times, bounds=bounds, accuracy=1e-9)
    figure, panel = figures.panels()
    panel.plot(times, tracks[:, -1, 1], ".", label="tracked")
    for name, values in (("first guess", start), ("fitted", best.parameters)):
        panel.plot(
            times, rf.simulate(build(values), times[-1], times=times).rod().position(LENGTH)[:, 1], label=name
        )
    panel.set(xlabel="time (s)", ylabel="tip height (m)")
    panel.legend()
    return figure, {f"error in {name}": best.parameters[name] / value - 1 for name, value in TRUTH.items()}


if __name__ == "__main__":
    figures.main(experiment, "fit_material", __doc__)
