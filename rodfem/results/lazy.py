"""Arrays by name, of which some frames, or some rows, can be read without the rest."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from rodfem.lie import Array, Indices


class LazyFrames(Mapping[str, Any]):
    def __init__(self, data: Mapping[str, Any]) -> None:
        self._data = data

    def __getitem__(self, name: str) -> Array:
        return self._data[name]

    def frames_of(self, name: str, frames: Indices) -> Array:
        return np.asarray(self[name][frames])

    def rows_of(self, name: str, rows: Indices, frames: Indices | None = None) -> Array:
        """(frames, *rows.shape, ...)"""
        array = np.asarray(self[name])
        return array[:, rows] if frames is None else array[frames.reshape(-1, *[1] * rows.ndim), rows]

    def __contains__(self, name: object) -> bool:
        return name in self._data

    def __iter__(self) -> Iterator[str]:
        return iter(self._data)

    def __len__(self) -> int:
        return len(self._data)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


def lazy(data: Mapping[str, Any]) -> LazyFrames:
    return data if isinstance(data, LazyFrames) else LazyFrames(data)


class Selection(LazyFrames):
    """Some frames of other arrays, read when asked for."""

    def __init__(self, data: Mapping[str, Any], frames: Indices) -> None:
        super().__init__(data)
        self._whole, self._frames = lazy(data), frames
        self._read: dict[str, Array] = {}

    def __getitem__(self, name: str) -> Array:
        if name not in self._read:
            self._read[name] = self._whole.frames_of(name, self._frames)
        return self._read[name]

    def frames_of(self, name: str, frames: Indices) -> Array:
        return self._whole.frames_of(name, self._frames[frames])

    def rows_of(self, name: str, rows: Indices, frames: Indices | None = None) -> Array:
        return self._whole.rows_of(name, rows, self._frames if frames is None else self._frames[frames])
