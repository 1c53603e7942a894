"""Stored frames, each compared with its checksum when it is first read."""

import zlib
from pathlib import Path

import numpy as np

from rodfem.errors import InputError
from rodfem.results.result import LazyFrames
from rodfem.storage.sealed import Arrays


def checksum(row: np.ndarray, frame: int) -> int:
    """It starts from the frame's number, so that a row in the wrong place fails too."""
    return zlib.crc32(row.tobytes(), frame)


class CheckedFrames(LazyFrames):
    """`checksums` has a row for each frame and a column for each array."""

    def __init__(self, arrays: Arrays, checksums: np.ndarray, path: Path) -> None:
        super().__init__(arrays)
        self._path, self._checksums = path, dict(zip(arrays, checksums.T))
        self._whole: set[str] = set()

    def _check(self, name: str, frames: np.ndarray | range) -> None:
        array, checksums = self._data[name], self._checksums[name]
        for frame in () if name in self._whole else map(int, frames):
            if checksum(array[frame : frame + 1], frame) != checksums[frame]:
                raise InputError(
                    f"{self._path} is damaged (the checksum of {name} in frame {frame} is wrong); copy it "
                    "again from where it was written"
                )

    def __getitem__(self, name: str) -> np.ndarray:
        self._check(name, range(len(self._data[name])))
        self._whole.add(name)
        return self._data[name]

    def rows(self, name: str, frames: np.ndarray) -> np.ndarray:
        self._check(name, frames)
        return self._data[name][frames]
