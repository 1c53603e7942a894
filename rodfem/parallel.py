"""Errors under MPI: shared when they are expected, and fatal to the whole job when they are not."""

import os
import re
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from importlib import import_module
from types import TracebackType
from typing import TYPE_CHECKING, Any, TypeAlias

from rodfem.errors import RodfemError

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm

    Comm: TypeAlias = Intracomm
else:  # importing it would start MPI
    Comm = object

_alone = ContextVar("alone", default=False)
_LAUNCHERS = ("PMI_", "PMIX_RANK", "OMPI_COMM_WORLD_")


def _default(mpi: Any) -> Comm:
    if mpi.COMM_WORLD.size > 1 and not isinstance(sys.excepthook, _Abort):
        sys.excepthook = _Abort(sys.excepthook, mpi.COMM_WORLD)
    return mpi.COMM_SELF if _alone.get() else mpi.COMM_WORLD


def communicator(comm: Comm | None = None) -> Comm:
    """`comm`, or else all ranks. Starts MPI and PETSc."""
    try:
        default = _default(import_module("mpi4py.MPI"))
        import_module("petsc4py.PETSc")
    except ImportError:
        raise RodfemError(MISSING_STACK) from None
    if threading.current_thread() is threading.main_thread():
        # PETSc takes these over as it starts, and aborts on them. Python remembers what they did before.
        for number in (signal.SIGPIPE, signal.SIGHUP, signal.SIGQUIT, signal.SIGTERM, signal.SIGURG):
            if (handler := signal.getsignal(number)) is not None:
                signal.signal(number, handler)
    return default if comm is None else comm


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


def raise_together(comm: Comm | None, error: Exception | None) -> None:
    """Collective: if any rank has an error, every rank raises."""
    if comm and comm.size > 1:
        kind = type(error) if isinstance(error, RodfemError) and len(error.args) == 1 else RodfemError
        text = str(error) if isinstance(error, RodfemError) else f"{type(error).__name__}: {error}"
        reports = [report for report in comm.allgather(error and (kind, text)) if report]
        if reports and error is None:
            raise reports[0][0](reports[0][1])
    if error is not None:
        raise error


@contextmanager
def together(comm: Comm | None) -> Iterator[None]:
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


def several_ranks(comm: Comm | None = None) -> Comm | None:
    """`comm`, or else all ranks; None if that is one process. Only MPI can tell.

    A launcher reaches MPI through variables, so a process with none of them need not start it.
    """
    if not comm:  # or freed
        if "mpi4py.MPI" not in sys.modules and not any(name.startswith(_LAUNCHERS) for name in os.environ):
            return None
        if (mpi := import_module("mpi4py.MPI")).Is_finalized() or not mpi.Is_initialized():
            return None
        comm = _default(mpi)
    return comm if comm.size > 1 else None


def is_first_rank(comm: Comm | None = None) -> bool:
    return (ranks := several_ranks(comm)) is None or ranks.rank == 0


def by_one_rank(action: Callable[[], object], comm: Comm | None = None) -> None:
    """Collective: the first rank acts, and the others wait for it and share its error."""
    if (comm := several_ranks(comm)) is None:
        action()
        return
    with together(comm):
        if comm.rank == 0:
            action()


PETSC_PREFIX = "rodfem_"


def petsc_options(arguments: list[str]) -> tuple[dict[str, str | None], list[str]]:
    """The options such as `-rodfem_ksp_type gmres` on a command line, with no prefix; and the rest of it."""
    options: dict[str, str | None] = {}
    rest, name = list[str](), None
    for word in arguments:
        if word.startswith(f"-{PETSC_PREFIX}"):
            options[name := word.removeprefix(f"-{PETSC_PREFIX}")] = None
        elif name is not None and not re.match(r"--?[A-Za-z]", word):
            options[name], name = word, None
        else:
            rest, name = [*rest, word], None
    return options, rest
