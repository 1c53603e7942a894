"""The result file, which survives being cut off at any moment.

HDF5's own structures are written once and never changed. Frames go into space reserved for them,
and count only once a record says so. A record goes into one slot and then the other, so it outlives
damage to either, and a torn one leaves the last. To reserve more space, a larger copy takes the file's place.
"""

import math
import mmap
import os
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from rodfem.errors import InputError, RodfemError
from rodfem.storage import hdf5
from rodfem.storage.checked_frames import CheckedFrames, checksum
from rodfem.storage.durable import (
    lock,
    refuse_busy,
    refuse_existing,
    remove_leftovers,
    replacing,
    write_at,
    writing,
)
from rodfem.storage.sealed import Arrays, seal, unseal

RESULT_FORMAT = 2
MAX_FILE_BYTES = 5e11
_BUFFER_BYTES = 1 << 20
_GROWTH = 8
_SPARE_RECORD_BYTES = 2048
_CHECKSUMS = "checksums"


@dataclass(frozen=True)
class Contents:
    """`frames` are mapped into memory, and end with the last that `record` vouches for."""

    description: dict[str, Any]
    record: dict[str, Any]
    snapshot: Arrays
    frames: Mapping[str, np.ndarray]
    slot: int


def _dataset(name: str) -> str:
    return f"frames/{hdf5.link_name(name)}"


def read_contents(path: Path) -> Contents:
    with hdf5.reading(path, "result", RESULT_FORMAT) as (file, raw):
        description, checked = hdf5.read_tree(file, "description"), file.attrs["rodfem_format"] > 1
        slots = (unseal(slot.tobytes()) for slot in hdf5.own_dataset(file, "records"))
        if not (whole := [(*found, slot) for slot, found in enumerate(slots) if found]):
            raise ValueError("no record has a right checksum")
        record, snapshot, slot = max(whole, key=lambda found: found[0]["number"])
        mapped, count = mmap.mmap(raw.fileno(), 0, access=mmap.ACCESS_READ), record["frames"]

        def rows(name: str) -> np.ndarray:
            dataset = hdf5.own_dataset(file, name)
            if not 0 <= count <= len(dataset) or dataset.dtype.kind not in "biufc":
                raise ValueError(f"{name} does not hold {count} frames of numbers")
            if not dataset.size or dataset.chunks:  # chunks mean that another program has repacked it
                return dataset[:count]
            return np.ndarray((count, *dataset.shape[1:]), dataset.dtype, mapped, dataset.id.get_offset())

        arrays = {name: rows(_dataset(name)) for name in description["frame_arrays"]}
        frames = CheckedFrames(arrays, rows(_CHECKSUMS), path) if checked else arrays
    # Format 1 wrote each record once.
    if not checked and len(whole) < 2 and (not count or record["facts"].get("status") != "finished"):
        warnings.warn(
            f"{path} has a record that is damaged or was cut short; the other has {count} frames, and "
            "later ones may be lost. Copy the file again, or resume it",
            stacklevel=3,
        )
    return Contents(description, record, snapshot, frames, slot)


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
        #: A row of each dataset that grows.
        self._rows = {_dataset(name): row for name, row in self._template.items()}
        self._rows[_CHECKSUMS] = np.zeros(len(template), "<u4")
        self._batch = max(1, min(256, _BUFFER_BYTES // self._frame_bytes))
        self._pending: list[Mapping[str, Any]] = []
        self._descriptor, self._offsets = -1, dict.fromkeys(self._rows, 0)
        self._written = self._capacity = self._slots = self._slot_bytes = self._number = self._valid = 0
        self._sealed, self._format = b"", RESULT_FORMAT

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
            if not (sole := lock(descriptor)):
                refuse_busy(descriptor, path)
            contents = read_contents(path)
            with hdf5.reading(path, "result", RESULT_FORMAT) as (file, _):
                stored = {name: file[_dataset(name)] for name in contents.frames}
                template = {name: np.zeros(d.shape[1:], d.dtype) for name, d in stored.items()}
                self = cls(
                    path, contents.description, template, contents.description["run"]["expected_frames"]
                )
                self._format = int(file.attrs["rodfem_format"])
                if self._format == 1:  # it keeps its format, since nothing vouches for its frames
                    del self._rows[_CHECKSUMS]
                if any(file[name].chunks for name in ("records", *self._rows)):
                    raise InputError(f"{path} was repacked by another program; resume the original")
                self._offsets = {name: file[name].id.get_offset() or 0 for name in self._rows}
                self._slots, self._slot_bytes = file["records"].id.get_offset(), file["records"].shape[1]
                self._capacity = len(stored["time"])
            remove_leftovers(path)
            self._descriptor, self._number, self._valid = descriptor, contents.record["number"], contents.slot
            self._written, self._sealed = contents.record["frames"], seal(contents.record, contents.snapshot)
            if not sole:  # those who read it keep the file that they opened
                self._rebuild(self._capacity, self._slot_bytes)
        except BaseException:
            os.close(descriptor)
            raise
        self._written = contents.record["resume_from"]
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
            blocks = [np.array([f[name] for f in frames], row.dtype) for name, row in self._template.items()]
            sums = [[checksum(b[i : i + 1], self._written + i) for b in blocks] for i in range(len(frames))]
            with writing(self.path):
                for (name, row), block in zip(self._rows.items(), [*blocks, np.array(sums, "<u4")]):
                    at = self._offsets[name] + self._written * row.nbytes
                    write_at(self._descriptor, block.tobytes(), at)
            self._written += len(frames)
            del self._pending[: len(frames)]

    def commit(self, record: Mapping[str, Any], snapshot: Arrays) -> None:
        """Makes the frames flushed so far, and this record, last."""
        sealed = seal({**record, "number": self._number + 1, "frames": self._written}, snapshot)
        if len(sealed) > self._slot_bytes:
            self._rebuild(self._capacity, 4 * len(sealed))
        with writing(self.path):
            for _ in range(2):
                os.fsync(self._descriptor)
                write_at(self._descriptor, sealed, self._slots + (1 - self._valid) * self._slot_bytes)
                self._valid = 1 - self._valid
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
        with hdf5.creating(image, "result", self._format) as file:
            hdf5.write_tree(file, "description", self._description)
            slots = hdf5.reserve(file, "records", (2, slot_bytes), np.uint8)
            offsets = {
                name: hdf5.reserve(file, name, (capacity, *row.shape), row.dtype)
                for name, row in self._rows.items()
            }
        descriptor = -1
        try:
            with replacing(self.path, overwrite) as scratch:
                descriptor = os.open(scratch, os.O_RDWR | os.O_CREAT | os.O_TRUNC, 0o666)
                lock(descriptor)
                image.save(descriptor)
                # Both slots are filled, so that a full disk still has room for a record.
                write_at(descriptor, 2 * self._sealed.ljust(slot_bytes, b"\0"), slots)
                for name, row in self._rows.items():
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
