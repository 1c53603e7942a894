"""Centre lines from files: one from a CSV table, or a network from a gmsh mesh."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import TYPE_CHECKING, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from rodfem.errors import InputError, unknown_name
from rodfem.lie import Array
from rodfem.model.frozen import Entry, FrozenDict
from rodfem.model.rod import Place
from rodfem.model.shapes import MAX_POINTS, Shape, spline
from rodfem.model.values import Value, items, positive
from rodfem.readers import chains, line_mesh
from rodfem.readers.delimited import FilePath, decode, naming, read_bytes
from rodfem.readers.point_tables import PointTable

if TYPE_CHECKING:
    from scipy.interpolate import PchipInterpolator

MAX_BYTES = 50_000_000
_SAME_PLACE = 1e-9  # of the line's size
_SHARPEST_TURN = math.radians(121)  # admits a ring of three points


@dataclass(frozen=True)
class Centerline:
    """A shape, and its radius as a value of s if the file gave one."""

    shape: Shape
    radius: Value | None


class _Names(FrozenDict[Entry]):
    """A read-only mapping that lists its names when asked for another."""

    def __missing__(self, name: str) -> NoReturn:
        raise _UnknownName(str(unknown_name("name", name, self)))


class _UnknownName(InputError, KeyError):
    def __str__(self) -> str:
        return self.args[0]


@dataclass(frozen=True, eq=False)
class Network:
    """Shapes and points by name, and the groups of places that coincide.

    The places refer to rods that have the names of the shapes.
    """

    shapes: Mapping[str, Shape]
    points: Mapping[str, Place]
    junctions: tuple[tuple[Place, ...], ...]


@dataclass(frozen=True, eq=False, repr=False)
class _Radius:
    """Monotone cubics between the samples: smooth, and never outside their range."""

    curve: "PchipInterpolator"

    def __call__(self, s: ArrayLike) -> Array:
        return self.curve(np.clip(s, 0.0, self.curve.x[-1]))

    def __repr__(self) -> str:
        return f"<radius through {len(self.curve.x)} samples>"


def read_centerline(
    path: FilePath,
    *,
    columns: Sequence[str | None] | None = None,
    unit: str | None = None,
    decimal: str | None = None,
    normal: ArrayLike | None = None,
    twist: Value = 0,
    closed: bool | None = None,
) -> Centerline:
    """The spline through the points of a CSV file, in metres. Up to 100,000 points and 50 MB.

    `columns` (each "x", "y", "z", "radius", "diameter" or None), `unit` and `decimal` settle what
    the file leaves in doubt. By default the line is closed if it ends on its first point.
    """
    with naming(path):
        if decimal not in (None, ".", ","):
            raise InputError(f"decimal must be '.' or ',', not {decimal!r}")
        text = decode(read_bytes(path, MAX_BYTES))
        if text.count("\n") > 3 * MAX_POINTS:
            raise InputError(f"has too many lines; the limit is {MAX_POINTS:,} points")
        table = PointTable(text, None if columns is None else items(columns, "columns"), decimal)
        lengths, lines = table.lengths(unit), [row.line for row in table.rows]
        points = np.stack([lengths.get(axis, np.zeros(len(lines))) for axis in "xyz"], axis=1)
        near = _SAME_PLACE * np.ptp(points, axis=0).max()
        new = np.append(True, np.linalg.norm(np.diff(points, axis=0), axis=1) > near)
        for name in lengths.keys() & {"radius", "diameter"}:
            if (step := ~new[1:] & (np.diff(lengths[name]) != 0)).any():
                raise InputError(
                    f"line {lines[np.argmax(step) + 1]} repeats the point before it with another {name}; "
                    "keep one of them, or make two rods for a step"
                )
        points, lines = points[new], list(compress(lines, new))
        lengths = {name: values[new] for name, values in lengths.items()}
        _check_order(points, lines)
        if closed is None:
            closed = bool(np.linalg.norm(points[-1] - points[0]) <= near)
        shape, arcs = spline(points, normal, twist, closed)
        return Centerline(shape, _radius(lengths, lines, arcs))


def _check_order(points: Array, lines: list[int]) -> None:
    if len(points) < 2:
        raise InputError(f"holds one point, on line {lines[0]}; a line needs at least two")
    chords = np.diff(points, axis=0)
    sizes = np.linalg.norm(chords, axis=1)
    back = np.sum(chords[1:] * chords[:-1], axis=1) < math.cos(_SHARPEST_TURN) * sizes[1:] * sizes[:-1]
    if back.any():
        raise InputError(
            f"the points double back at line {lines[np.argmax(back) + 1]}; "
            "list one smooth line in order, and nothing else"
        )


def _radius(lengths: dict[str, Array], lines: list[int], arcs: Array) -> Value | None:
    name = next((name for name in ("radius", "diameter") if name in lengths), None)
    if name is None:
        return None
    radii = lengths[name] * (1.0 if name == "radius" else 0.5)
    if (radii <= 0).any():
        raise InputError(f"line {lines[np.argmax(radii <= 0)]}: the {name} must be greater than zero")
    if np.ptp(radii) == 0:
        return float(radii[0])
    from scipy.interpolate import PchipInterpolator

    return _Radius(PchipInterpolator(arcs, np.resize(radii, len(arcs))))


def _numbered(name: str, parts: Sequence[Entry], into: dict[str, Entry]) -> None:
    for index, part in enumerate(parts, 1):
        key = name if len(parts) == 1 else f"{name}_{index}"
        if key in into:
            raise InputError(f"{key!r} names both a group and a piece of another; rename the group")
        into[key] = part


def read_gmsh(
    path: FilePath,
    *,
    scale: float = 1.0,
    kink_angle: float = math.pi / 4,
    groups: Sequence[str] | None = None,
) -> Network:
    """The physical curves and points of a gmsh line mesh. Up to 100,000 nodes and 50 MB.

    A curve is cut into NAME_1, NAME_2, ... where it forks or has a corner; a turn by more than
    `kink_angle` radians at one node is always a corner. Coordinates are multiplied by `scale`.
    A cell in several physical curves goes to the largest; `groups` names those to read, by priority.
    """
    with naming(path):
        scale, kink_angle = positive(scale, "scale"), positive(kink_angle, "kink_angle")
        chosen = None if groups is None else [str(name) for name in items(groups, "groups")]
        mesh = line_mesh.parse(read_bytes(path, MAX_BYTES))
        if not mesh.lines:
            raise InputError("has no line cells; put the curves in physical groups and mesh them (gmsh -1)")
        merged = chains.merge_nodes(mesh)
        pieces: dict[str, tuple[list[int], bool]] = {}
        for name, links in chains.named_links(mesh, merged, chosen).items():
            found = []
            for chain in chains.trace(links):
                cuts = chains.corners(chain, mesh, links, kink_angle)
                smooth_loop = chain[0] == chain[-1] and not cuts
                found += [(piece, smooth_loop) for piece in chains.cut(chain, cuts)]
            _numbered(name, found, pieces)

        shapes: dict[str, Shape] = {}
        places: dict[int, list[Place]] = defaultdict(list)
        for name, (nodes, closed) in pieces.items():
            with naming(f"curve {name!r}"):
                shapes[name], arcs = spline(scale * np.array([mesh.nodes[n] for n in nodes]), None, 0, closed)
            for node, s in zip(nodes, arcs):
                places[node].append(Place(name, s))
        points: dict[str, Place] = {}
        for name, tags in sorted(mesh.points.items()):
            members = sorted({merged[tag] for tag in tags if merged[tag] in places or not chosen})
            if not all(node in places for node in members):
                raise InputError(f"point {name!r} is on no curve; make it the end of one, or drop its group")
            _numbered(name, [places[node][0] for node in members], points)
        junctions = tuple(tuple(group) for _, group in sorted(places.items()) if len(group) > 1)
        return Network(_Names(shapes), _Names(points), junctions)
