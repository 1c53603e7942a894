"""The nodes, lines and named points of a gmsh file, as gmsh reads them."""

import re
import resource
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from rodfem.errors import InputError
from rodfem.model.isolation import isolated
from rodfem.model.shapes import MAX_POINTS
from rodfem.readers.delimited import decode

Cell = tuple[int, ...]
_MEMORY = 2**31  # bytes; gmsh reserves whatever a damaged count asks for


class Line(NamedTuple):
    nodes: Cell  # in order along it
    curve: int  # the geometric entity
    names: tuple[str, ...]


class LineMesh(NamedTuple):
    nodes: dict[int, list[float]]
    lines: list[Line]
    points: dict[str, set[int]]


@lru_cache(maxsize=4)  # a scenario reads its files again for each set of parameters
def parse(data: bytes) -> LineMesh:
    if not re.search(rb"\$MeshFormat\s+\S+ 1 ", data[:4096]):
        data = decode(data).encode()
    # gmsh runs a file as a script unless it starts so.
    if not (header := re.search(rb"\$MeshFormat\s+(\d)", data)):
        raise InputError("is not a gmsh mesh; make one with gmsh -1 FILE.geo")
    if (count := data.count(b"$EndElements")) != 1:
        fault = f"{count} $Elements sections" if count else "no complete $Elements section"
        raise InputError(f"has {fault}; mesh the curves in gmsh, and save one mesh in a file")
    if b"$PartitionedEntities" in data:
        raise InputError("is partitioned; save it whole, since rodfem divides the work itself")
    with tempfile.TemporaryDirectory() as folder:
        (copy := Path(folder, "mesh.msh")).write_bytes(data[header.start() :])
        return isolated(_read, str(copy), header[1] == b"2")


def _cells(path: str) -> Iterator[tuple[int, int, Cell]]:
    """Opens the file: each cell's dimension, entity and nodes."""
    import gmsh

    gmsh.clear()
    try:
        gmsh.merge(path)
    except Exception as error:
        reason = str(error).replace(path, "it")
        raise InputError(f"gmsh cannot read it ({reason}); save the mesh again from gmsh") from None
    for dimension, entity in gmsh.model.getEntities():
        for _, tags, nodes in zip(*gmsh.model.mesh.getElements(dimension, entity)):
            if dimension > 1:
                raise InputError("has cells that are not lines; mesh only the curves (gmsh -1)")
            yield from ((dimension, entity, tuple(cell)) for cell in nodes.reshape(len(tags), -1).tolist())


def _read(path: str, groups_by_cell: bool) -> LineMesh:
    import gmsh

    gmsh.initialize(readConfigFiles=False, interruptible=False)
    gmsh.option.setNumber("Mesh.PartitionConvertMsh2", 0)
    if resource.getrlimit(resource.RLIMIT_DATA)[1] == resource.RLIM_INFINITY:
        resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY, _MEMORY))
    entities = {cell: (dimension, entity) for dimension, entity, cell in _cells(path)}
    tags, positions, _ = gmsh.model.mesh.getNodes()
    if len(tags) > MAX_POINTS:
        raise InputError(f"has {len(tags):,} nodes; the limit is {MAX_POINTS:,}")
    if not (abs(positions) < 1e100).all():
        raise InputError("has a node that is not finite; save the mesh again from gmsh")
    mesh = LineMesh(dict(zip(tags.tolist(), positions.reshape(-1, 3).tolist())), [], {})
    groups: dict[Cell, list[int]] = defaultdict(list)
    if groups_by_cell:  # as in format 2; gmsh would give a cell the groups of its whole entity
        gmsh.option.setNumber("Mesh.SwitchElementTags", 1)
        for _, group, cell in _cells(path):
            groups[cell].append(group)
    else:
        groups |= {cell: list(gmsh.model.getPhysicalGroupsForEntity(*at)) for cell, at in entities.items()}
    for cell, (dimension, entity) in entities.items():
        names = tuple(
            gmsh.model.getPhysicalName(dimension, tag).strip() or f"{('point', 'curve')[dimension]}{tag}"
            for tag in map(abs, filter(None, groups[cell]))
        )
        if dimension:
            mesh.lines.append(Line((cell[0], *cell[2:], cell[1]), entity, names))
        else:
            for name in names:
                mesh.points.setdefault(name, set()).add(cell[0])
    return mesh
