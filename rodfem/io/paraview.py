"""A result as a ParaView series: a .pvd index, and the centre lines of each frame as .vtp."""

from pathlib import Path
from xml.sax.saxutils import quoteattr

import numpy as np

from rodfem.io.delimited import FilePath
from rodfem.pictures.ranks import is_first_rank
from rodfem.results.result import Result

SERIES_FORMAT = 1
_FIELDS = ("velocity", "angular_velocity", "strain", "stress")


def write_paraview(result: Result, path: FilePath) -> None:
    """Writes `path` and a directory named like it. Frames are numbered if their times do not rise."""
    if not is_first_rank():
        return
    import pyvista

    index = Path(path)
    folder = index.with_suffix("")
    folder.mkdir(parents=True, exist_ok=True)
    times = result.times if (np.diff(result.times) > 0).all() else np.arange(len(result))
    entries = []
    for frame, time in enumerate(times):
        for part, name in enumerate(result.layout.rods):
            rod = result[frame].rod(name)
            line = pyvista.MultipleLines(rod.position()[0])
            line.points = rod.position()[0]  # the source rounds to single precision
            line["s"] = rod.s
            for field in _FIELDS:
                line[field] = getattr(rod, field)()[0]
            for axis, vectors in enumerate(rod.frame()[0].swapaxes(0, 1), 1):
                line[f"d{axis}"] = vectors
            line.field_data["rodfem_format"] = [SERIES_FORMAT]
            file = folder / f"rod{part}_{frame:04d}.vtp"
            line.save(file)
            relative = quoteattr(f"{folder.name}/{file.name}")
            entries.append(f'<DataSet timestep="{float(time)!r}" part="{part}" file={relative}/>')
    head = f'<?xml version="1.0"?>\n<VTKFile type="Collection" version="0.1" rodfem_format="{SERIES_FORMAT}">'
    index.write_text("\n".join([head, "<Collection>", *entries, "</Collection>", "</VTKFile>\n"]), "utf-8")
