"""The example of Liu, Liu, Hua and Guo, as reconstructed in docs/odecore/birkhoff.md: errors and plots."""

import argparse
from pathlib import Path

import numpy as np
import sympy as sp

import odecore as oc

DURATION = 10
STEPS = (0.1, 0.01)

particle = oc.LagrangianSystem("(v1**2 + v2**2)/2", "q1 q2", "v1 v2", ["v1 + t*v2 - q2 + t"])
reduced_ode = particle.first_order(eliminate="v1")
full_form = oc.birkhoff.from_system(particle)
reduced_form = oc.Birkhoffian(
    reduced_ode.state,
    R=["q2 - t*v2 - t", "v2", 0],
    B="(v2**2 + (q2 - t*v2 - t)**2)/2 + (q1 + t*q2)/(1 + t**2)",
    known_field=reduced_ode.vector_field,
)


def exact(t: np.ndarray) -> np.ndarray:
    """(q1, q2) at each time."""
    half_log = np.log1p(t**2) / 2
    return np.column_stack([t - t * np.arctan(t) + half_log, 1 + 2 * t - np.arctan(t) - t * half_log])


def unguarded_scheme(step: float) -> tuple[np.ndarray, np.ndarray]:
    """The discrete equations on the singular reduced form. `simulate` refuses this; here is why."""
    forms = reduced_form.discrete
    minus = sp.lambdify(forms.variables, list(forms.theta_minus[1:4]))
    plus = sp.lambdify(forms.variables, list(forms.theta_plus[5:8]))
    times, states, momentum = (
        np.linspace(0, DURATION, round(DURATION / step) + 1),
        [np.array([0.0, 1, 1])],
        [1, 1, 0],
    )
    for t0, t1 in zip(times, times[1:]):

        def imbalance(a, t0=t0, t1=t1, momentum=momentum):
            return np.subtract(minus(t0, *states[-1], t1, *a), momentum)

        # The equations are linear in the new state, so one Newton step with a unit difference solves them.
        here = imbalance(states[-1])
        slopes = np.column_stack([imbalance(states[-1] + unit) - here for unit in np.eye(3)])
        new = states[-1] - np.linalg.solve(slopes, here)
        momentum = plus(t0, *states[-1], t1, *new)
        states.append(new)
    return times, np.array(states)


def runs(step: float) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    full = oc.simulate(full_form, [0, 1, 1, 1], DURATION, method=oc.DiscreteBirkhoff(), step=step)
    found = {
        "discrete Birkhoff, reduced form": unguarded_scheme(step),
        "discrete Birkhoff, full form": (full.times, full.states),
    }
    methods = {
        "implicit midpoint": oc.Gauss(1),
        "RK2": oc.RungeKutta(2),
        "RK4": oc.RungeKutta(4),
        "2-stage Gauss": oc.Gauss(2),
    }
    for name, method in methods.items():
        run = oc.simulate(reduced_ode, [0, 1, 1], DURATION, method=method, step=step)
        found[f"{name}, reduced ODE"] = run.times, run.states
    return found


def error_table() -> dict[str, list[float]]:
    """The largest errors in q2 and q1, for each step size."""
    table: dict[str, list[float]] = {}
    for step in STEPS:
        for name, (times, states) in runs(step).items():
            table.setdefault(name, []).extend(np.abs(states[:, :2] - exact(times)).max(axis=0)[::-1])
    return table


def plot(file: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 7.5), layout="constrained")
    axes, fine = figure.subplots(2, 2, sharex=True), np.linspace(0, DURATION, 300)
    for index in range(2):
        axes[0, index].plot(fine, exact(fine)[:, index], "k", label="exact")
        for name, (times, states) in runs(STEPS[0]).items():
            error = np.abs(states[:, index] - exact(times)[:, index])
            (line,) = axes[1, index].semilogy(times[1:], error[1:], label=name)
            if "Birkhoff" in name:
                axes[0, index].plot(times[::3], states[::3, index], ".", color=line.get_color())
        axes[0, index].set_ylabel(f"q{index + 1}")
        axes[1, index].set(xlabel="t", ylabel=f"error in q{index + 1}, h = {STEPS[0]}")
    lines = [axes[0, 0].lines[0], *axes[1, 0].lines]
    figure.legend(handles=lines, loc="outside lower center", ncols=3)
    figure.savefig(file, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--out", type=Path, default=Path("odecore-results"), help="the folder for the picture"
    )
    folder = parser.parse_args().out
    print(
        "| Method |",
        " | ".join(f"{q}, h = {step}" for step in STEPS for q in ("q₂", "q₁")),
        "|\n|---|---|---|---|---|",
    )
    for name, errors in error_table().items():
        print(f"| {name} |", " | ".join(f"{error:.2e}" for error in errors), "|")
    folder.mkdir(parents=True, exist_ok=True)
    plot(folder / "birkhoff_example.png")


if __name__ == "__main__":
    main()
