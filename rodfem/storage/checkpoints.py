"""A simulation's snapshot in a file of its own."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from rodfem.errors import InputError
from rodfem.parallel import Comm, by_one_rank
from rodfem.storage import hdf5
from rodfem.storage.durable import FilePath, as_path, replacing
from rodfem.storage.sealed import Arrays, seal, unseal

CHECKPOINT_FORMAT = 1


def save_checkpoint(snapshot: Mapping[str, Any], path: FilePath, *, comm: Comm | None = None) -> None:
    """Collective. Replaces an earlier checkpoint, in one move, but no other kind of file."""
    if not isinstance(snapshot, Mapping):
        raise InputError(f"a snapshot is a dict of arrays by name, not a {type(snapshot).__name__}")
    target = as_path(path)

    def save() -> None:
        if target.exists():
            try:
                with hdf5.reading(target, "checkpoint", CHECKPOINT_FORMAT):
                    pass
            except InputError:
                raise InputError(f"{target} exists and is not a checkpoint; choose another name") from None
        image = hdf5.Image()
        with hdf5.creating(image, "checkpoint", CHECKPOINT_FORMAT) as file:
            file["record"] = np.frombuffer(seal({}, snapshot), np.uint8)
        with replacing(target, overwrite=True) as scratch, scratch.open("wb") as raw:
            image.save(raw.fileno())

    by_one_rank(save, comm)


def load_checkpoint(path: FilePath) -> Arrays:
    """The snapshot that `save_checkpoint` was given."""
    with hdf5.reading(as_path(path), "checkpoint", CHECKPOINT_FORMAT) as (file, _):
        if (record := unseal(hdf5.own_dataset(file, "record")[...].tobytes())) is None:
            raise ValueError("its checksum is wrong")
        return record[1]
