"""Writing and reading the archive. It knows no class of its own accord: the reader is told which to build."""

import dataclasses
import json
import math
import os
import tempfile
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import sympy as sp

from odecore.checks import brief, frozen
from odecore.errors import InputError
from odecore.storage.formulas import FormulaTable, read_table

FORMAT = 1
MAX_BYTES = 4 * 2**30
MAX_DESCRIPTION = 64 * 2**20
_DESCRIPTION = "odecore.json"


class _Encoder:
    """Objects are listed once, after their parts, so that what was shared stays shared."""

    def __init__(self) -> None:
        self.formulas = FormulaTable()
        self.arrays: list[np.ndarray] = []
        self.objects: list[dict[str, Any]] = []
        self._seen: dict[int, tuple[Any, int]] = {}

    def __call__(self, value: Any) -> Any:
        if isinstance(value, sp.MatrixBase):
            return {"matrix": [*value.shape, [self.formulas.place(entry) for entry in value]]}
        if isinstance(value, sp.Basic):
            return {"formula": self.formulas.place(value)}
        if isinstance(value, np.generic):
            return self(value.item())
        if isinstance(value, float) and not math.isfinite(value):
            return {"number": str(value)}
        if isinstance(value, bool | int | float | str | None):
            return value
        if isinstance(value, np.ndarray):
            self.arrays.append(np.asarray(value, dtype=float))
            return {"array": len(self.arrays) - 1}
        if isinstance(value, tuple | list):
            return [self(entry) for entry in value]
        if isinstance(value, Mapping):
            return {"mapping": [[self(key), self(entry)] for key, entry in value.items()]}
        if id(value) not in self._seen:
            fields = {name: self(entry) for name, entry in _fields(value).items()}
            self.objects.append({"kind": type(value).__name__, "fields": fields})
            self._seen[id(value)] = value, len(self.objects) - 1
        return {"object": self._seen[id(value)][1]}


def _fields(value: Any) -> Mapping[str, Any]:
    if not (dataclasses.is_dataclass(value) and type(value).__module__.startswith("odecore.")):
        raise InputError(
            f"cannot store {brief(value)}, which is not one of odecore's own types; pickle the result"
        )
    if hasattr(value, "_contents"):
        return value._contents()
    return {field.name: getattr(value, field.name) for field in dataclasses.fields(value) if field.init}


def _as_path(file: Any) -> Path:
    if not isinstance(file, str | os.PathLike):
        raise InputError(f"expected the name of a file, not {brief(file)}")
    return Path(file)


def write(file: Any, result: Any) -> None:
    """Write in private and publish by one rename, so that a failure leaves any earlier file whole."""
    path, encode = _as_path(file), _Encoder()
    encode(result)
    description = json.dumps({"format": FORMAT, "formulas": encode.formulas.rows, "objects": encode.objects})
    if (size := sum(array.nbytes for array in encode.arrays)) > MAX_BYTES or len(
        description
    ) > MAX_DESCRIPTION:
        raise InputError(
            f"this result has {size + len(description)} bytes, too many to load again; split the run"
        )
    try:
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            with zipfile.ZipFile(scratch := Path(folder, "result"), "w") as archive:
                archive.writestr(_DESCRIPTION, description)
                for index, array in enumerate(encode.arrays):
                    with archive.open(f"{index}.npy", "w", force_zip64=True) as member:
                        np.lib.format.write_array(member, array, allow_pickle=False)
            scratch.replace(path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None


def read(file: Any, kinds: Mapping[str, Callable[..., Any]]) -> Any:
    """The last object of a file. `kinds` builds each from its fields, with the checks of any other."""
    path = _as_path(file)
    try:
        with zipfile.ZipFile(path) as archive:
            return _decoded(archive, _description(archive), kinds)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from None
    except InputError as error:
        raise InputError(f"cannot load {path}: {error}") from None
    except Exception as error:  # Damage can surface in the archive, the JSON, NumPy or any constructor.
        raise InputError(
            f"{path} is damaged, or is no file that save() wrote ({type(error).__name__}: {error})"
        ) from None


def _description(archive: zipfile.ZipFile) -> dict[str, Any]:
    size = sum(member.file_size for member in archive.infolist())
    if size > MAX_BYTES + MAX_DESCRIPTION or archive.getinfo(_DESCRIPTION).file_size > MAX_DESCRIPTION:
        raise InputError(
            f"it unpacks to {size} bytes; the limits are {MAX_BYTES} of numbers and {MAX_DESCRIPTION} of text"
        )
    description = json.loads(archive.read(_DESCRIPTION))
    if description["format"] != FORMAT:
        raise InputError(
            f"it has format {brief(description['format'])}, and this version reads format {FORMAT}"
        )
    return description


def _decoded(
    archive: zipfile.ZipFile, description: dict[str, Any], kinds: Mapping[str, Callable[..., Any]]
) -> Any:
    formulas = read_table(description["formulas"])
    objects: list[Any] = []

    def decode(value: Any) -> Any:
        match value:
            case list():
                return tuple(map(decode, value))
            case {"matrix": [int(rows), int(columns), list(places)]}:
                return sp.ImmutableMatrix(rows, columns, [formulas[place] for place in places])
            case {"formula": int(place)}:
                return formulas[place]
            case {"number": str(text)}:
                return float(text)
            case {"array": int(index)}:
                with archive.open(f"{index}.npy") as member:
                    return frozen(np.lib.format.read_array(member, allow_pickle=False))
            case {"mapping": list(pairs)}:
                return dict(map(decode, pairs))
            case {"object": int(index)}:
                return objects[index]
            case dict():
                raise ValueError(f"unknown entry {brief(value)}")
        return value

    for entry in description["objects"]:
        if entry["kind"] not in kinds:
            raise InputError(f"it holds a {brief(entry['kind'])}, which this version does not know")
        objects.append(
            kinds[entry["kind"]](**{name: decode(value) for name, value in entry["fields"].items()})
        )
    return objects[-1]
