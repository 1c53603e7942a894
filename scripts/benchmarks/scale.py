"""The parts of rods.py that time large models and several ranks, each in a job of its own."""

import json
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np

import rodfem as rf
from scripts.benchmarks import peer_models

SECTION, MATERIAL = rf.Circle(0.01), rf.Elastic(1e7, density=1000)


def long_rod(elements, planar=False):
    """Eight elements to a wavelength however long it is, so the motion per length is the same."""
    rod = rf.Rod.straight(elements / 8, SECTION, MATERIAL, elements=elements)
    return rf.Model(rod, actuators=rf.TravelingWave(1.0, 1.0, 1.0), loads=rf.Drag(1.0, 2.0), planar=planar)


def _peak_kilobytes():
    return next(
        int(line.split()[1]) for line in Path("/proc/self/status").read_text().splitlines() if "VmHWM" in line
    )


def _steps(kind, size, steps=8):
    """The median wall time of a fixed step, and what the run found."""
    build, marks = partial(long_rod, planar=kind == "planar"), []
    scheme = "radau3" if kind == "radau3" else "radau5"
    rf.simulate(build(8), 0.02, step=0.02, scheme=scheme)
    before, model = _peak_kilobytes(), build(size)
    run = rf.simulate(
        model,
        0.02 * steps,
        step=0.02,
        scheme=scheme,
        times=[0.02 * steps],
        progress=lambda _: marks.append((time.perf_counter(), _peak_kilobytes())),
    )
    return {
        "seconds": float(np.median(np.diff([mark[0] for mark in marks]))),
        "kilobytes": marks[-2][1] - before,
        "iterations": run.facts["iterations"] / steps,
        "start": run.rod(model.rods[0]).position(1.0)[0].tolist(),
    }


def _gaits():
    def speed(wavelength):
        return {"speed": peer_models.speed(peer_models.snake(8, 4, lam=wavelength), 2.0, 8)[1]}

    rf.sweep(speed, {"wavelength": [1.0, 1.0001]})
    before = time.perf_counter()
    rf.sweep(speed, {"wavelength": np.linspace(0.8, 1.2, 16)})
    return {"seconds": time.perf_counter() - before}


def job(ranks, *arguments):
    command = ["mpirun", "-n", str(ranks), sys.executable, "-m", __spec__.name, *map(str, arguments)]
    return json.loads(subprocess.check_output(command, timeout=1800))


def speed_up(*arguments):
    """Of two ranks over one, from the quickest of three jobs each, taken in turn."""
    one, two = np.min([[job(number, *arguments)["seconds"] for number in (1, 2)] for _ in range(3)], axis=0)
    return one / two


def size(_out):
    first = None
    runs = [("rod", 1_000), ("rod", 10_000), ("rod", 100_000), ("radau3", 100_000), ("planar", 100_000)]
    for kind, elements in runs:
        found = job(1, kind, elements)
        first = first or found
        print(
            f"| {elements:,} {kind} | {1e6 * found['seconds'] / elements:.0f} µs | "
            f"{found['kilobytes'] / elements:.0f} kB "
            f"| {found['iterations']:.1f} | "
            f"{np.abs(np.subtract(found['start'], first['start'])).max():.0e} m |",
            flush=True,
        )


def sweep(_out):
    print(f"16 gaits: two ranks are {speed_up('gaits'):.2f} times faster")


if __name__ == "__main__":
    from mpi4py import MPI

    outcome = _gaits() if sys.argv[1] == "gaits" else _steps(sys.argv[1], int(sys.argv[2]))
    if MPI.COMM_WORLD.rank == 0:
        print(json.dumps(outcome))
