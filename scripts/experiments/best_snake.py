"""The fastest gait of the planar snake with the published peak torque and no more mean power.

The adjoint search is set beside CMA-ES, and PyElastica checks the speed that it finds.
"""

import contextlib
import time

import numpy as np

import rodfem as rf
from scripts.benchmarks import peer_models
from scripts.experiments import figures

PUBLISHED = peer_models.CASES["published"]["snake"]["parameters"]
NAMES = [f"b{i}" for i in range(6)]
START = dict(zip(NAMES, np.divide(PUBLISHED["b"], max(PUBLISHED["b"])).tolist()))
START |= {"strength": 1.0, "wavelength": PUBLISHED["lam"], "slowness": 1.0}
BOUNDS = dict.fromkeys(NAMES, (-1.0, 1.0)) | {
    "strength": (0.3, 1.0),
    "wavelength": (0.5, 2.0),
    "slowness": (0.5, 2.0),
}
RUN = {"duration": 6.0, "times": [4.0], "tolerance": 3e-4}
STATIONS = np.linspace(0, 1, 201)
#: Each coefficient's spline at the stations.
BASIS = np.array([rf.Formula(f"bspline(s, {row})")(s=STATIONS) for row in np.eye(6).tolist()])
PEAK = (PUBLISHED["b"] @ BASIS).max()


def coefficients_of(p):
    """The shape b0 to b5, scaled so that its peak is `strength` times the published one."""
    shape = np.array([p[name] for name in NAMES])
    return (shape * p["strength"] * PEAK / abs(shape @ BASIS).max()).tolist()


def build(p):
    """A period `slowness` times the published one, in a unit of time that keeps the run's times fixed."""
    k = p["slowness"]
    rescaled = {"rho": PUBLISHED["rho"] / k**2, "g": PUBLISHED["g"] * k**2, "nu": PUBLISHED["nu"] * k}
    return peer_models.snake(6, 4, b=coefficients_of(p), lam=p["wavelength"], **rescaled)


def period(trace):
    return PUBLISHED["P"] * trace.parameter("slowness")


def speed(trace):
    return np.linalg.norm(np.diff(trace.center_of_mass, axis=0)) / period(trace)


def power(trace):
    return np.diff(trace.energy("actuation"))[0] / period(trace)


def search(allowed_power, start=START, **settings):
    spare = [lambda trace: 1 - power(trace) / allowed_power]
    return rf.optimize(
        build, start, lambda trace: -speed(trace), bounds=BOUNDS, constraints=spare, **RUN, **settings
    )


def other_starts(allowed_power, count, simulations):
    """The best speed that is reached from each of some seeded random gaits."""
    speeds = []
    for seed in range(count):
        draw = np.random.default_rng(seed).uniform
        start = {name: draw(0.1, 1.0) for name in NAMES} | {
            "strength": 0.8,
            "wavelength": draw(0.6, 1.6),
            "slowness": 1.0,
        }
        with contextlib.suppress(rf.SolveError):  # it never came under the power
            speeds.append(-search(allowed_power, start, simulations=simulations, accuracy=1e-5).value)
    return speeds


def record(history):
    """The best speed so far within the constraint, after each simulation."""
    return np.maximum.accumulate(np.where(history[:, 1] >= -1e-4, -history[:, 0], 0.0))


def experiment(simulations=30, evolution=600, starts=8, confirm=True):
    first_speed, first_power = rf.gradient(
        build, START, lambda trace: [speed(trace), power(trace)], **RUN
    ).value
    before = time.process_time()
    best = search(first_power, simulations=simulations, accuracy=1e-5)
    coefficients = coefficients_of(best.parameters)
    numbers = {
        "published speed": first_speed,
        "best speed": -best.value,
        "CPU seconds": time.process_time() - before,
    }
    numbers |= best.parameters | {"peak torque over the published": abs(coefficients @ BASIS).max() / PEAK}
    numbers |= {
        f"speed from random start {i}": v
        for i, v in enumerate(other_starts(first_power, starts, simulations))
    }
    figure, (progress, torque) = figures.panels(2)
    histories = {"adjoint": best.history}
    if evolution:
        histories["CMA-ES"] = search(first_power, method="cma", simulations=evolution).history
    for name, history in histories.items():
        reached = np.flatnonzero(record(history) >= -0.999 * best.value)
        numbers[f"{name} simulations to within 0.1 %"] = reached[0] + 1 if len(reached) else np.inf
        progress.semilogx(np.arange(1, len(history) + 1), record(history), label=name)
    if confirm:
        from scripts.benchmarks import peers

        peer = peers.elastica_snake(
            100,
            3,
            coefficients=coefficients,
            wavelength=best.parameters["wavelength"],
            period=PUBLISHED["P"] * best.parameters["slowness"],
        )
        numbers["PyElastica's speed"] = peer.speeds[-1]
    progress.set(xlabel="simulations", ylabel="best speed (m/s)")
    for name, values in (("published", PUBLISHED["b"]), ("best", coefficients)):
        torque.plot(1 - STATIONS, 1e3 * (values @ BASIS), label=name)
    torque.set(xlabel="s / L", ylabel="torque amplitude (mN m)")
    progress.legend()
    torque.legend()
    return figure, numbers


if __name__ == "__main__":
    figures.main(experiment, "best_snake", __doc__)
