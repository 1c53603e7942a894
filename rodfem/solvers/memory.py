"""Refusing a model that the machine cannot hold, before anything is allocated."""

import os
import resource
from contextlib import suppress
from pathlib import Path

from rodfem.errors import InputError
from rodfem.model.model import Model
from rodfem.parallel import Comm, together


def _machine_bytes() -> float:
    size = float(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
    with suppress(OSError, ValueError):  # no container, or one with no limit
        size = min(size, float(Path("/sys/fs/cgroup/memory.max").read_text()))
    return size


def check_memory(model: Model, comm: Comm, stages: int) -> None:
    """Collective. The matrix's blocks take about half of a run's memory."""
    block = stages * ((3 if model.in_plane else 6) + model.field_count)
    each = (
        16.0 * block**2 * sum(rod.elements * rod.degree * (rod.degree + 2) for rod in model.rods) / comm.size
    )
    if each < 1e8:
        return
    neighbours = comm.allgather(os.uname().nodename).count(os.uname().nodename)
    limit = resource.getrlimit(resource.RLIMIT_AS)[0]
    room = min(_machine_bytes() / neighbours, limit if limit > 0 else float("inf"))
    with together(comm):
        if each > room:
            raise InputError(
                f"this model needs about {each / 1e9:.3g} GB on each rank, which has {room / 1e9:.3g} GB; "
                "use fewer elements, a lower degree, scheme='radau3', or more machines"
            )
