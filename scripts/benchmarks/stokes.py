"""What non-local Stokes flow costs: a flagellum against local drag, and the cilia demo on one rank and two.

python -m scripts.benchmarks.stokes
"""

import os
import subprocess
import sys
import time
from pathlib import Path

import rodfem as rf
from scripts.validation.stokes import flagellum

CILIA = Path(rf.__file__).parent / "demos" / "cilia.toml"
#: Before MPI starts here and adds its own variables.
LAUNCHED_WITH = dict(os.environ)


def timed(model, duration):
    before = time.perf_counter()
    run = rf.simulate(model, duration)
    return time.perf_counter() - before, run.facts["steps"]


def swimmers():
    for elements in (8, 16, 32):
        models = [flagellum(load, elements) for load in (rf.Fluid(viscosity=1.0), rf.Stokes(1.0))]
        (local, few), (whole, many) = (min(timed(model, 2.0) for _ in range(7)) for model in models)
        print(
            f"flagellum of {elements} elements: {whole:.3f} s in {many} steps, against {local:.3f} s in "
            f"{few} with local drag: {whole / local:.1f} times",
            flush=True,
        )


def carpet():
    """With its set-up, but not the compiler's."""
    from mpi4py import MPI

    scenario = rf.load_scenario(CILIA)
    rf.Simulation(scenario.model)
    MPI.COMM_WORLD.barrier()
    before = time.perf_counter()
    scenario.run()
    if MPI.COMM_WORLD.rank == 0:
        print(time.perf_counter() - before)


def main():
    swimmers()
    command = [sys.executable, "-m", __spec__.name, "--carpet"]
    one, two = (
        float(subprocess.check_output(["mpirun", "-n", n, *command], env=LAUNCHED_WITH)) for n in "12"
    )
    print(f"the cilia demo: {one:.2f} s on one rank and {two:.2f} s on two: {one / two:.2f} times")


if __name__ == "__main__":
    carpet() if sys.argv[1:] == ["--carpet"] else main()
