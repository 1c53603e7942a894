"""The triangles of a surface, from a pyvista data set or from a file that pyvista reads."""

import codecs
import hashlib
import os
import tempfile
import warnings
from functools import lru_cache
from pathlib import Path

import numpy as np
import pyvista

from rodfem.errors import InputError
from rodfem.model.isolation import isolated

MAX_TRIANGLES = 2_000_000


def _triangles(surface: object) -> tuple[np.ndarray, np.ndarray]:
    """Points, and the corners of each triangle. Lines and vertices are no part of a surface."""
    if not isinstance(surface, pyvista.DataSet | pyvista.MultiBlock):
        raise InputError(f"surface must be a pyvista data set or a file name, not {type(surface).__name__}")
    blocks = pyvista.MultiBlock([surface.copy()])
    blocks.clear_all_data()  # that of an OBJ file with lines does not fit its cells
    for block in blocks.recursive_iterator(skip_none=True):  # VTK follows an index wherever it leads
        if isinstance(block, pyvista.PolyData):
            cells = [block.GetPolys(), block.GetStrips(), block.GetLines(), block.GetVerts()]
        else:
            cells = [block.GetCells()] if isinstance(block, pyvista.UnstructuredGrid) else []
        for used in (pyvista.convert_array(part.GetConnectivityArray()) for part in cells if part):
            if (stray := used[(used < 0) | (used >= block.n_points)]).size:
                raise InputError(
                    f"a cell uses point {stray[0]}, counting from 0, of {block.n_points}; repair the mesh"
                )
    skin = blocks.extract_surface(algorithm="dataset_surface").triangulate()
    if not 0 < skin.GetNumberOfPolys() <= MAX_TRIANGLES:
        raise InputError(f"surface has {skin.GetNumberOfPolys():,} triangles; give 1 to {MAX_TRIANGLES:,}")
    used, corners = np.unique(skin.regular_faces, return_inverse=True)
    if not np.isfinite(points := np.array(skin.points[used], dtype=float)).all():
        raise InputError("surface has a point that is not finite; repair the mesh")
    return points, corners.reshape(-1, 3)


def _whole(path: Path, folder: str) -> Path:
    """VTK misses a line after a byte-order mark, and the early end of an STL or a PLY file."""
    data, kind = path.read_bytes(), path.suffix.lower()
    if not data:
        raise ValueError("it is empty")
    count = int.from_bytes(data[80:84], "little")
    if kind == ".stl" and b"\0" in data[80:134] and len(data) < 84 + 50 * count:
        raise ValueError(f"it ends before its {count:,} triangles do")
    if kind in (".obj", ".ply"):
        no_index = b" -1" * 8 + b"\n" if kind == ".ply" else b""  # neither as text nor as bytes
        (path := Path(folder, path.name)).write_bytes(data.removeprefix(codecs.BOM_UTF8) + no_index)
    return path


def _read(path: Path) -> tuple[np.ndarray, np.ndarray]:
    try:
        # VTK only logs its errors, and hands over what it has.
        with tempfile.TemporaryDirectory() as folder, pyvista.VtkErrorCatcher() as caught:
            warnings.filterwarnings("error", "The VTK reader")
            surface = pyvista.read(_whole(path, folder))
        if caught.events:
            raise ValueError(caught.events[0].alert)
        return _triangles(surface)
    except InputError:
        raise
    except Exception as error:
        reason = "VTK's reader met an error" if isinstance(error, Warning) else error
        raise InputError(f"{reason}; check that it is whole, or save it again") from None


@lru_cache(maxsize=4)  # a scenario reads its files again for each set of parameters
def _remembered(path: Path, _digest: bytes) -> tuple[np.ndarray, np.ndarray]:
    return isolated(_read, path)


def triangulated(surface: object) -> pyvista.PolyData:
    if not isinstance(surface, str | os.PathLike):
        return pyvista.PolyData.from_regular_faces(*_triangles(surface), deep=True)
    path = Path(surface).expanduser().absolute()
    if {".pkl", ".pickle"} & set(map(str.lower, path.suffixes)):
        raise InputError(f"{surface} is a pickle, which can run code; save it as .stl, .ply or .vtp")
    try:
        with path.open("rb") as file:
            found = _remembered(path, hashlib.file_digest(file, "sha256").digest())
    except (OSError, InputError) as error:
        raise InputError(f"cannot read the surface {str(surface)!r}: {error}") from None
    return pyvista.PolyData.from_regular_faces(*found, deep=True)
