"""Run a function of a test module under mpirun."""

import json
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]


def launch(ranks, code, **variables):
    # A child must not take this process's MPI job for its own.
    inherited = ("PMIX_", "OMPI_COMM", "OMPI_MCA_ess", "OMPI_MCA_orte", "OMPI_APP", "PRTE_LAUNCHED")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(inherited)}
    environment |= {
        "PYTHONPATH": os.pathsep.join(str(ROOT / part) for part in ("", "tests")),
        # Other tests share the cores, so a rank that waits must give way.
        "OMPI_MCA_mpi_yield_when_idle": "1",
        "PRTE_MCA_hwloc_default_binding_policy": "none",
        **variables,
    }
    command = ["mpirun", "-n", str(ranks), sys.executable, "-c", code]
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300, check=False)


def on_ranks(ranks, function, *arguments):
    """What the function returns on the last rank, which must be JSON."""
    done = launch(
        ranks,
        "import json, runpy; from mpi4py import MPI; "
        f"found = runpy.run_path({function.__code__.co_filename!r})[{function.__name__!r}](*{arguments!r}); "
        f"MPI.COMM_WORLD.rank == {ranks - 1} and print(json.dumps(found))",
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)
