"""Writing a result file. The first rank makes it; each writes its own rows and its part of a checkpoint.

Parallel HDF5 would do the same by MPI-IO, but a job that is killed under it may leave no readable file.
"""

import math
import os
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from rodfem.errors import InputError, RodfemError
from rodfem.parallel import Comm, together
from rodfem.slabs import BLOCK, Slab, block_count
from rodfem.storage import hdf5
from rodfem.storage.checked_frames import checksum
from rodfem.storage.durable import (
    lock,
    refuse_busy,
    refuse_existing,
    remove_leftovers,
    replacing,
    write_at,
    writing,
)
from rodfem.storage.result_file import RESULT_FORMAT, Contents, dataset_of, read_contents
from rodfem.storage.sealed import Arrays, seal

MAX_FILE_BYTES = 5e11
_BUFFER_BYTES = 1 << 20
_GROWTH = 8
_SPARE_RECORD_BYTES = 2048


def _shape(value: Any) -> tuple[int, ...]:
    return (value.rows, *value.values.shape[1:]) if isinstance(value, Slab) else np.shape(value)


def _values(value: Any) -> Any:
    return value.values if isinstance(value, Slab) else value


class ResultWriter:
    """Collective over `comm`, if it has one. `template` is any frame, and there will probably be `expected`.

    Of an array that is no slab, the first rank's is written. Only that rank needs the `description`.
    """

    def __init__(
        self,
        path: Path,
        description: Mapping[str, Any],
        template: Mapping[str, Any],
        expected: int,
        comm: Comm | None = None,
    ) -> None:
        self.path, self._file, self._expected, self._comm = path, path, expected, comm
        self._rank = comm.rank if comm else 0
        #: The shape and the type of a row of each dataset that grows.
        self._rows: dict[str, tuple[tuple[int, ...], np.dtype]] = {}
        for name, value in template.items():
            shape, kind = _shape(value), np.asarray(_values(value)).dtype
            if kind.kind not in "biufc":
                raise InputError(f"the frames' {name!r} cannot be stored; it must hold numbers")
            self._rows[dataset_of(name)] = shape, kind
            self._rows[dataset_of(name, "checksums")] = (block_count((*shape, 1)[0]),), np.dtype("<u4")
        self._bytes = {name: math.prod(shape) * kind.itemsize for name, (shape, kind) in self._rows.items()}
        self._description, self.frame_bytes = (
            {**description, "frame_arrays": list(template)},
            sum(self._bytes.values()),
        )
        if (size := expected * self.frame_bytes) > MAX_FILE_BYTES:
            raise InputError(
                f"{expected:,} frames would take {size / 1e9:,.0f} GB; the limit for a file is "
                f"{MAX_FILE_BYTES / 1e9:.0f} GB, so lower frame_rate or use fewer elements"
            )
        self._batch = max(1, min(256, _BUFFER_BYTES // self.frame_bytes))
        self._pending: list[Mapping[str, Any]] = []
        self._descriptor, self._offsets = -1, dict.fromkeys(self._rows, 0)
        self._written = self._capacity = self._slots = self._slot_bytes = self._valid = 0
        #: The last that was committed.
        self.record: dict[str, Any] = {"number": -1, "parts": [], "parts_at": 0}

    @property
    def count(self) -> int:
        return self._written + len(self._pending)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        with together(self._comm), writing(self.path):
            yield

    def _from_first(self, value: Any) -> Any:
        return self._comm.bcast(value) if self._comm else value

    def create(
        self,
        record: Mapping[str, Any],
        part: Arrays | None,
        overwrite: bool,
        frames: Iterable[Mapping[str, Any]] = (),
    ) -> None:
        """The file takes its name once it has these frames and this record."""
        with ExitStack() as stack:
            with self._writing():
                if not self._rank:
                    refuse_existing(self.path, overwrite)
                    self._file = stack.enter_context(replacing(self.path, overwrite))
            self._file = self._from_first(self._file)
            for frame in frames:
                self.append([frame])
            self.flush()
            self.commit(record, part)
            with self._writing():
                stack.close()
        self._file = self.path

    @classmethod
    def reopen(cls, contents: Contents, comm: Comm) -> "ResultWriter":
        """A writer that goes on from the checkpoint of what was read."""
        path, description = contents.path, contents.description
        self = cls(path, description, contents.template(), description["run"]["expected_frames"], comm)
        try:
            with self._writing():
                if not self._rank:
                    self._take_over(contents)
            self._share()
        except BaseException:
            self.close()
            raise
        self._written = self.record["resume_from"]
        return self

    def _take_over(self, contents: Contents) -> None:
        path = self.path
        self._descriptor = os.open(path, os.O_RDWR)
        if not (sole := lock(self._descriptor)):
            refuse_busy(self._descriptor, path)
        with hdf5.reading(path, "result", RESULT_FORMAT) as (file, _):
            if any(file[name].chunks for name in ("records", *map(dataset_of, contents.frames))):
                raise InputError(f"{path} was repacked by another program; resume the original")
        if read_contents(path).record["number"] != contents.record["number"]:
            raise InputError(f"another run has just written to {path}; try again")
        remove_leftovers(path)
        if contents.version == 1:
            self.close()
            self._upgrade(contents)
            return self._take_over(read_contents(path))
        with hdf5.reading(path, "result", RESULT_FORMAT) as (file, _):
            self._offsets = {name: file[name].id.get_offset() or 0 for name in self._rows}
            self._slots, self._slot_bytes = file["records"].id.get_offset(), file["records"].shape[1]
            self._capacity = len(file[dataset_of("time")])
        self.record, self._written, self._valid = (
            contents.record,
            contents.record["frames"],
            contents.checkpoint()[1],
        )
        if not sole:  # those who read it keep the file that they opened
            self._copy_to_new_file(self._capacity, self._slot_bytes)

    def _upgrade(self, old: Contents) -> None:
        frames = ({name: array[i] for name, array in old.frames.items()} for i in range(old.record["frames"]))
        with closing(ResultWriter(self.path, old.description, old.template(), self._expected)) as writer:
            writer.create(old.record, old.checkpoint()[0][0], True, frames)

    def append(self, frames: Sequence[Mapping[str, Any]]) -> None:
        self._pending += frames
        if len(self._pending) >= self._batch:
            self.flush()

    def flush(self) -> None:
        while self._pending:
            if self._written == self._capacity:
                room = self._room_for(self.count) if self.record["parts"] else max(self._expected, self.count)
                self._rebuild(room, self._slot_bytes or 4 * _SPARE_RECORD_BYTES)
            frames = self._pending[: self._capacity - self._written]
            with self._writing():
                for name in self._description["frame_arrays"]:
                    if isinstance(value := frames[0][name], Slab) or not self._rank:
                        self._write(
                            name, [_values(frame[name]) for frame in frames], getattr(value, "first", 0)
                        )
            self._written += len(frames)
            del self._pending[: len(frames)]

    def _write(self, name: str, values: Sequence[Any], first: int) -> None:
        """Some frames of an array, from a row on."""
        stack = np.array(values, self._rows[dataset_of(name)][1])
        stack, block = stack if stack.ndim > 1 else stack[:, None], first // BLOCK
        sums = [
            [checksum(rows[at:][:BLOCK], frame, block + at // BLOCK) for at in range(0, len(rows), BLOCK)]
            for frame, rows in enumerate(stack, self._written)
        ]
        for group, rows, start in (("frames", stack, first), ("checksums", np.array(sums, "<u4"), block)):
            if rows.size:
                size, at = self._bytes[dataset_of(name, group)], self._offsets[dataset_of(name, group)]
                at += self._written * size + start * rows[0, 0].nbytes
                for i, piece in enumerate([rows] if rows[0].nbytes == size else rows):
                    write_at(self._descriptor, piece.ravel().view(np.uint8), at + i * size)

    def commit(self, record: Mapping[str, Any], part: Arrays | None = None) -> None:
        """Makes the frames flushed so far last, with this record and each rank's part of a checkpoint."""
        data = b"" if part is None else seal({}, part)
        own = len(data), zlib.crc32(data)
        parts = self._comm.allgather(own) if self._comm else [own]
        record = {**record, "number": self.record["number"] + 1, "frames": self._written, "parts": parts}
        record = self._from_first(record | {"parts_at": len(seal(record, {})) + _SPARE_RECORD_BYTES})
        firsts = np.cumsum([record["parts_at"], *(size for size, _ in parts)]).tolist()
        if firsts[-1] > self._slot_bytes:
            room = firsts[-1] + min(3 * firsts[-1], _BUFFER_BYTES + firsts[-1] // 8)
            self._rebuild(self._capacity or self._room_for(1), room)
        for _ in range(2):
            at = self._slots + (1 - self._valid) * self._slot_bytes
            with self._writing():
                write_at(self._descriptor, data, at + firsts[self._rank])
                os.fsync(self._descriptor)
            with self._writing():
                if not self._rank:
                    write_at(self._descriptor, seal(record, {}), at)
            self.record, self._valid = dict(record), 1 - self._valid

    def amend(self, facts: Mapping[str, Any]) -> None:
        """Not collective: adds facts and the frames flushed so far to the last record and checkpoint."""
        record = self.record | {"number": self.record["number"] + 1, "frames": self._written}
        record["facts"] = {**record["facts"], **facts}
        with writing(self.path):
            for slot in () if self._rank else (1 - self._valid, self._valid):
                os.fsync(self._descriptor)
                write_at(self._descriptor, seal(record, {}), self._slots + slot * self._slot_bytes)

    def trim(self) -> None:
        """Gives back unused space, so that other programs see no blank frames. It can be done without."""
        if self._capacity > self._written:
            with suppress(RodfemError):
                self._rebuild(self._written, self._used())

    def close(self) -> None:
        """Not collective."""
        if self._descriptor >= 0:
            os.close(self._descriptor)
            self._descriptor = -1

    def _used(self) -> int:
        """The bytes of a slot that the last record and its checkpoint take."""
        return self.record["parts_at"] + sum(size for size, _ in self.record["parts"])

    def _room_for(self, count: int) -> int:
        """The sizes lead up to the expected one, so that the last copy is a small part of the whole."""
        if count > self._expected:
            return count + count // 2
        room = self._expected
        while room // _GROWTH >= max(count, 16) and room * self.frame_bytes < 1e9:
            room //= _GROWTH
        return room

    def _rebuild(self, capacity: int, slot_bytes: int) -> None:
        with self._writing():
            if not self._rank:
                self._copy_to_new_file(capacity, slot_bytes)
        self._share()

    def _share(self) -> None:
        """The other ranks take up the file that the first has."""
        names = ("record", "_offsets", "_written", "_capacity", "_slots", "_slot_bytes", "_valid")
        vars(self).update(self._from_first({name: vars(self)[name] for name in names}))
        with self._writing():
            if self._rank:
                self.close()
                self._descriptor = os.open(self._file, os.O_RDWR)

    def _copy_to_new_file(self, capacity: int, slot_bytes: int) -> None:
        image = hdf5.Image()
        with hdf5.creating(image, "result", RESULT_FORMAT) as file:
            hdf5.write_tree(file, "description", self._description)
            slots = hdf5.reserve(file, "records", (2, slot_bytes), np.uint8)
            offsets = {
                name: hdf5.reserve(file, name, (capacity, *shape), kind)
                for name, (shape, kind) in self._rows.items()
            }
        descriptor = -1
        try:
            with replacing(self._file, True) as scratch:
                descriptor = os.open(scratch, os.O_RDWR | os.O_CREAT | os.O_TRUNC, 0o666)
                lock(descriptor)
                image.save(descriptor)
                for at in (slots, slots + slot_bytes):
                    # It is filled, so that a full disk still has room for a record.
                    write_at(descriptor, bytes(min(slot_bytes, _BUFFER_BYTES)), at)
                    self._copy(self._slots + self._valid * self._slot_bytes, descriptor, at, self._used())
                for name, size in self._bytes.items():
                    self._copy(self._offsets[name], descriptor, offsets[name], self._written * size)
        except BaseException:
            if descriptor >= 0:
                os.close(descriptor)
            raise
        self.close()
        self._descriptor, self._offsets, self._capacity = descriptor, offsets, capacity
        self._slots, self._slot_bytes = slots, slot_bytes

    def _copy(self, source: int, descriptor: int, target: int, size: int) -> None:
        for at in range(0, size, _BUFFER_BYTES):
            write_at(
                descriptor,
                os.pread(self._descriptor, min(_BUFFER_BYTES, size - at), source + at),
                target + at,
            )
