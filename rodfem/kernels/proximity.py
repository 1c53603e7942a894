"""The tables that the compiled search for contacts works on. They mirror the structures of its C."""

import ctypes
from typing import Any, cast

import numpy as np

from rodfem.basis import lobatto
from rodfem.kernels.compiler import compile_files
from rodfem.kernels.group import pointers
from rodfem.lie import Array, Indices

KINDS = ("round", "pipe", "box", "cylinder", "triangle")
CIRCLE, RIBBON, ELLIPSE, CORNERED, SHARP, RAIL = range(6)
START_CAP, END_CAP, MIDDLE = 1, 2, 4
PIECE_SOLID, PIECE_PIECE, SOLID_BODY = range(3)
SKIN = ("give", "contact_load", "contact_time", "creep_speed", "creep_length", "length", "weight")
#: The places, from -1 to 1, at which a piece is sampled; and from values there to powers.
POINTS = 2 * lobatto(5)[0] - 1
FIT = np.linalg.inv(np.vander(POINTS, increasing=True))
_MOST_NODES = 11
_LINE_SIZE = 73


def _fields(names: str, kind: Any = float, shape: Any = ()) -> list[tuple[str, Any, Any]]:
    return [(name, kind, shape) for name in names.split()]


SOLID = np.dtype(
    _fields("center", float, 3)
    + _fields("axes", float, (3, 3))
    + _fields("half", float, 3)
    + _fields("radius reach")
    + _fields("kind piece", np.int64)
)
PIECE = np.dtype(
    _fields("home forward offset across outward", float, (5, 3))
    + _fields("radius bore", float, 5)
    + _fields("xi s", float, 2)
    + _fields(f"guard {' '.join(SKIN)}")
    + _fields("first count object key outline ends previous", np.int64)
)
_SIDE = np.dtype(_fields("arm point heading face", float, 3) + _fields("radius bend lean piece xi"))
#: Its first `MARK` numbers tell a contact again in the next step.
ROW = np.dtype(
    _fields("member key")
    + _fields("normal place", float, 3)
    + _fields("scale gap")
    + _fields("side", _SIDE, 2)
    + _fields("forward", float, 3)
    + _fields(f"sign s {' '.join(SKIN)}")
    + _fields("basis", float, (2, _MOST_NODES))
)
MARK, ROW_SIZE = 9, ROW.itemsize // 8


def column(name: str, side: int = 0) -> int:
    """Of a number or a vector in a row."""
    sides: Any = _SIDE.fields
    if name in sides:
        return column("side") + (side * _SIDE.itemsize + sides[name][1]) // 8
    return cast(Any, ROW.fields)[name][1] // 8 + side * _MOST_NODES


class _Scene(ctypes.Structure):
    _fields_ = [
        *((name, ctypes.c_long) for name in ("piece_count", "pair_count", "capacity", "followed_count")),
        *((name, ctypes.c_double) for name in ("margin", "share")),
        *pointers("pieces solids pairs nodes busy followed reference lobatto fit balls"),
        *((name, ctypes.c_void_p * 2) for name in ("pose", "shift", "lines")),
        *pointers("rows"),
    ]


class Scene:
    """`poses` of all nodes and `shifts` of all components are for the start and the end of a step.

    Only the pieces that are `followed` are laid out; the rest of those arrays is never touched, and so takes
    no memory. A piece is `busy` if its rod or body touches anything. `margin` is in guards.
    """

    def __init__(
        self, pieces: np.ndarray, nodes: Indices, reference: Array, members: int, margin: float
    ) -> None:
        code, count = compile_files("features.c", "rows.c", "proximity.c"), len(pieces)
        self._place, self._search = (
            code.function(*x, ctypes.c_long) for x in (("place", "pl"), ("search", "p"))
        )
        self._gaps, self._heirs = code.function("gaps", "pp"), code.function("heirs", "llplpp")
        if count and (
            nodes.min() < 0 or nodes.max() >= len(reference) or pieces["count"].max() > _MOST_NODES
        ):
            raise LookupError("a piece has a node that is none")
        self.poses, self.shifts = np.zeros((2, len(reference), 7)), np.zeros((2, members, 3))
        self.balls, self.busy = np.zeros((count, 4)), np.zeros(pieces["object"].max(initial=0) + 1, np.int64)
        self._lines, self._rows = np.zeros((2, count, _LINE_SIZE)), np.zeros((0, ROW_SIZE))
        rules = [[0.0]] + [lobatto(n + 1)[0] for n in range(1, _MOST_NODES)]
        self._scene, self._kept = _Scene(count, margin=margin), dict[str, np.ndarray]()
        self._address = ctypes.addressof(self._scene)
        self._point(
            pieces=pieces,
            nodes=nodes.astype(np.int64),
            reference=reference,
            lobatto=np.array([np.pad(x, (0, _MOST_NODES - len(x))) for x in rules]),
            fit=np.vstack([FIT, POINTS]),
            balls=self.balls,
            busy=self.busy,
        )
        for name, both in (("pose", self.poses), ("shift", self.shifts), ("lines", self._lines)):
            getattr(self._scene, name)[:] = [array.ctypes.data for array in both]

    def _point(self, **arrays: np.ndarray) -> None:
        for name, array in arrays.items():
            self._kept[name] = np.ascontiguousarray(array)
            setattr(self._scene, name, self._kept[name].ctypes.data)

    def follow(self, pieces: Indices) -> None:
        if len(pieces) and not 0 <= pieces.min() <= pieces.max() < self._scene.piece_count:
            raise LookupError("a piece that is none cannot be followed")
        self._point(followed=pieces.astype(np.int64))
        self.followed, self._scene.followed_count = pieces, len(pieces)

    def pair(self, solids: np.ndarray, pairs: Indices) -> None:
        """Take rows of (kind, a, b, member), in rising order of kind, a and member."""
        pieces, kinds = self._scene.piece_count, pairs[:, :1]
        most = np.where(kinds == [[SOLID_BODY, PIECE_PIECE]], [len(solids), pieces], [pieces, len(solids)])
        if (pairs < 0).any() or (pairs[:, 1:3] >= most).any() or (pairs[:, 3] >= self.shifts.shape[1]).any():
            raise LookupError("a pair names a piece or a solid that is none")
        self._point(solids=solids, pairs=pairs.astype(np.int64))
        self._scene.pair_count = len(pairs)

    def place(self, when: int) -> bool:
        """Lay the pieces out in one of the poses. Returns whether any has left its ball."""
        return bool(self._place(self._address, when))

    def bounds(self) -> tuple[Array, Array]:
        """The centres and radii of balls around the pieces that are followed, at both times."""
        lines, own = self._lines, self.followed
        return lines[:, own, :3], lines[:, own, -3] + lines[:, own, -1]

    def search(self) -> tuple[Array, float]:
        """The rows at the end, and the share of the step that goes through nothing."""
        while (count := self._search(self._address)) > len(self._rows):
            self._rows, self._scene.capacity = np.zeros((2 * count, ROW_SIZE)), 2 * count
            self._point(rows=self._rows)
        return self._rows[self._rows[:count, 1].argsort(kind="stable")], self._scene.share

    def gaps(self) -> Array:
        """The least of each pair at the end, in guards."""
        found = np.zeros(self._scene.pair_count)
        self._gaps(self._address, found.ctypes.data)
        return found

    def heirs(self, old: Array, rows: Array) -> Indices:
        """For each row that begins with a mark, the new one that has taken its place, or -1."""
        old, rows, found = np.ascontiguousarray(old), np.ascontiguousarray(rows), np.empty(len(old), np.int64)
        self._heirs(*old.shape, old.ctypes.data, len(rows), rows.ctypes.data, found.ctypes.data)
        return found
