"""A result as a ParaView series: a .pvd index, and each rod in each frame as .vtp."""

import shutil
from pathlib import Path
from xml.sax.saxutils import quoteattr

import numpy as np

from rodfem.parallel import is_first_rank
from rodfem.pictures.meshes import rod_meshes
from rodfem.pictures.timeline import frames_of
from rodfem.results.result import Result
from rodfem.storage.durable import FilePath, as_path, replacing
from rodfem.storage.outcomes import Outcome

SERIES_FORMAT = 1


def _write_rod(result: Result, name: str, stem: Path, surface: bool) -> None:
    from vtkmodules.vtkIOXML import vtkXMLPolyDataWriter

    writer = vtkXMLPolyDataWriter()
    writer.SetDataModeToBinary()
    writer.WriteToOutputStringOn()  # on a full disk, VTK says nothing or aborts
    for frame, mesh in enumerate(rod_meshes(result, name, surface)):
        if not frame:
            mesh.field_data["rodfem_format"] = [SERIES_FORMAT]
            writer.SetInputData(mesh)
        writer.Write()
        Path(f"{stem}_{frame:04d}.vtp").write_text(writer.GetOutputString(), "utf-8")


def write_paraview(result: Outcome, path: FilePath, *, surface: bool = False) -> None:
    """Writes `path` and a directory named like it. Frames are numbered if their times do not rise.

    Each rod is its centre line, which carries the `radius` for ParaView's Tube filter, or with
    `surface` the skin of its true section.
    """
    index, result = as_path(path), frames_of(result)
    if not is_first_rank(result.comm):
        return
    folder = index.with_suffix("")
    with replacing(index, overwrite=True) as scratch:
        for part, name in enumerate(result.layout.rods):
            _write_rod(result, name, scratch.with_name(f"rod{part}"), surface)
        pieces = list(scratch.parent.iterdir())
        scratch.write_text(_index(result, folder), "utf-8")
        # Only a whole series takes the place of an earlier one.
        folder.mkdir(parents=True, exist_ok=True)
        for piece in pieces:
            shutil.move(piece, folder / piece.name)


def _index(result: Result, folder: Path) -> str:
    times = result.times if (np.diff(result.times) > 0).all() else np.arange(len(result))
    entries = []
    for frame, time in enumerate(times):
        for part in range(len(result.layout.rods)):
            relative = quoteattr(f"{folder.name}/rod{part}_{frame:04d}.vtp")
            entries.append(f'<DataSet timestep="{float(time)!r}" part="{part}" file={relative}/>')
    head = f'<?xml version="1.0"?>\n<VTKFile type="Collection" version="0.1" rodfem_format="{SERIES_FORMAT}">'
    return "\n".join([head, "<Collection>", *entries, "</Collection>", "</VTKFile>\n"])
