"""The result file, which survives being cut off at any moment.

HDF5's own structures are written once and never changed. Frames go into space reserved for them,
and count only once a record says so. Records take turns in two slots, so the last whole one
outlives a torn one. To reserve more space, a larger copy takes the file's place.
"""

import math
import mmap
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from rodfem.errors import InputError, RodfemError
from rodfem.storage import hdf5
from rodfem.storage.durable import lock, refuse_existing, remove_leftovers, replacing, write_at, writing
from rodfem.storage.sealed import Arrays, seal, unseal

RESULT_FORMAT = 1
MAX_FILE_BYTES = 5e11
_BUFFER_BYTES = 1 << 20
_GROWTH = 8
_SPARE_RECORD_BYTES = 2048


@dataclass(frozen=True)
class Contents:
    """`frames` are mapped into memory, and end with the last that `record` vouches for."""

    description: dict[str, Any]
    record: dict[str, Any]
    snapshot: Arrays
    frames: Arrays


def read_contents(path: Path) -> Contents:
    with hdf5.reading(path, "result", RESULT_FORMAT) as (file, raw):
        description = hdf5.read_tree(file, "description")
        slots = (unseal(slot.tobytes()) for slot in hdf5.own_dataset(file, "records"))
        if not (whole := [found for found in slots if found]):
            raise ValueError("no record has a right checksum")
        record, snapshot = max(whole, key=lambda found: found[0]["number"])
        mapped, count, frames = mmap.mmap(raw.fileno(), 0, access=mmap.ACCESS_READ), record["frames"], {}
        for name in description["frame_arrays"]:
            dataset = hdf5.own_dataset(file, f"frames/{hdf5.link_name(name)}")
            if not 0 <= count <= len(dataset) or dataset.dtype.kind not in "biufc":
                raise ValueError(f"{name} does not hold {count} frames of numbers")
            if not dataset.size or dataset.chunks:  # chunks mean that another program has repacked it
                frames[name] = dataset[:count]
            else:
                shape = (count, *dataset.shape[1:])
                frames[name] = np.ndarray(shape, dataset.dtype, mapped, dataset.id.get_offset())
        return Contents(description, record, snapshot, frames)


class ResultWriter:
    """`template` is any frame. `expected` is the number of frames that there will probably be."""

    def __init__(
        self, path: Path, description: Mapping[str, Any], template: Mapping[str, Any], expected: int
    ) -> None:
        self.path, self._expected = path, expected
        self._template = {name: np.asarray(value) for name, value in template.items()}
        for name, array in self._template.items():
            if array.dtype.kind not in "biufc":
                raise InputError(f"the frames' {name!r} cannot be stored; it must hold numbers")
        self._description = {**description, "frame_arrays": list(template)}
        self._frame_bytes = sum(array.nbytes for array in self._template.values())
        if (size := expected * self._frame_bytes) > MAX_FILE_BYTES:
            raise InputError(
                f"{expected:,} frames would take {size / 1e9:,.0f} GB; the limit for a file is "
                f"{MAX_FILE_BYTES / 1e9:.0f} GB, so lower frame_rate or use fewer elements"
            )
        self._batch = max(1, min(256, _BUFFER_BYTES // self._frame_bytes))
        self._pending: list[Mapping[str, Any]] = []
        self._descriptor, self._offsets = -1, dict.fromkeys(template, 0)
        self._written = self._capacity = self._slots = self._slot_bytes = self._number = 0
        self._sealed = b""

    @property
    def count(self) -> int:
        return self._written + len(self._pending)

    def create(self, record: Mapping[str, Any], snapshot: Arrays, overwrite: bool) -> None:
        with writing(self.path):
            refuse_existing(self.path, overwrite)
        self._sealed = seal({**record, "number": 0, "frames": 0}, snapshot)
        self._rebuild(self._room_for(1), 2 * len(self._sealed), overwrite)

    @classmethod
    def reopen(cls, path: Path) -> tuple["ResultWriter", Contents]:
        """A writer that goes on from the last checkpoint."""
        with writing(path):
            descriptor = os.open(path, os.O_RDWR)
        try:
            lock(descriptor, path)
            contents = read_contents(path)
            template = {name: np.zeros(a.shape[1:], a.dtype) for name, a in contents.frames.items()}
            self = cls(path, contents.description, template, contents.description["run"]["expected_frames"])
            with hdf5.reading(path, "result", RESULT_FORMAT) as (file, _):
                datasets = {name: file["frames"][hdf5.link_name(name)] for name in template}
                if any(dataset.chunks for dataset in (file["records"], *datasets.values())):
                    raise InputError(f"{path} was repacked by another program; resume the original")
                self._offsets = {name: d.id.get_offset() if d.size else 0 for name, d in datasets.items()}
                self._slots, self._slot_bytes = file["records"].id.get_offset(), file["records"].shape[1]
                self._capacity = len(datasets["time"])
            remove_leftovers(path)
        except BaseException:
            os.close(descriptor)
            raise
        self._descriptor, self._number = descriptor, contents.record["number"]
        self._written, self._sealed = contents.record["resume_from"], seal(contents.record, contents.snapshot)
        return self, contents

    def append(self, frames: Sequence[Mapping[str, Any]]) -> None:
        self._pending += frames
        if len(self._pending) >= self._batch:
            self.flush()

    def flush(self) -> None:
        while self._pending:
            if self._written == self._capacity:
                self._rebuild(self._room_for(self.count), self._slot_bytes)
            frames = self._pending[: self._capacity - self._written]
            with writing(self.path):
                for name, row in self._template.items():
                    rows = np.array([frame[name] for frame in frames], row.dtype).tobytes()
                    write_at(self._descriptor, rows, self._offsets[name] + self._written * row.nbytes)
            self._written += len(frames)
            del self._pending[: len(frames)]

    def commit(self, record: Mapping[str, Any], snapshot: Arrays) -> None:
        """Makes the frames flushed so far, and this record, last."""
        sealed = seal({**record, "number": self._number + 1, "frames": self._written}, snapshot)
        if len(sealed) > self._slot_bytes:
            self._rebuild(self._capacity, 4 * len(sealed))
        with writing(self.path):
            os.fsync(self._descriptor)
            write_at(self._descriptor, sealed, self._slots + (self._number + 1) % 2 * self._slot_bytes)
            os.fsync(self._descriptor)
        self._number, self._sealed = self._number + 1, sealed

    def trim(self) -> None:
        """Gives back unused space, so that other programs see no blank frames. It can be done without."""
        if self._capacity > self._written:
            with suppress(RodfemError):
                self._rebuild(self._written, len(self._sealed))

    def close(self) -> None:
        if self._descriptor >= 0:
            os.close(self._descriptor)
            self._descriptor = -1

    def _room_for(self, count: int) -> int:
        """The sizes lead up to the expected one, so that the last copy is a small part of the whole."""
        if count > self._expected:
            return count + count // 2
        room = self._expected
        while room // _GROWTH >= max(count, 16):
            room //= _GROWTH
        return room

    def _rebuild(self, capacity: int, slot_bytes: int, overwrite: bool = True) -> None:
        image, slot_bytes = hdf5.Image(), max(slot_bytes, len(self._sealed) + _SPARE_RECORD_BYTES)
        with hdf5.creating(image, "result", RESULT_FORMAT) as file:
            hdf5.write_tree(file, "description", self._description)
            slots, group = (
                hdf5.reserve(file, "records", (2, slot_bytes), np.uint8),
                file.create_group("frames"),
            )
            offsets = {
                name: hdf5.reserve(group, name, (capacity, *row.shape), row.dtype)
                for name, row in self._template.items()
            }
        descriptor = -1
        try:
            with replacing(self.path, overwrite) as scratch:
                descriptor = os.open(scratch, os.O_RDWR | os.O_CREAT | os.O_TRUNC, 0o666)
                lock(descriptor, self.path)
                image.save(descriptor)
                # Both slots are filled, so that a full disk still has room for a record.
                write_at(descriptor, 2 * self._sealed.ljust(slot_bytes, b"\0"), slots)
                for name, row in self._template.items():
                    self._copy(self._offsets[name], descriptor, offsets[name], self._written * row.nbytes)
        except BaseException:
            if descriptor >= 0:
                os.close(descriptor)
            raise
        self.close()
        self._descriptor, self._offsets, self._capacity = descriptor, offsets, capacity
        self._slots, self._slot_bytes = slots, slot_bytes

    def _copy(self, source: int, descriptor: int, target: int, size: int) -> None:
        for piece in range(math.ceil(size / _BUFFER_BYTES)):
            at = piece * _BUFFER_BYTES
            data = os.pread(self._descriptor, min(_BUFFER_BYTES, size - at), source + at)
            write_at(descriptor, data, target + at)
