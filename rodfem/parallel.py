"""Errors under MPI: shared when they are expected, and fatal to the whole job when they are not."""

import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import TracebackType
from typing import Any

from rodfem.errors import RodfemError

Comm = Any  # an mpi4py communicator
_alone = ContextVar("alone", default=False)


def communicator(comm: Comm = None) -> Comm:
    """`comm`, or else all ranks."""
    try:
        from mpi4py import MPI
    except ImportError:
        raise RodfemError(MISSING_STACK) from None
    if MPI.COMM_WORLD.size > 1 and not isinstance(sys.excepthook, _Abort):
        sys.excepthook = _Abort(sys.excepthook, MPI.COMM_WORLD)
    return comm if comm is not None else MPI.COMM_SELF if _alone.get() else MPI.COMM_WORLD


@contextmanager
def alone() -> Iterator[None]:
    """Within the block, an analysis that is given no communicator runs on this rank alone."""
    token = _alone.set(True)
    try:
        yield
    finally:
        _alone.reset(token)


#: The modules whose absence `MISSING_STACK` explains.
STACK = ("ufl", "basix", "dolfinx", "petsc4py", "slepc4py", "mpi4py", "h5py")
MISSING_STACK = (
    "rodfem needs DOLFINx 0.11, PETSc and MPI, which pip cannot supply. From a checkout, run your "
    "command through `scripts/env`, or create a conda environment from environment.yml"
)


class _Abort:
    """Without this, the ranks that did not raise would wait for ever."""

    def __init__(self, report: Any, world: Comm) -> None:
        self.report, self.world = report, world

    def __call__(self, kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        self.report(kind, error, trace)
        sys.stdout.flush()
        sys.stderr.flush()
        self.world.Abort(1)


def raise_together(comm: Comm, error: Exception | None) -> None:
    """Collective: if any rank has an error, every rank raises."""
    if comm.size > 1:
        kind = type(error) if isinstance(error, RodfemError) and len(error.args) == 1 else RodfemError
        text = str(error) if isinstance(error, RodfemError) else f"{type(error).__name__}: {error}"
        reports = [report for report in comm.allgather(error and (kind, text)) if report]
        if reports and error is None:
            raise reports[0][0](reports[0][1])
    if error is not None:
        raise error


@contextmanager
def together(comm: Comm) -> Iterator[None]:
    """Collective: an error in the block, which must not communicate, is raised on every rank."""
    try:
        yield
    except Exception as error:
        raise_together(comm, error)
    raise_together(comm, None)


def summed(comm: Comm, array: Any) -> Any:
    """Collective: the array, summed over the ranks in place."""
    if comm.size > 1:
        comm.Allreduce(sys.modules["mpi4py.MPI"].IN_PLACE, array)
    return array


def largest(comm: Comm, array: Any) -> Any:
    """Collective: the array, maximised over the ranks in place."""
    if comm.size > 1:
        mpi = sys.modules["mpi4py.MPI"]
        comm.Allreduce(mpi.IN_PLACE, array, mpi.MAX)
    return array


def launched_by_mpi() -> bool:
    return any(os.getenv(name, "1") != "1" for name in ("OMPI_COMM_WORLD_SIZE", "PMI_SIZE"))


def is_first_rank() -> bool:
    mpi = sys.modules.get("mpi4py.MPI")
    if mpi is not None and mpi.Is_initialized() and not mpi.Is_finalized():
        return bool(mpi.COMM_WORLD.rank == 0)
    return os.getenv("OMPI_COMM_WORLD_RANK", os.getenv("PMI_RANK", "0")) == "0"


def by_one_rank(action: Callable[[], object], comm: Comm = None) -> None:
    """Collective: the first rank acts, and the others wait for it and share its error."""
    if comm is None and not launched_by_mpi():
        action()
        return
    comm = communicator(comm)
    with together(comm):
        if comm.rank == 0:
            action()


PETSC_PREFIX = "rodfem_"


def petsc_options(arguments: list[str]) -> tuple[dict[str, str | None], list[str]]:
    """The options such as `-rodfem_ksp_type gmres` on a command line, with no prefix; and the rest of it."""
    options: dict[str, str | None] = {}
    rest, name = [], None
    for word in arguments:
        if word.startswith(f"-{PETSC_PREFIX}"):
            options[name := word.removeprefix(f"-{PETSC_PREFIX}")] = None
        elif name is not None and not re.match(r"--?[A-Za-z]", word):
            options[name], name = word, None
        else:
            rest, name = [*rest, word], None
    return options, rest
