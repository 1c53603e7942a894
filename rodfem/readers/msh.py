"""The nodes, lines and named points of a gmsh file: formats 4.1 and 2.2, text or binary."""

import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from rodfem.errors import InputError
from rodfem.readers.delimited import decode

_POINT = 15
_NODES_PER_CELL = {_POINT: 1, 1: 2, 8: 3, 26: 4, 27: 5, 28: 6}
_TYPES = {"int": "<i4", "size": "<u8", "real": "<f8"}


class Line(NamedTuple):
    nodes: tuple[int, ...]  # in order along it
    curve: int  # the geometric entity
    names: tuple[str, ...]


@dataclass
class LineMesh:
    nodes: dict[int, tuple[float, ...]] = field(default_factory=dict)
    lines: list[Line] = field(default_factory=list)
    points: dict[str, set[int]] = field(default_factory=dict)


class _Section:
    """The numbers of one $Section, in order."""

    def __init__(self, data: bytes, name: str, binary: bool) -> None:
        self.name, self.binary, self.offset = name, binary, 0
        found = _find(data, name)
        if found is None:
            raise InputError(f"has no complete ${name} section; mesh the curves in gmsh and save it again")
        self.data: Any = found if binary else found.split()

    def damaged(self, why: str) -> InputError:
        return InputError(f"${self.name} {why}; save the mesh again from gmsh")

    def read(self, kind: str, count: int) -> list[Any]:
        start = self.offset
        self.offset += count * (np.dtype(_TYPES[kind]).itemsize if self.binary else 1)
        if count < 0 or self.offset > len(self.data):
            raise self.damaged("holds less than its counts say")
        if self.binary:
            return np.frombuffer(self.data[start : self.offset], _TYPES[kind]).tolist()
        try:
            return list(map(float if kind == "real" else int, self.data[start : self.offset]))
        except ValueError as error:
            raise self.damaged(f"has a bad number, {str(error).rpartition(': b')[2][:40]}") from None

    def one(self, kind: str) -> Any:
        return self.read(kind, 1)[0]

    def count_line(self) -> int:
        """Format 2.2 writes a section's count as text, even in a binary file."""
        if not self.binary:
            return self.one("size")
        match = re.match(rb"(\d{1,12})\n", self.data)
        if not match:
            raise self.damaged("has no count")
        self.offset = match.end()
        return int(match[1])

    def finish(self) -> None:
        if self.data[self.offset :] not in ([], b"", b"\n"):
            raise self.damaged("holds more than its counts say")


def _find(data: bytes, name: str) -> bytes | None:
    starts = list(re.finditer(rb"\$%b[ \t]*\r?\n" % name.encode(), data))
    if len(starts) > 1:
        raise InputError(f"has {len(starts)} ${name} sections; keep one mesh in a file")
    end = data.find(b"$End" + name.encode(), starts[0].end()) if starts else -1
    return data[starts[0].end() : end] if end >= 0 else None


class _Reader:
    def __init__(self, data: bytes, binary: bool, tag_type: str) -> None:
        self.data, self.binary, self.tag_type, self.mesh = data, binary, tag_type, LineMesh()
        count, *lines = decode(_find(data, "PhysicalNames") or b"0").strip().split("\n")
        matches = [re.fullmatch(r'\s*(\d)\s+(\d{1,12})\s+"(.*)"\s*', line) for line in lines if line.strip()]
        self.names = {(int(m[1]), int(m[2])): m[3].strip() for m in matches if m}
        if count.strip() != str(len(self.names)) or not all(matches):
            raise InputError('$PhysicalNames must hold a count, then lines such as 1 5 "arm"; save it again')

    def section(self, name: str) -> _Section:
        return _Section(self.data, name, self.binary)

    def add_node(self, tag: int, position: list[float]) -> None:
        if tag in self.mesh.nodes or not all(abs(x) < 1e100 for x in position):
            raise InputError(f"node {tag} is given twice or is not finite; save the mesh again from gmsh")
        self.mesh.nodes[tag] = tuple(position)

    def add_cell(self, section: _Section, kind: int, entity: int, groups: list[int]) -> None:
        if kind not in _NODES_PER_CELL:
            raise InputError(f"has cells of type {kind}, which are not lines; mesh only the curves (gmsh -1)")
        nodes = section.read(self.tag_type, _NODES_PER_CELL[kind])
        if missing := [node for node in nodes if node not in self.mesh.nodes]:
            raise section.damaged(f"uses node {missing[0]}, which is not in $Nodes")
        dimension, word = (0, "point") if kind == _POINT else (1, "curve")
        names = tuple(self.names.get((dimension, abs(tag))) or f"{word}{abs(tag)}" for tag in groups if tag)
        if kind == _POINT:
            for name in names:
                self.mesh.points.setdefault(name, set()).add(nodes[0])
        else:
            self.mesh.lines.append(Line((nodes[0], *nodes[2:], nodes[1]), entity, names))

    def read_2(self) -> LineMesh:
        nodes, cells = self.section("Nodes"), self.section("Elements")
        for _ in range(nodes.count_line()):
            self.add_node(nodes.one("int"), nodes.read("real", 3))
        nodes.finish()
        left = cells.count_line()
        while left > 0:
            kind, count, tags = cells.read("int", 3) if self.binary else (0, 1, 0)
            for _ in range(count):
                cells.one("int")
                if not self.binary:
                    kind, tags = cells.read("int", 2)
                group, entity, *_ = *cells.read("int", tags), 0, 0
                self.add_cell(cells, kind, entity, [group])
            left -= max(count, 1)
        cells.finish()
        return self.mesh

    def groups(self) -> dict[tuple[int, int], list[int]]:
        """The physical groups of each point and curve."""
        if b"$PartitionedEntities" in self.data:
            raise InputError("is partitioned; save it whole, since rodfem divides the work itself")
        if b"$Entities" not in self.data and not self.names:
            return {}
        section, groups = self.section("Entities"), {}
        for dimension, count in enumerate(section.read("size", 4)):
            for _ in range(count):
                tag = section.one("int")
                section.read("real", 6 if dimension else 3)
                groups[dimension, tag] = section.read("int", section.one("size"))
                section.read("int", section.one("size") if dimension else 0)
        section.finish()
        return groups

    def read_4(self) -> LineMesh:
        groups, nodes, cells = self.groups(), self.section("Nodes"), self.section("Elements")
        for _ in range(nodes.read("size", 4)[0]):
            dimension, _, parametric = nodes.read("int", 3)
            for tag in nodes.read("size", nodes.one("size")):
                self.add_node(tag, nodes.read("real", 3))
                nodes.read("real", dimension if parametric else 0)
        nodes.finish()
        for _ in range(cells.read("size", 4)[0]):
            dimension, entity, kind = cells.read("int", 3)
            for _ in range(cells.one("size")):
                cells.one("size")
                self.add_cell(cells, kind, entity, groups.get((dimension, entity), []))
        cells.finish()
        return self.mesh


def parse(data: bytes) -> LineMesh:
    binary = re.search(rb"\$MeshFormat\s+\S+ 1 ", data[:4096]) is not None
    if not binary:
        data = decode(data).encode()
    header = (_find(data, "MeshFormat") or b"").split(maxsplit=3)
    if len(header) < 3:
        raise InputError("is not a gmsh mesh; make one with gmsh -1 FILE.geo")
    if header[0] not in (b"4.1", b"2.2", b"2.1", b"2") or (binary and header[2:] != [b"8", b"\1\0\0\0\n"]):
        version = header[0][:10].decode(errors="replace")
        raise InputError(f"has a format ({version}) that is not read; save it as text with -format msh41")
    if header[0] == b"4.1":
        return _Reader(data, binary, "size").read_4()
    return _Reader(data, binary, "int").read_2()
