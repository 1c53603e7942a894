"""One rank writes for all. A process that is on its own never starts MPI for that."""

from collections.abc import Callable

from rodfem.parallel import Comm, communicator, together
from rodfem.pictures.ranks import launched_by_mpi


def by_one_rank(action: Callable[[], object], comm: Comm = None) -> None:
    """Collective: the first rank acts, and the others wait for it and share its error."""
    if comm is None and not launched_by_mpi():
        action()
        return
    comm = communicator(comm)
    with together(comm):
        if comm.rank == 0:
            action()
