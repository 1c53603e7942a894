"""Time odecore's large searches on all cores, and the rest on one beside plain IPOPT and solve_bvp.

Each figure "from nothing" comes from a new process with an empty cache, and includes any C compiler's time.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

import numpy as np

import odecore as oc
from scripts.benchmarks import odecore_baselines as baselines
from scripts.validation.odecore_cases import PUBLIC, build_problem, read_cases

NEARBY = 0.02
"""How far a re-solve moves each fixed component of the target, at most."""


def cpu() -> float:
    spent = os.times()
    return time.process_time() + spent.children_user + spent.children_system


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    before = cpu()
    result = work()
    return cpu() - before, result


def sleigh_steps() -> None:
    sleigh = oc.catalogue.chaplygin_sleigh(2, 0.7, (0.5, 0.2)).with_pose()
    oc.simulate(sleigh, [0, 0, 0, 1.5, -1], 1000, method=oc.Gauss(2), step=0.01)


def snake_ready() -> None:
    snake = oc.catalogue.wheeled_snake(10).with_pose()
    oc.simulate(snake, [0, 0, 0, *[0.1] * 9, 0.1, 1], 0.1, step=0.01)


DYNAMICS: dict[str, tuple[Callable[[], Any], float]] = {
    "100,000 Gauss(2) steps of the sleigh": (sleigh_steps, 1),
    "snake of 10 links, built and run for 10 steps": (snake_ready, 10),
    "snake of 10 links, built with its SymPy equations": (
        lambda: oc.catalogue.wheeled_snake(10).equations,
        10,
    ),
}
"""Each job with its target in seconds."""


def long_snake() -> Any:
    snake = oc.catalogue.wheeled_snake(8).with_pose()
    start = [0, 0, 0, *0.5 * np.sin(np.arange(7) + 0.5), 0, 0]
    motors = oc.Forces(on=snake.names[3:-2])
    return oc.solve(oc.ControlProblem(snake, motors, start=start, end={"X": 1, "Y": 0}, duration=4))


def two_trailers() -> Any:
    limits = [f"{angle}**2 <= {most}**2" for angle, most in (("steer", 0.6), ("phi1", 0.5), ("phi2", 0.5))]
    car, aside = oc.catalogue.car_with_trailers(2), [0, 2, 0, 0, 0, 0]
    return oc.solve(
        oc.ControlProblem(car, oc.Inputs(), start=[0] * 6, end=aside, duration=10, path_constraints=limits)
    )


SEARCHES: dict[str, Callable[[], Any]] = {
    "snake of 8 links, one link forward": long_snake,
    "car with two trailers, two lengths sideways": two_trailers,
    "Purcell's best gait": lambda: oc.optimal_gait(oc.catalogue.purcell_swimmer(), shape_bounds=(-2, 2)),
}
SEARCH_LIMIT = 10


def measure_search(name: str) -> dict[str, float]:
    began = time.perf_counter()
    seconds, solution = timed(SEARCHES[name])
    return {"wall": time.perf_counter() - began, "cpu": seconds, "cost": solution.cost}


def searches() -> list[str]:
    """Print the table of default searches on all cores, and return the targets missed."""
    print("| Problem | Wall (s) | CPU (s) | Cost |\n|---|---|---|---|")
    rows = {name: in_new_process(name) for name in SEARCHES}
    for name, row in rows.items():
        print(f"| {name} | {row['wall']:.1f} | {row['cpu']:.1f} | {row['cost']:.8g} |")
    return [f"{name}: over {SEARCH_LIMIT} s" for name, row in rows.items() if row["wall"] >= SEARCH_LIMIT]


def measure_case(name: str) -> dict[str, float]:
    case = next(case for case in read_cases(PUBLIC) if case.name == name)
    cold, solution = timed(lambda: oc.solve(build_problem(case), workers=1))
    entry = next(
        entry for entry in json.loads(PUBLIC.read_text())["optimal_control"] if entry["name"] == name
    )
    problem, exact, tuned = solution.problem, entry["reference"]["cost"], entry["baseline"]["ipopt"]
    seeds = range(50) if tuned["guess"].startswith("random") else [None]
    programs = (baselines.ipopt(problem, tuned["intervals"], tuned["degree"], seed) for seed in seeds)
    ipopt = next(program for program in programs if abs(program(problem.end) / exact - 1) < 1e-6)
    tuned = entry["baseline"]["solve_bvp"]
    bvp = baselines.bvp(problem, tuned["tol"], None if tuned["guess"].startswith("straight") else solution)
    generator, samples = np.random.default_rng(0), []
    for _ in range(15):
        end = [None if value is None else value + generator.uniform(-NEARBY, NEARBY) for value in problem.end]
        samples.append(
            [
                timed(work)[0]
                for work in (lambda end=end: solution.resolve(end=end), lambda: ipopt(problem.end), bvp)
            ]
        )
    resolve, plain, collocated = (statistics.median(column) for column in zip(*samples))
    errors = [abs(cost / exact - 1) for cost in (solution.cost, ipopt(problem.end), bvp())]
    return {"cold": cold, "resolve": resolve, "ipopt": plain, "bvp": collocated, "errors": errors}


def in_new_process(job: str, compiler: bool = True) -> Any:
    with tempfile.TemporaryDirectory() as cache:
        settings = {"ODECORE_CACHE": cache, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        environment = os.environ | settings | ({} if compiler else {"ODECORE_CC": ""})
        done = subprocess.run(
            [sys.executable, "-m", "scripts.benchmarks.benchmark_odecore", "--job", job],
            env=environment,
            stdout=subprocess.PIPE,
            check=True,
        )
    return json.loads(done.stdout)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--job", help=argparse.SUPPRESS)
    parser.add_argument("--searches", action="store_true", help="time only the large searches")
    options = parser.parse_args()
    if (job := options.job) is not None:
        measure = measure_search if job in SEARCHES else measure_case
        print(json.dumps(timed(DYNAMICS[job][0])[0] if job in DYNAMICS else measure(job)))
        return 0
    missed = searches()
    if options.searches:
        print("\n".join(missed) or "Every target was met.")
        return int(bool(missed))
    print("\n| Task | From nothing (s) | Re-solve (ms) | Tuned IPOPT (ms) | Tuned solve_bvp (ms) |")
    print("|---|---|---|---|---|")
    for name, (work, limit) in DYNAMICS.items():
        for compiler in (True, False) if work is sleigh_steps else (True,):
            seconds = in_new_process(name, compiler)
            print(f"| {name}{'' if compiler else ', no C compiler'} | {seconds:.2f} | | | |", flush=True)
            missed += [f"{name}: over {limit} s"] * (seconds >= limit)
    errors = []
    for name in (case.name for case in read_cases(PUBLIC) if case.section == "optimal_control"):
        row = in_new_process(name)
        times = " | ".join(f"{1e3 * row[key]:.1f}" for key in ("resolve", "ipopt", "bvp"))
        print(f"| `{name}` | {row['cold']:.2f} | {times} |", flush=True)
        errors.append(row["errors"])
        missed += [f"{name}: over 5 s"] * (row["cold"] >= 5) + [f"{name}: slower than IPOPT"] * (
            row["resolve"] > row["ipopt"]
        )
    print(
        "\nLargest relative errors in cost: odecore {:.1e}, IPOPT {:.1e}, solve_bvp {:.1e}".format(
            *np.max(errors, axis=0)
        )
    )
    print("\n".join(missed) or "Every target was met.")
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main())
