"""Symplectic, variational and Runge-Kutta steps on the optimal control of the Suslov body and the sleigh."""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import odecore as oc

STEPS = (10, 20, 40, 80)
SYSTEMS = {
    "suslov": (oc.catalogue.suslov_body, [1, -0.5], [-0.8, 1.5]),
    "sleigh": (lambda: oc.catalogue.chaplygin_sleigh(2, 0.7, (0.5, 0.2)), [1, 0.5], [-0.5, 2]),
}
ROUTES = {
    "symplectic Euler": lambda steps: oc.Shooting(oc.SymplecticEuler(), steps),
    "Störmer-Verlet": lambda steps: oc.Shooting(oc.StormerVerlet(), steps),
    "variational, degree 1": lambda steps: oc.Variational(1, steps),
    "RK2": lambda steps: oc.Shooting(oc.RungeKutta(2), steps),
    "2-stage Gauss": lambda steps: oc.Shooting(oc.Gauss(2), steps),
    "variational, degree 2": lambda steps: oc.Variational(2, steps),
    "RK4": lambda steps: oc.Shooting(oc.RungeKutta(4), steps),
}


def compare(name: str, folder: Path) -> None:
    build, start, end = SYSTEMS[name]
    problem = oc.ControlProblem(build(), oc.Accelerations(), start=start, end=end, duration=2)
    best = oc.solve(problem, tolerance=1e-11)
    figure = Figure(figsize=(12, 4.6), layout="constrained")
    path, convergence, drift = figure.subplots(1, 3)
    best.plot_path(axes=path)
    print(f"\n{name}: cost {best.cost:.12f}\n")
    print(f"| Steps of | Error of P(0), {STEPS[1]} steps | Order | Drift of H |\n|---|---|---|---|")
    for label, route in ROUTES.items():
        found = [oc.solve(problem, route(steps), guess=best) for steps in STEPS]
        errors = [np.abs(solution.costates[0] - best.costates[0]).max() for solution in found]
        order = -np.polyfit(np.log(STEPS), np.log(errors), 1)[0]
        print(f"| {label} | {errors[1]:.1e} | {order:.2f} | {found[1].hamiltonian_drift:.1e} |")
        style = "--" if "variational" in label else "-"
        convergence.loglog(STEPS, errors, "o" + style, label=label)
        drift.semilogy(found[1].times[1:], np.abs(found[1].hamiltonian - found[1].hamiltonian[0])[1:], style)
    path.set_title(f"{name}: optimal velocities")
    convergence.set(xlabel="steps", ylabel="error of P(0)")
    convergence.set_xticks(STEPS, map(str, STEPS))
    convergence.set_xticks([], minor=True)
    drift.set(xlabel="t", ylabel=f"change of H, {STEPS[1]} steps")
    figure.legend(loc="outside lower center", ncols=4)
    figure.savefig(folder / f"{name}_steps.png", dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("system", nargs="?", choices=list(SYSTEMS), help="by default both")
    parser.add_argument(
        "--out", type=Path, default=Path("odecore-results"), help="the folder for the pictures"
    )
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    for name in [options.system] if options.system else SYSTEMS:
        compare(name, options.out)


if __name__ == "__main__":
    main()
