"""A result as a ParaView series: a .pvd index, and each rod in each frame as .vtp."""

from pathlib import Path
from typing import Any
from xml.sax.saxutils import quoteattr

import numpy as np

from rodfem.parallel import is_first_rank
from rodfem.pictures.surfaces import Skin, stations
from rodfem.results.result import Result
from rodfem.storage.durable import FilePath

SERIES_FORMAT = 1
_FIELDS = ("velocity", "angular_velocity", "strain", "stress", "contact_force")
_BATCH = 50_000  # stations, over all the frames that are read at once


def _fields(rod: Any, s: Any) -> dict[str, Any]:
    frames = rod.frame(s)
    axes = {f"d{i + 1}": frames[:, :, i] for i in range(3)}
    return {"s": np.tile(s, (len(frames), 1)), **{name: getattr(rod, name)(s) for name in _FIELDS}, **axes}


def _write_rod(result: Result, name: str, stem: Path, surface: bool) -> None:
    import pyvista

    layout = result.layout.rods[name]
    s = stations(layout, 2 * layout.nodes.size) if surface else result.rod(name).s
    skin, batch = Skin(layout, s), max(1, _BATCH // len(s))
    radius = np.linalg.norm(skin.outline, axis=-1).max(axis=1)
    for first in range(0, len(result), batch):
        rod = result[first : first + batch].rod(name)
        fields, frames = _fields(rod, s), rod.frame(s)
        for i, positions in enumerate(rod.position(s)):
            if not surface:
                mesh = pyvista.PolyData(positions, lines=np.r_[len(s), : len(s)])
                mesh.point_data["radius"] = radius
            else:
                mesh = pyvista.PolyData.from_regular_faces(skin.points(positions, frames[i]), skin.triangles)
            for field, values in fields.items():
                mesh.point_data[field] = values[i, skin.station] if surface else values[i]
            mesh.field_data["rodfem_format"] = [SERIES_FORMAT]
            mesh.save(f"{stem}_{first + i:04d}.vtp")


def write_paraview(result: Result, path: FilePath, *, surface: bool = False) -> None:
    """Writes `path` and a directory named like it. Frames are numbered if their times do not rise.

    Each rod is its centre line, which carries the `radius` for ParaView's Tube filter, or with
    `surface` the skin of its true section.
    """
    if not is_first_rank():
        return
    index = Path(path)
    folder = index.with_suffix("")
    folder.mkdir(parents=True, exist_ok=True)
    times = result.times if (np.diff(result.times) > 0).all() else np.arange(len(result))
    for part, name in enumerate(result.layout.rods):
        _write_rod(result, name, folder / f"rod{part}", surface)
    entries = []
    for frame, time in enumerate(times):
        for part in range(len(result.layout.rods)):
            relative = quoteattr(f"{folder.name}/rod{part}_{frame:04d}.vtp")
            entries.append(f'<DataSet timestep="{float(time)!r}" part="{part}" file={relative}/>')
    head = f'<?xml version="1.0"?>\n<VTKFile type="Collection" version="0.1" rodfem_format="{SERIES_FORMAT}">'
    index.write_text("\n".join([head, "<Collection>", *entries, "</Collection>", "</VTKFile>\n"]), "utf-8")
