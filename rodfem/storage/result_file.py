"""The result file, which survives being cut off at any moment.

HDF5's own structures are written once and never changed. Frames go into space reserved for them,
and count only once a record says so. A record, with its checkpoint behind it, goes into one slot and then
the other, so it outlives damage to either, and a torn one leaves the last.
"""

import mmap
import warnings
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np

from rodfem.errors import InputError
from rodfem.results.lazy import lazy
from rodfem.storage import hdf5
from rodfem.storage.checked_frames import CheckedFrames
from rodfem.storage.sealed import Arrays, unseal

RESULT_FORMAT = 2


class _Parts(Sequence[Arrays]):
    """Each rank's part of a checkpoint, read when it is asked for."""

    def __init__(self, parts: Sequence[memoryview]) -> None:
        self._parts = parts

    def __len__(self) -> int:
        return len(self._parts)

    def __getitem__(self, number: Any) -> Any:
        return (unseal(self._parts[number]) or ((), {}))[1]


@dataclass(frozen=True)
class Contents:
    """`frames` and the record's `slots` are mapped into memory. The frames end with the last that `record`
    vouches for.
    """

    path: Path
    version: int
    description: dict[str, Any]
    record: dict[str, Any]
    frames: Mapping[str, np.ndarray]
    slots: np.ndarray
    slot: int

    def template(self) -> Arrays:
        """A frame of zeros that takes no memory."""
        none = (lazy(self.frames).frames_of(name, np.zeros(0, int)) for name in self.frames)
        return {name: np.broadcast_to(x.dtype.type(), x.shape[1:]) for name, x in zip(self.frames, none)}

    def checkpoint(self) -> tuple[Sequence[Arrays], int]:
        """Its parts, and a slot in which they are whole."""
        if self.version == 1:
            return _Parts([self.slots[self.slot].data]), self.slot
        sizes, sums = zip(*self.record["parts"])
        for slot in (self.slot, 1 - self.slot):
            firsts = accumulate(sizes, initial=self.record["parts_at"])
            parts = [self.slots[slot, first:][:size].data for first, size in zip(firsts, sizes)]
            if tuple(map(zlib.crc32, parts)) == sums:
                return _Parts(parts), slot
        raise InputError(
            f"{self.path} is damaged (the checksum of its checkpoint is wrong); copy it again from where it "
            "was written"
        )


def dataset_of(name: str, group: str = "frames") -> str:
    return f"{group}/{hdf5.link_name(name)}"


def read_contents(path: Path) -> Contents:
    with hdf5.reading(path, "result", RESULT_FORMAT) as (file, raw):
        description, version = hdf5.read_tree(file, "description"), int(file.attrs["rodfem_format"])
        mapped = mmap.mmap(raw.fileno(), 0, access=mmap.ACCESS_READ)

        def rows(name: str, count: int) -> np.ndarray:
            dataset = hdf5.own_dataset(file, name)
            if not 0 <= count <= len(dataset) or dataset.dtype.kind not in "biufc":
                raise ValueError(f"{name} does not hold {count} rows of numbers")
            if not dataset.size or dataset.chunks:  # chunks mean that another program has repacked it
                return dataset[:count]
            return np.ndarray((count, *dataset.shape[1:]), dataset.dtype, mapped, dataset.id.get_offset())

        slots = rows("records", 2)
        if not (whole := [(found[0], i) for i, slot in enumerate(slots) if (found := unseal(slot.data))]):
            raise ValueError("no record has a right checksum")
        record, slot = max(whole, key=lambda found: found[0]["number"])
        count, names = record["frames"], description["frame_arrays"]
        frames: Any = {name: rows(dataset_of(name), count) for name in names}
        if version > 1:
            frames = CheckedFrames(frames, {x: rows(dataset_of(x, "checksums"), count) for x in names}, path)
    # Format 1 wrote each record once.
    if version == 1 and len(whole) < 2 and (not count or record["facts"].get("status") != "finished"):
        warnings.warn(
            f"{path} has a record that is damaged or was cut short; the other has {count} frames, and "
            "later ones may be lost. Copy the file again, or resume it",
            stacklevel=3,
        )
    return Contents(path, version, description, record, frames, slots, slot)
