"""Check MPI, PETSc, the compiler and rendering."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from math import cos, dist, sin
from pathlib import Path

from rodfem import __version__
from rodfem.cli import console
from rodfem.errors import RodfemError
from rodfem.parallel import MISSING_STACK, several_ranks

_PATIENCE = 180  # seconds for each check


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It takes none."""


def _mpi() -> str:
    from mpi4py import MPI

    if MPI.COMM_WORLD.allreduce(1) != 2:
        raise RodfemError("mpirun started two separate programs, so it belongs to another MPI")
    name, version = MPI.get_vendor()
    return f"{name} {'.'.join(map(str, version))}, two ranks talk"


def _petsc() -> str:
    import dolfinx
    import numpy as np
    import slepc4py
    from petsc4py import PETSc

    if PETSc.ScalarType is not np.float64:  # type: ignore[attr-defined]
        raise RodfemError("PETSc is not built for real numbers in double precision")
    version = ".".join(map(str, PETSc.Sys.getVersion()))
    return f"PETSc {version} (real), slepc4py {slepc4py.__version__}, DOLFINx {dolfinx.__version__}"


def _compiler() -> str:
    from rodfem.analyses.statics import solve_static
    from rodfem.kernels.compiler import cache_directory, find_compiler
    from rodfem.model.loads import PointLoad
    from rodfem.model.materials import Stiffness
    from rodfem.model.model import Model
    from rodfem.model.rod import Rod
    from rodfem.model.supports import Clamp

    with tempfile.TemporaryDirectory() as directory:  # a warm cache would hide a broken compiler
        Path(directory, "check.c").write_text("#include <math.h>\ndouble f(double x) { return sin(x); }\n")
        command = [*find_compiler(), "-shared", "-fPIC", "check.c", "-o", "check.so", "-lm"]
        subprocess.run(command, cwd=directory, check=True)
    rod = Rod.straight(1.0, stiffness=Stiffness(1e4, 1e4, 1e4, 1, 1, 1), elements=4)
    load = PointLoad(rod.end, moment=(0, 0, 1))
    result = solve_static(Model(rod, loads=load, supports=Clamp(rod.start)))
    if not (miss := dist(result.position(rod.end)[0], (sin(1), 1 - cos(1), 0))) < 1e-6:
        raise RodfemError(f"a rod bent into an arc misses its tip by {miss:.2g}")
    return (
        f"{Path(command[0]).name} compiles, and a rod bends into its exact arc; cache in {cache_directory()}"
    )


def _rendering() -> str:
    import imageio_ffmpeg
    import pyvista

    from rodfem.pictures.stage import new_plotter

    plotter = new_plotter((64, 64), off_screen=True)
    plotter.add_mesh(pyvista.Sphere(), color="red")
    if (image := plotter.screenshot()) is None or image.min() > 200:
        raise RodfemError("the picture is blank")
    return f"pyvista {pyvista.__version__} draws off screen, ffmpeg {imageio_ffmpeg.get_ffmpeg_version()}"


_CHECKS = {
    "MPI": (_mpi, "Use the environment's own mpirun; as root, or on one core, use `scripts/env`"),
    "PETSc": (_petsc, MISSING_STACK),
    "compiler": (_compiler, "Activate the environment, or name a C compiler in CC"),
    "rendering": (_rendering, "Install pyvista, mesalib and imageio-ffmpeg as environment.yml lists them"),
}


def _check(name: str) -> tuple[bool, str]:
    """In a process of its own, since a broken library may crash or hang."""
    check, remedy = _CHECKS[name]
    command = [sys.executable, "-c", f"from {__name__} import {check.__name__} as check; print(check())"]
    if check is _mpi:
        beside = os.pathsep.join([str(Path(sys.executable).parent), os.getenv("PATH", "")])
        command = [shutil.which("mpirun", path=beside) or "mpirun", "-n", "2", *command]
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=_PATIENCE, input="")
    except (OSError, subprocess.TimeoutExpired) as error:
        return False, f"{error.strerror if isinstance(error, OSError) else 'no answer'}. {remedy}"
    if done.returncode == 0 and done.stdout.strip():
        return True, done.stdout.strip().splitlines()[-1]
    lines = [line for line in done.stderr.splitlines() if line.strip("- ")] or [f"status {done.returncode}"]
    return False, f"{next((line for line in reversed(lines) if 'Error' in line), lines[0])}. {remedy}"


def execute(options: argparse.Namespace) -> int:
    if several_ranks():
        raise RodfemError("doctor starts its own ranks; run it without mpirun")
    console.say(f"rodfem {__version__} on Python {sys.version.split()[0]}")
    failed = False
    for name in _CHECKS:
        passed, detail = _check(name)
        failed |= not passed
        console.say(f"{'ok' if passed else 'FAILED':6} {name:9}  {detail}")
    return int(failed)
