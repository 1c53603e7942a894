"""Kills a 2-rank run at seeded moments, resumes it on 1 or 3 ranks, and compares with an unbroken run.

python -m scripts.validation.kill_and_resume [--count 50] [--seed 0]
"""

import argparse
import contextlib
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

import rodfem

#: A snake on friction, whose delayed reflex makes the past part of its state.
SCENARIO = """
[parameters]
amplitude = 8.0
duration = 2.0

[[rod]]
name = "snake"
length = 0.3
elements = 6
section = { shape = "circle", radius = 0.005 }
material = { youngs_modulus = 1e7, shear_modulus = 4e6, density = 1000 }

[[actuator]]
kind = "curvature"
curvature = [0, 0, "(1 - exp(-9 * t**2)) * amplitude * cos(2*pi*(s/L + t))"]

[[actuator]]
kind = "proprioception"
gain = 0.3
delay = 0.05

[[load]]
kind = "friction"
forward = 0.11
backward = 0.14
lateral = 0.20

[analysis]
kind = "dynamic"
duration = "duration"
frame_rate = 100
"""
#: The default tolerance times the rod's length.
ALLOWED = 1e-4 * 0.3
_PATIENCE = 120


def command(ranks: int, *arguments: object) -> list[str]:
    launcher = ["mpirun", "-n", str(ranks)] if ranks > 1 else []
    return [*launcher, sys.executable, "-m", "rodfem", *map(str, arguments)]


def descendants(pid: int) -> list[int]:
    listing = subprocess.run(["ps", "-A", "-o", "pid=,ppid="], capture_output=True, text=True, check=True)
    pairs, found = [tuple(map(int, line.split())) for line in listing.stdout.splitlines()], [pid]
    for parent in found:
        found += [child for child, above in pairs if above == parent]
    return found[1:]


def wait_until(process: subprocess.Popen[str], condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + _PATIENCE
    while not condition():
        if process.poll() is not None or time.monotonic() > deadline:
            process.terminate()
            raise RuntimeError(f"the run ended or stalled too early: {process.communicate()[1]}")
        time.sleep(0.002)


def start(scenario: Path, out: Path, ranks: int, interval: float) -> subprocess.Popen[str]:
    """A run that has made its result file."""
    arguments = command(ranks, "run", scenario, "--out", out, "--checkpoint-interval", interval)
    process = subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    wait_until(process, (out / "result.h5").exists)
    return process


def kill(scenario: Path, out: Path, seed: int) -> rodfem.Result:
    """What is left of a run that got SIGKILL. It checkpoints at every step, so as to be hit while writing."""
    chance = random.Random(seed)
    process, moment = start(scenario, out, 2, 0), chance.uniform(0.0, 1.5)
    ranks = descendants(process.pid)
    wait_until(process, lambda: rodfem.load_result(out).facts["checkpoint_time"] >= moment)
    time.sleep(chance.uniform(0.0, 0.01))
    for pid in ranks:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    process.communicate(timeout=_PATIENCE)
    left = rodfem.load_result(out)
    if left.facts["checkpoint_time"] < moment:
        raise RuntimeError("a checkpoint that had been read was lost")
    return left


def resume(out: Path, ranks: int) -> rodfem.Result:
    # Under another name the file gets no ParaView series, which would take most of the time.
    moved = (out / "result.h5").rename(out / "moved.h5")
    subprocess.run(command(ranks, "resume", moved), check=True, stdout=subprocess.DEVNULL, timeout=_PATIENCE)
    return rodfem.load_result(moved)


def distance(result: rodfem.Result, unbroken: rodfem.Result) -> float:
    """The largest difference in position, over the frames that `result` has."""
    if not len(result):
        return 0.0
    same = unbroken[: len(result)]
    np.testing.assert_allclose(result.times, same.times, rtol=0, atol=1e-12)
    return float(abs(result.rod().position() - same.rod().position()).max())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    options, passed = parser.parse_args(), 0
    with tempfile.TemporaryDirectory() as directory:
        (scenario := Path(directory, "snake.toml")).write_text(SCENARIO)
        unbroken = rodfem.load_scenario(scenario).run()
        for seed in range(options.seed, options.seed + options.count):
            out, ranks = Path(directory, str(seed)), (1, 3)[seed % 2]
            left = kill(scenario, out, seed)
            kept, cut = distance(left, unbroken), len(left)
            resumed = resume(out, ranks)
            worst = max(kept, distance(resumed, unbroken))
            passed += cut < len(resumed) == len(unbroken) and worst < ALLOWED
            print(f"seed {seed}: {cut} frames kept, resumed on {ranks}, off by {worst:.1e} m", flush=True)
    print(f"{passed} of {options.count} killed runs agree with the unbroken one")
    return int(passed < options.count)


if __name__ == "__main__":
    sys.exit(main())
