"""Stored frames, each block of which is compared with its checksum when it is first read."""

import zlib
from pathlib import Path
from typing import Any

import numpy as np

from rodfem.errors import InputError
from rodfem.results.lazy import LazyFrames
from rodfem.slabs import BLOCK
from rodfem.storage.sealed import Arrays


def checksum(rows: np.ndarray, frame: int, block: int) -> int:
    """It starts from the numbers of the frame and the block, so that rows in the wrong place fail too."""
    return zlib.crc32(rows.ravel().data, (frame + (block << 20)) & 0xFFFFFFFF)


class CheckedFrames(LazyFrames):
    """`checksums` has, for each array, a row for each frame and a column for each block."""

    def __init__(self, arrays: Arrays, checksums: Arrays, path: Path) -> None:
        super().__init__(arrays)
        self._path, self._checksums = path, checksums
        self._seen = {name: np.zeros(sums.shape, bool) for name, sums in checksums.items()}

    def _check(self, name: str, frames: Any = slice(None), blocks: Any = slice(None)) -> None:
        array, seen = self._data[name], self._seen[name]
        if seen[frames][:, blocks].all():
            return
        array = array if array.ndim > 1 else array[:, None]
        frames, blocks = (np.arange(count)[own] for count, own in zip(seen.shape, (frames, blocks)))
        i, j = np.nonzero(~seen[frames][:, blocks])
        for frame, block in zip(frames[i].tolist(), blocks[j].tolist()):
            if (
                checksum(array[frame, BLOCK * block :][:BLOCK], frame, block)
                != self._checksums[name][frame, block]
            ):
                raise InputError(
                    f"{self._path} is damaged (the checksum of {name} in frame {frame} is wrong); copy it "
                    "again from where it was written"
                )
            seen[frame, block] = True

    def __getitem__(self, name: str) -> np.ndarray:
        self._check(name)
        return self._data[name]

    def frames_of(self, name: str, frames: np.ndarray) -> np.ndarray:
        self._check(name, frames)
        return self._data[name][frames]

    def rows_of(self, name: str, rows: np.ndarray, frames: np.ndarray | None = None) -> np.ndarray:
        self._check(
            name,
            slice(None) if frames is None else frames,
            np.flatnonzero(np.bincount(rows.ravel() // BLOCK)),
        )
        return LazyFrames(self._data).rows_of(name, rows, frames)
