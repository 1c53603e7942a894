"""rodfem's HDF5 files: made in memory so that the library never meets a full disk, and opened with care."""

import io
import itertools
import json
import math
import os
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any
from urllib.parse import quote

import h5py
import numpy as np
from numpy.typing import DTypeLike

from rodfem.errors import InputError, RodfemError
from rodfem.storage.durable import write_at

_SIGNATURE = b"\x89HDF\r\n\x1a\n"
_DATASET, _PACKED = "$dataset", "$packed"
_MOST_DATASETS = 256  # each takes half a millisecond to write or to read


class Image(io.RawIOBase):
    """A file in memory in which reserved space costs nothing."""

    def __init__(self) -> None:
        self.pieces: list[tuple[int, bytes]] = []
        self.size = self.at = 0

    def seek(self, offset: int, whence: int = 0) -> int:
        self.at = offset + (0, self.at, self.size)[whence]
        return self.at

    def write(self, data: Any) -> int:
        self.pieces.append((self.at, piece := bytes(data)))
        self.at += len(piece)
        self.size = max(self.size, self.at)
        return len(piece)

    def readinto(self, buffer: Any) -> int:
        found = bytearray(len(buffer))
        for start, piece in self.pieces:
            low, high = max(start, self.at), min(start + len(piece), self.at + len(found))
            if low < high:
                found[low - self.at : high - self.at] = piece[low - start : high - start]
        memoryview(buffer).cast("B")[:] = found
        self.at += len(found)
        return len(found)

    def truncate(self, size: int | None = None) -> int:
        self.size = self.at if size is None else size
        return self.size

    def save(self, descriptor: int) -> None:
        for start, piece in self.pieces:
            write_at(descriptor, piece, start)
        os.ftruncate(descriptor, self.size)


@contextmanager
def creating(image: Image, content: str, version: int) -> Iterator[h5py.File]:
    # From this version on, HDF5 puts checksums on its own structures.
    with h5py.File(image, "w", libver=("v110", "v110"), alignment_threshold=1, alignment_interval=16) as file:
        file.attrs["rodfem_content"], file.attrs["rodfem_format"] = np.bytes_(content), version
        yield file


@lru_cache(64)
def link_name(name: str) -> str:
    return quote(name, safe=" ") if name.strip(".") else "%" + name


def reserve(file: h5py.File, name: str, shape: tuple[int, ...], dtype: DTypeLike) -> int:
    """Makes a dataset in one piece without writing to it. Returns its offset in the file."""
    plan = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    plan.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
    dataset = file.create_dataset(name, shape, dtype, dcpl=plan, fill_time="never")
    return dataset.id.get_offset() if dataset.size else 0


def write_tree(file: h5py.File, name: str, tree: Mapping[str, Any]) -> None:
    """Nested plain data as JSON. Each array in it becomes a dataset, at the path of its keys.

    If there are very many, the later ones lie end to end in one.
    """
    packed, places, count = bytearray(), dict[bytes, int](), itertools.count()

    def plain(value: object, where: str) -> object:
        if type(value) in (str, int, float):
            return value
        if isinstance(value, Mapping) and all(isinstance(key, str) for key in value):
            return {key: plain(entry, f"{where}/{link_name(key)}") for key, entry in value.items()}
        if isinstance(value, list | tuple):
            return [plain(entry, f"{where}/{i}") for i, entry in enumerate(value)]
        if isinstance(value, np.ndarray) and value.dtype.kind in "biufc":
            if next(count) >= _MOST_DATASETS:
                if (data := value.tobytes()) not in places:  # like rods have much in common
                    packed.extend(bytes(-len(packed) % 8))
                    places[data] = len(packed)
                    packed.extend(data)
                return {_PACKED: [places[data], value.dtype.str, value.shape]}
            _write_checked(file, where, value)
            return {_DATASET: where}
        value = value.tolist() if isinstance(value, np.generic | np.ndarray) else value
        if not isinstance(value, str | int | float | list | None):
            raise InputError(f"{where} is a {type(value).__name__}; only numbers, text and arrays are stored")
        return value

    _write_checked(file, name, np.array(json.dumps(plain(tree, "")).encode()))
    if next(count) > _MOST_DATASETS:
        _write_checked(file, "packed", np.frombuffer(packed, np.uint8))


def _write_checked(file: h5py.File, name: str, array: np.ndarray) -> None:
    file.create_dataset(name, data=array).attrs["crc32"] = np.uint32(zlib.crc32(array.ravel().data))


def _read_checked(file: h5py.File, name: str) -> np.ndarray:
    dataset = own_dataset(file, name)
    if zlib.crc32((array := dataset[...]).ravel().data) != dataset.attrs["crc32"]:
        raise ValueError(f"the checksum of {name} is wrong")
    return array


def read_tree(file: h5py.File, name: str) -> dict[str, Any]:
    packed = _read_checked(file, "packed") if "packed" in file else np.zeros(0, np.uint8)

    def restored(entry: dict[str, Any]) -> Any:
        if entry.keys() == {_PACKED}:
            at, kind, shape = entry[_PACKED]
            return np.frombuffer(packed.data, np.dtype(kind), math.prod(shape), at).reshape(shape)
        return _read_checked(file, entry[_DATASET]) if entry.keys() == {_DATASET} else entry

    return json.loads(_read_checked(file, name).item(), object_hook=restored)


def own_dataset(file: h5py.File, name: str) -> h5py.Dataset:
    """HDF5 lets a dataset stand for the content of any other file, which ours never do."""
    dataset = file[name]
    if dataset.file != file or dataset.external or dataset.is_virtual:
        raise ValueError(f"{name} refers to another file")
    return dataset


@contextmanager
def reading(path: Path, content: str, version: int) -> Iterator[tuple[h5py.File, io.FileIO]]:
    """The HDF5 file and the plain one under it. Whatever goes wrong in the block is blamed on the file."""
    try:
        raw = path.open("rb", buffering=0)
    except (OSError, ValueError) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        raise InputError(f"{path} cannot be read ({reason}); check the path") from None
    with raw:
        if not (start := raw.read(len(_SIGNATURE))):
            raise InputError(f"{path} is empty; copy it again from where it was written")
        foreign = f"{path} is not a rodfem {content} file; give one that rodfem wrote"
        if not _SIGNATURE.startswith(start):
            raise InputError(foreign)
        try:
            with h5py.File(raw, "r") as file:
                if file.attrs.get("rodfem_content") not in (content, content.encode()):
                    raise InputError(foreign)
                if (found := int(file.attrs["rodfem_format"])) > version:
                    raise InputError(
                        f"{path} has format {found}, but this rodfem reads up to {version}; upgrade rodfem"
                    )
                yield file, raw
        except RodfemError:
            raise
        except Exception as error:
            fault = "truncated" if "truncated" in str(error) else "truncated or damaged"
            raise InputError(
                f"{path} is {fault} ({error}); copy it again from where it was written"
            ) from None
