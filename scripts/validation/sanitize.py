"""The compiled code under AddressSanitizer: the start of every demo, and every kind of component.

    python -m scripts.validation.sanitize

It runs on one rank and on three. Any read or write out of bounds ends it with the sanitizer's report.
"""

import os
import subprocess
import sys
import warnings
from pathlib import Path

import rodfem as rf
from rodfem.kernels.compiler import find_compiler
from scripts.validation import random_models

DEMOS = sorted((Path(rf.__file__).parent / "demos").glob("*.toml"))


def demo_start(path, steps=12):
    """Where a demo's first rod is after some steps, or at its end if it is steady."""
    scenario = rf.load_scenario(path)
    if scenario.analysis.duration is None:
        return scenario.summary(scenario.run())["samples"][-1]["center_of_mass"]
    sim = rf.Simulation(scenario.model, step=scenario.analysis.duration / 400)
    sim.advance(steps * scenario.analysis.duration / 400)
    return sim.observe()["center_of_mass"].tolist()


def exercise():
    warnings.simplefilter("ignore", rf.AccuracyWarning)
    for path in DEMOS:
        demo_start(path)
    for seed in range(max(len(random_models.INSIDE), len(random_models.OUTSIDE))):
        random_models.answers(seed, cut=True)
    rf.gradient(
        lambda p: random_models.drawn(15, units=(1, 1, p["m"]))[1], {"m": 1.0}, "center_of_mass.y", 0.05
    )


def main():
    library = subprocess.check_output([*find_compiler(), "-print-file-name=libasan.so"], text=True).strip()
    preloaded = [
        "env",
        f"LD_PRELOAD={library} {Path(sys.prefix) / 'lib/libstdc++.so.6'}",
        "ASAN_OPTIONS=detect_leaks=0",
    ]
    for ranks in ("1", "3"):
        command = ["mpirun", "-n", ranks, *preloaded, sys.executable, "-m", __spec__.name, "--inside"]
        subprocess.run(command, env=os.environ | {"RODFEM_CFLAGS": "-Og -g -fsanitize=address"}, check=True)
        print(f"{ranks} rank(s): no fault", flush=True)


if __name__ == "__main__":
    exercise() if sys.argv[1:] == ["--inside"] else main()
