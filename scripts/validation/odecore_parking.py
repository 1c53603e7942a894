"""Park the sleigh and the disk at random targets, and replay each plan through independent equations."""

import argparse
import sys
import time

import numpy as np
from scipy.integrate import solve_ivp

import odecore as oc
from scripts.validation.odecore_cases import PUBLIC, build_problem, read_cases

ARRIVAL = 1e-6


def sleigh_rates(x, u, m, J, a, b):
    """Newton's and Euler's laws, with the sideways force as a third unknown."""
    _, _, heading, omega, v = x
    inertia = [[-m * b, m, 0], [m * a, 0, -1], [J, 0, a]]
    right = [u[1] + m * a * omega**2, -m * omega * (v - b * omega), u[0] + b * u[1]]
    turning, speeding, _ = np.linalg.solve(inertia, right)
    return [v * np.cos(heading), v * np.sin(heading), omega, turning, speeding]


def disk_rates(x, u, m, r, Jh, Jr):
    _, _, heading, _, omega, spin = x
    return [
        r * spin * np.cos(heading),
        r * spin * np.sin(heading),
        omega,
        spin,
        u[0] / Jh,
        u[1] / (Jr + m * r**2),
    ]


RATES = {"sleigh_parking": sleigh_rates, "disk_rest_to_rest": disk_rates}


def park(name: str, count: int, seed: int) -> tuple[list[float], list[float]]:
    """The replayed miss, infinite where the solve failed, and the CPU time of each target."""
    problem = build_problem(next(case for case in read_cases(PUBLIC) if case.name == name))
    generator, misses, seconds = np.random.default_rng(seed), [], []
    for _ in range(count):
        distance, (bearing, heading) = 2 * np.sqrt(generator.uniform()), generator.uniform(-np.pi, np.pi, 2)
        end = [distance * np.cos(bearing), distance * np.sin(bearing), heading, *problem.end[3:]]
        before = time.process_time()
        try:
            plan = oc.solve(problem.moved(end=end))
        except oc.SolveError as error:
            print(f"{name} to {end}: {error}", file=sys.stderr)
            misses.append(np.inf)
            continue
        seconds.append(time.process_time() - before)
        replay = solve_ivp(
            lambda t, x, plan=plan: RATES[name](x, plan.input_at(t), **problem.system.parameters),
            (0, problem.duration),
            problem.start,
            method="DOP853",
            rtol=1e-11,
            atol=1e-12,
        )
        misses.append(float(np.abs(replay.y[:, -1] - end).max()))
    return misses, seconds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=100, help="targets per system")
    parser.add_argument("--seed", type=int, default=0)
    options, passed = parser.parse_args(), True
    for name in RATES:
        misses, seconds = park(name, options.count, options.seed)
        arrived = [miss for miss in misses if miss <= ARRIVAL]
        passed &= len(arrived) == len(seconds) >= 0.99 * options.count
        print(
            f"{name}: {len(seconds)} of {options.count} solved, {len(arrived)} arrive; largest miss "
            f"{max(filter(np.isfinite, misses), default=np.nan):.1e}; "
            f"median {np.median(seconds):.2f} s, slowest {max(seconds, default=np.nan):.2f} s"
        )
    return int(not passed)


if __name__ == "__main__":
    sys.exit(main())
