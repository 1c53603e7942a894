"""A result as a ParaView series: a .pvd index, and each rod, or block of rods, in each frame as .vtp."""

import math
import re
import shutil
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from xml.sax.saxutils import quoteattr

import numpy as np

from rodfem import lie
from rodfem.basis import gauss, lagrange, lobatto
from rodfem.errors import InputError
from rodfem.fem.layout import Layout, RodLayout
from rodfem.lie import Array, Indices
from rodfem.parallel import Comm, is_first_rank, together
from rodfem.pictures.surfaces import radii
from rodfem.pictures.vtp import Name, PolyData
from rodfem.results.bundles import Bundle, bundles
from rodfem.results.lazy import lazy
from rodfem.results.result import Result, frames_of
from rodfem.storage.durable import FilePath, as_path, replacing, writing
from rodfem.storage.outcomes import Outcome

SERIES_FORMAT = 2
_MOST_BLOCKS = 32  # with more rods, like ones share a block
_POINTS_AT_ONCE, _BATCH = 8192, 50_000  # of one frame, and of all the frames that are read at once
_POINTS = ("Points", "Points")


def frame_bytes(layout: Layout) -> int:
    """About what a frame of centre lines takes."""
    return 8 * len(layout.reference) * (37 + sum(math.prod(field.shape) for field in layout.fields.values()))


def _point_count(on: RodLayout) -> int:
    return len(on.nodes) * on.degree + 1


def _at_nodes(result: Result, bundle: Bundle, cells: Indices, nodes: Indices) -> dict[str, Array]:
    """(frames, points, ...) at some nodes of some cells."""
    on, layout, data = bundle.on, result.layout, lazy(result.data)
    rows, xi = on.nodes[cells, nodes], lobatto(on.degree + 1)[0][nodes]
    pose, twist, (turn, home) = (
        data.rows_of("pose", rows),
        data.rows_of("twist", rows),
        on.stress_free(cells, xi),
    )
    arm = lie.rotate(pose[..., :4], home - layout.reference[rows])  # where a rigid joint spans a gap
    axes, basis = lie.axes(lie.multiply(pose[..., :4], turn)), lagrange(gauss(on.degree)[0], xi)
    own = on.cell_node_rows(cells)[np.arange(len(cells)), nodes]
    found = {"": layout.reference[rows] + pose[..., 4:] + arm, "angular_velocity": twist[..., :3]}
    found |= {"velocity": twist[..., 3:] + np.cross(twist[..., :3], arm)}
    for name in ("strain", "stress"):
        found[name] = np.einsum("pn,fpnc->fpc", basis, data.rows_of(name, on.point_rows(cells)))
    found |= {"contact_force": data.rows_of("contact_force", own)} | {
        f"d{i + 1}": axes[:, :, i] for i in range(3)
    }
    for name in (name for name, field in layout.fields.items() if on.name in field.rods):
        taken = name in (*found, "s", "radius", "rod")
        found[f"field {name}" if taken else name] = data.rows_of(f"field {name}", own)
    return found


def _lines(result: Result, bundle: Bundle, first: int) -> Iterator[dict[Name, np.ndarray]]:
    """Each frame of the centre lines, from a point on."""
    on, count = bundle.rods[0], _point_count(bundle.rods[0])
    points = np.arange(first, min(first + _POINTS_AT_ONCE, count * len(bundle.rods)))
    rod, along = np.divmod(points, count)
    cell = np.minimum(along // on.degree, len(on.nodes) - 1)
    node = along - on.degree * cell
    xi = lobatto(on.degree + 1)[0][node]
    s = bundle.edges[rod, cell] * (1 - xi) + bundle.edges[rod, cell + 1] * xi
    ends = np.flatnonzero(np.diff(rod)) + 1
    radius = np.concatenate([radii(bundle.rods[i], own) for i, own in enumerate(np.split(s, ends), rod[0])])
    fixed = {
        ("PointData", name): x for name, x in (("s", s), ("radius", radius), ("rod", bundle.first + rod))
    }
    fixed["Lines", "connectivity"] = points
    if not first:
        fixed["Lines", "offsets"] = count * np.arange(1, len(bundle.rods) + 1)
    for start in range(0, len(result), batch := max(1, _BATCH // len(points))):
        found = _at_nodes(result[start : start + batch], bundle, rod * len(on.nodes) + cell, node)
        for frame in range(len(found[""])):
            yield {("PointData", name) if name else _POINTS: x[frame] for name, x in found.items()} | fixed


def _skins(result: Result, bundle: Bundle) -> Iterator[dict[Name, np.ndarray]]:
    from rodfem.pictures.meshes import rod_meshes

    for mesh in rod_meshes(result, bundle.on.name, True):
        arrays = {("PointData", name): np.asarray(x) for name, x in mesh.point_data.items()}
        arrays |= {_POINTS: mesh.points, ("PointData", "rod"): np.full(mesh.n_points, bundle.first)}
        corners = mesh.regular_faces.ravel()
        yield arrays | {
            ("Polys", "connectivity"): corners,
            ("Polys", "offsets"): np.arange(3, len(corners) + 1, 3),
        }


def _write(result: Result, bundle: Bundle, first: int, stem: Path, surface: bool) -> None:
    count, rods, file = _point_count(bundle.rods[0]) * len(bundle.rods), len(bundle.rods), None
    for frame, arrays in enumerate(_skins(result, bundle) if surface else _lines(result, bundle, first)):
        if file is None:
            sample, cells = arrays | {("Lines", "offsets"): np.zeros(0, int)}, ("Lines", rods, count)
            if surface:
                faces = len(arrays["Polys", "offsets"])
                sample, count, cells = arrays, len(arrays[_POINTS]), ("Polys", faces, 3 * faces)
            names = {"rod_names": [on.name for on in bundle.rods]}
            file = PolyData(count, sample, cells, names, {"rodfem_format": SERIES_FORMAT})
        file.write(Path(f"{stem}_{frame:04d}.vtp"), arrays, first)


def write_paraview(
    result: Outcome, path: FilePath, *, surface: bool = False, comm: Comm | None = None
) -> None:
    """Writes `path` and a directory named like it. Frames are numbered if their times do not rise.

    Each rod is its centre line, which carries the `radius` for ParaView's Tube filter, or with
    `surface` the skin of its true section. With `comm` it is collective, and all those ranks write.
    """
    index, result = as_path(path), frames_of(result)
    if not index.suffix:
        raise InputError(f"a series needs the name {index} for its directory; write to {index}.pvd")
    if not comm and not is_first_rank(result.comm):
        return
    (rank, size), folder = (comm.rank, comm.size) if comm else (0, 1), index.with_suffix("")
    apart = surface or len(result.layout.rods) <= _MOST_BLOCKS
    blocks = list(bundles(result.layout, 1) if apart else bundles(result.layout))
    work = [
        (part, first)
        for part, block in enumerate(blocks)
        for first in range(
            0, 1 if surface else _point_count(block.rods[0]) * len(block.rods), _POINTS_AT_ONCE
        )
    ]
    with ExitStack() as stack:
        with together(comm):
            scratch = index if rank else stack.enter_context(replacing(index, overwrite=True))
        scratch = comm.bcast(scratch) if comm else scratch
        with together(comm), writing(index):
            for part, first in work[rank::size]:
                _write(result, blocks[part], first, scratch.with_name(f"rod{part}"), surface)
        with together(comm), writing(index):
            if not rank:
                pieces = list(scratch.parent.iterdir())
                scratch.write_text(_index(result, blocks, folder), "utf-8")
                # Only a whole series takes the place of an earlier one.
                folder.mkdir(parents=True, exist_ok=True)
                for piece in pieces:
                    shutil.move(piece, folder / piece.name)
                stack.close()
                for name in {old.name for old in folder.iterdir()} - {piece.name for piece in pieces}:
                    if re.fullmatch(r"rod\d+_\d{4,}\.vtp", name):  # of a longer series
                        (folder / name).unlink()


def _index(result: Result, blocks: list[Bundle], folder: Path) -> str:
    times = result.times if (np.diff(result.times) > 0).all() else np.arange(len(result))
    names = [" to ".join(dict.fromkeys((block.rods[0].name, block.rods[-1].name))) for block in blocks]
    entries = [
        f'<DataSet timestep="{float(time)!r}" part="{part}" name={quoteattr(name)} '
        f"file={quoteattr(f'{folder.name}/rod{part}_{frame:04d}.vtp')}/>"
        for frame, time in enumerate(times)
        for part, name in enumerate(names)
    ]
    head = f'<?xml version="1.0"?>\n<VTKFile type="Collection" version="0.1" rodfem_format="{SERIES_FORMAT}">'
    return "\n".join([head, "<Collection>", *entries, "</Collection>", "</VTKFile>\n"])
