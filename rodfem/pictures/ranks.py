"""Which process draws and prints, found without starting MPI."""

import os
import sys


def launched_by_mpi() -> bool:
    return any(os.getenv(name, "1") != "1" for name in ("OMPI_COMM_WORLD_SIZE", "PMI_SIZE"))


def is_first_rank() -> bool:
    mpi = sys.modules.get("mpi4py.MPI")
    if mpi is not None and mpi.Is_initialized() and not mpi.Is_finalized():
        return bool(mpi.COMM_WORLD.rank == 0)
    return os.getenv("OMPI_COMM_WORLD_RANK", os.getenv("PMI_RANK", "0")) == "0"
