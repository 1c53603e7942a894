"""The surfaces of a model's rods and bodies, as short pieces of strands and as solids.

A round rod is one strand of balls. One with two sizes is a ribbon of balls along its longer size, with a
rail on each side of that; a rectangle's rails carry its corners.
"""

from collections.abc import Sequence

import numpy as np

from rodfem import lie
from rodfem.fem.grid import Grid
from rodfem.fem.points import Points
from rodfem.kernels import proximity
from rodfem.kernels.proximity import END_CAP, FIT, KINDS, MIDDLE, PIECE, POINTS, SKIN, SOLID, START_CAP
from rodfem.lie import Array, Indices
from rodfem.model.bodies import RigidBody
from rodfem.model.rod import Rod
from rodfem.model.solids import Convex


def solid_table(parts: Sequence[Convex], piece: int = -1) -> np.ndarray:
    tables = [np.zeros(len(part.center), SOLID) for part in parts]
    for table, part in zip(tables, parts):
        table["center"], table["axes"], table["half"] = part.center, part.axes, part.half
        table["radius"], table["reach"] = part.radius, part.reach
        table["kind"], table["piece"] = KINDS.index(part.kind), piece
    return np.concatenate([np.zeros(0, SOLID), *tables])


def _powers(values: Array) -> Array:
    """Of (pieces, points, ...). A constant has exactly no slope."""
    found = np.einsum("mn,pn...->pm...", FIT, values - values[:, 2:3])
    found[:, 0] = values[:, 2]
    return found


def _of_rod(grid: Grid, rod: Rod) -> tuple[np.ndarray, Indices]:
    """Its pieces, as many to a cell as its degree, and their cells."""
    on, section = grid.rods[rod.name], rod.section
    assert section is not None
    cells, ends = on.cells.repeat(on.degree), np.arange(on.degree)[:, None] + [0, 1]
    pieces = np.zeros(len(cells), PIECE)
    pieces["xi"] = xi = np.tile(ends / on.degree, (len(on.cells), 1))
    points = Points(on, cells, xi[:, :1] + (POINTS + 1) / (2 * on.degree), grid)
    home, axes = points.poses[0], points["frame"].mT
    pieces["s"], pieces["home"], pieces["forward"] = (
        on.arc_length(cells, xi),
        _powers(home),
        _powers(axes[..., 0, :]),
    )
    pieces["weight"], pieces["count"] = np.diff(pieces["s"])[:, 0], on.degree + 1
    if grid.model.release == 1:  # each of its points stood for so many radii
        pieces["weight"] = 0.6 * points["radius"][:, 2]
    for name in SKIN[:-1]:
        pieces[name] = np.broadcast_to(points[name], points.s.shape)[:, 2]
    pieces["ends"], pieces["previous"][1:] = MIDDLE, -1
    pieces["ends"][0] |= START_CAP
    pieces["ends"][-1] |= END_CAP

    halves = points["half_sizes"]
    wide = (halves[:, 2, 0] >= halves[:, 2, 1])[:, None, None]
    a, b = np.moveaxis(np.where(wide, halves, halves[..., ::-1]), -1, 0)[..., None]
    long, short = (np.where(wide, axes[..., i, :], axes[..., 3 - i, :]) for i in (1, 2))
    pieces["guard"], pieces["radius"] = b[:, 2, 0], _powers(b[..., 0])
    pieces["bore"] = _powers(section.bore(points.s, rod.length))
    if (kind := grid.model.outline_of(rod)) == "circle":
        return pieces, cells
    rounding = b if kind == "rectangle" else b**2 / a
    core, strands = np.maximum(a - rounding, 0.0) * long, [pieces.copy() for _ in range(3)]
    strands[2]["across"], strands[2]["outline"] = (
        _powers(core),
        proximity.RIBBON if kind == "rectangle" else proximity.ELLIPSE,
    )
    for rail, side in zip(strands, (-1, 1)):
        rail["offset"], rail["radius"], rail["outline"] = (
            _powers(side * core),
            _powers(rounding[..., 0]),
            proximity.RAIL,
        )
        if kind == "rectangle":
            rail["outline"], rail["across"] = proximity.CORNERED, _powers(b * short)
            rail["outward"] = _powers(side * np.minimum(a, b) * long)
    strands = strands if core.any() else strands[: 2 if kind == "rectangle" else 1]
    return np.concatenate(strands), np.tile(cells, len(strands))


def _of_body(grid: Grid, body: RigidBody) -> tuple[np.ndarray, Array, Array]:
    """A ball around it, which touches nothing, and then its edges; and its centre and axes."""
    rod, shape = grid.model.rod(body.at.rod), body.shape
    position, turn = rod.shape.poses(body.at.s)
    center, axes, edges = position + lie.rotate(turn, body.center), lie.axes(turn), shape.edges(POINTS)
    pieces = np.zeros(1 + len(edges), PIECE)
    pieces["home"][:, 0], pieces["forward"][:, 0], pieces["count"] = center, axes[0], 1
    pieces["guard"], pieces["radius"][:, 0] = shape.thickness, [shape.reach] + [shape.radius] * len(edges)
    scales = body.skin(grid.model) | {"length": rod.length, "weight": 1.0}
    for name in SKIN:
        pieces[name] = scales[name]
    own = pieces[1:]
    own["offset"], own["outline"] = (
        _powers(edges @ axes),
        proximity.CIRCLE if shape.round else proximity.SHARP,
    )
    own["ends"] = {"sphere": START_CAP, "capsule": START_CAP | END_CAP}.get(shape.kind, MIDDLE)
    if shape.kind == "box":
        own["ends"][:4] |= START_CAP | END_CAP
    elif shape.kind == "cylinder":
        own["previous"] = np.where(np.arange(len(own)) % (len(own) // 2), -1, len(own) // 2 - 1)
    return pieces, center, axes


class Skin:
    """The `objects` are those that some components touch: rods, and then bodies.

    `solids` are the bodies' own; `main` marks those that are whole, and no edge. `cells` has each piece's
    cell.
    """

    def __init__(self, grid: Grid, rods: Sequence[Rod], bodies: Sequence[RigidBody]) -> None:
        self.objects: list[Rod | RigidBody] = [*rods, *bodies]
        self.hosts = [rod.name for rod in rods] + [body.at.rod for body in bodies]
        found, solids, pieces, listed = [], [], 0, 0
        for number, part in enumerate(self.objects):
            if isinstance(part, Rod):
                (own, where), held = _of_rod(grid, part), grid.rods[part.name].nodes
                own["key"], own["first"] = pieces + np.arange(len(own)), listed + where * held.shape[1]
            else:
                (own, center, axes), held = (
                    _of_body(grid, part),
                    np.array([grid.node_at(part.at.rod, part.at.s)]),
                )
                own["key"], own["first"] = pieces, listed
                where = np.full(len(own), grid.find(part.at.rod, part.at.s)[0])
                solids.append(solid_table(part.shape.convex(center, axes), pieces))
            own["object"], pieces, listed = number, pieces + len(own), listed + held.size
            found.append((own, held.ravel(), where))
        self.pieces, self.nodes, self.cells = map(np.concatenate, zip(*found))
        self.solids = np.concatenate([np.zeros(0, SOLID), *solids])
        self.main = np.diff(self.solids["piece"], prepend=-1) > 0
        self.of_body = self.pieces["object"] >= len(rods)
        self.hull = self.of_body & (self.pieces["key"] == np.arange(pieces))
        self.starts = np.searchsorted(self.pieces["object"], np.arange(len(self.objects) + 1))

    def outer(self, pieces: Indices) -> Indices:
        """Those of rods, and the hulls of bodies."""
        return pieces[~self.of_body[pieces] | self.hull[pieces]]

    def nodes_of(self, pieces: Indices) -> Indices:
        first, count = self.pieces["first"][pieces, None], self.pieces["count"][pieces, None]
        return np.unique(self.nodes[first + np.minimum(np.arange(count.max(initial=0)), count - 1)])
