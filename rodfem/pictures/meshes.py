"""A result as pyvista meshes with their data, in its own coordinates."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from rodfem.errors import InputError
from rodfem.lie import Array
from rodfem.pictures.surfaces import Skin, radii, stations
from rodfem.results.result import Result
from rodfem.results.rod import RodResult

_BATCH = 50_000  # stations, over all the frames that are read at once


def _fields(rod: RodResult, s: Array) -> dict[str, Array]:
    frames = rod.frame(s)
    fields = {"s": np.tile(s, (len(frames), 1)), "velocity": rod.velocity(s)}
    fields |= {"angular_velocity": rod.angular_velocity(s), "strain": rod.strain(s), "stress": rod.stress(s)}
    return fields | {"contact_force": rod.contact_force(s)} | {f"d{i + 1}": frames[:, :, i] for i in range(3)}


def rod_meshes(result: Result, name: str, surface: bool) -> Iterator[Any]:
    """One mesh, filled with each frame in turn: the rod's skin, or its centre line with the `radius`."""
    layout, mesh = result.layout.rods[name], None
    s = stations(layout, max(97, 2 * layout.nodes.size)) if surface else result.rod(name).s
    skin, batch = Skin(layout, s), max(1, _BATCH // len(s))
    for first in range(0, len(result), batch):
        rod = result[first : first + batch].rod(name)
        fields, frames = _fields(rod, s), rod.frame(s)
        for own in (own for own, field in result.layout.fields.items() if name in field.rods):
            fields[f"field {own}" if own in (*fields, "radius") else own] = rod.field(own, s)
        for i, positions in enumerate(rod.position(s)):
            points = skin.points(positions, frames[i]) if surface else positions
            now = {
                field: values[i, skin.station] if surface else values[i] for field, values in fields.items()
            }
            if mesh is None:
                line = np.arange(len(s))[None]
                mesh = as_mesh(points.copy(), skin.triangles if surface else line, lines=not surface)
                now |= {} if surface else {"radius": radii(layout, s)}
                mesh.point_data.update(now)
                views = {field: mesh.point_data[field] for field in fields} | {"": mesh.points}
            for field, view in views.items():  # in place, which is several times quicker
                view[:] = now.get(field, points)
            yield mesh


def as_mesh(points: Array, cells: np.ndarray, lines: bool) -> Any:
    import pyvista

    if lines:
        return pyvista.PolyData(points, lines=np.insert(cells, 0, cells.shape[1], axis=1))
    return pyvista.PolyData.from_regular_faces(points, cells)


def to_pyvista(result: Result, frame: int, surface: bool) -> Any:
    import pyvista

    from rodfem.pictures.scene import Scene
    from rodfem.pictures.style import Style

    if not isinstance(frame, int | np.integer) or not -len(result) <= frame < len(result):
        raise InputError(
            f"frame must be a whole number from {-len(result)} to {len(result) - 1}, not {frame!r}"
        )
    one, scenery = result[frame], pyvista.MultiBlock()
    for part in Scene(one, Style(color="gray"), 1).parts:
        if part.name not in ("rod", "stripe", "shadow", "grid"):
            scenery.append(as_mesh(np.array(part.at(0)), part.cells, part.cells.shape[1] == 2), part.name)
    rods = {name: next(rod_meshes(one, name, surface)) for name in result.layout.rods}
    return pyvista.MultiBlock({"rods": pyvista.MultiBlock(rods), "scenery": scenery})
