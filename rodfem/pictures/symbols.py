"""The marks of supports, joints, bodies and loads, as parts that move with their places."""

from collections import defaultdict
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from rodfem.lie import Array
from rodfem.pictures.parts import Part, rays
from rodfem.pictures.timeline import Timeline

COLORS = {"supports": "#56616f", "joints": "#e0a526", "bodies": "#8a6fb3", "loads": "#d8432e"}
_OTHER, _COUPLE, _GRAVITY, _BAND = "#c2185b", "#1f8a70", "#6b7685", "#4b3478"
#: Two meridians, in a ball's own edges, which show it turn.
_BANDS = np.array([[[0, 0.06, 0], [0, 0, 1.02], [1.02, 0, 0]], [[0, 0, 0.06], [1.02, 0, 0], [0, 1.02, 0]]])
_SIDES = 16
_TURN = np.linspace(0, np.pi, 9)
#: Strips of (height, radius) to turn about the first axis. Shading is smooth within a strip.
_STRIPS: dict[str, list[Any]] = {
    "sphere": [np.c_[-np.cos(_TURN), np.sin(_TURN)] / 2],
    "cylinder": [[(-0.5, 0), (-0.5, 0.5)], [(-0.5, 0.5), (0.5, 0.5)], [(0.5, 0.5), (0.5, 0)]],
    "band": [[(-0.5, 0.5), (0.5, 0.5)]],
    "cone": [[(-0.5, 0), (-0.5, 0.5)], [(-0.5, 0.5), (0.5, 0)]],
}
Mark = dict[str, Any]
#: A unit solid's name, and its centres (moments, n, 3) and edges (moments, n, 3, 3).
Solids = tuple[str, Array, Array]


@cache
def _unit(shape: str) -> tuple[Array, np.ndarray]:
    """Points and triangles, within the cube of side 1 about the origin."""
    if shape == "box":
        face = np.array([(1, -1, -1), (1, 1, -1), (1, 1, 1), (1, -1, 1)]) / 2
        points = np.concatenate(
            [sign * np.roll(face[::sign], i, axis=1) for i in range(3) for sign in (1, -1)]
        )
        return points, (4 * np.arange(6)[:, None, None] + [(0, 1, 2), (0, 2, 3)]).reshape(-1, 3)
    angles, rings, triangles = 2 * np.pi * np.arange(_SIDES) / _SIDES, list[Array](), []
    for strip in _STRIPS[shape]:
        for number, (height, radius) in enumerate(strip):
            a, b = (_SIDES * (len(rings) - 1) + np.roll(np.arange(_SIDES), -i) for i in (0, 1))
            triangles += [np.c_[a, b, b + _SIDES], np.c_[a, b + _SIDES, a + _SIDES]] if number else []
            rings.append(np.c_[np.full(_SIDES, height), radius * np.cos(angles), radius * np.sin(angles)])
    return np.concatenate(rings), np.concatenate(triangles)


def solids_part(name: str, solids: list[Solids], color: str) -> Part:
    """One part for them all, since a model may have thousands."""
    batches, cells, first = [], [], 0
    for shape in dict.fromkeys(shape for shape, _, _ in solids):
        centers, edges = (np.concatenate([s[i] for s in solids if s[0] == shape], axis=1) for i in (1, 2))
        (points, triangles), count = _unit(shape), centers.shape[1]
        cells.append((first + len(points) * np.arange(count)[:, None, None] + triangles).reshape(-1, 3))
        batches.append((points, centers, edges))
        first += count * len(points)

    def at(i: int) -> Array:
        return np.concatenate([(c[i, :, None] + points @ e[i]).reshape(-1, 3) for points, c, e in batches])

    return Part(name, at, np.concatenate(cells), color, opacity=0.6 if name == "bodies" else 1.0)


def body_outlines(marks: list[Mark], line: Timeline, pair: list[int]) -> list[Array]:
    """The edge of each body that has a size, at the first moment, in the plane of two axes."""
    angles, outlines, solids = (np.arange(240) + 0.5) * np.pi / 120, [], []
    outward = np.c_[np.cos(angles), np.sin(angles)]
    for mark in (mark for mark in marks if mark["group"] == "bodies"):
        if mark.get("true_size"):
            position, axes = (x[0, 0] for x in line.poses(mark["rod"], np.array(mark["s"])))
            edges = (mark["edges"] @ axes)[:, pair]
            # The point that lies furthest in each direction: a corner, but along a solid's round axes.
            reach, round_ = outward @ edges.T, {"sphere": 0, "cylinder": 1}.get(mark["shape"], 3)
            size = np.linalg.norm(reach[:, round_:], axis=1, keepdims=True)
            furthest = np.c_[np.sign(reach[:, :round_]), reach[:, round_:] / np.where(size > 0, size, 1.0)]
            solids.append((position + mark["center"] @ axes)[pair] + furthest @ edges / 2)
        elif solids:  # a body's marks end in its link, and a capsule has three solids
            best = (np.array(solids) * outward).sum(axis=-1).argmax(axis=0)
            outlines.append(np.array(solids)[best, np.arange(len(angles))])
            solids = []
    return outlines


def _arrows(starts: Array, vectors: Array, width: float, heads: int) -> list[Solids]:
    length = np.linalg.norm(vectors, axis=-1, keepdims=True)
    along = vectors / np.where(length > 0, length, 1)
    across = np.cross(along, np.eye(3)[abs(along).argmin(axis=-1)])
    across /= np.maximum(np.linalg.norm(across, axis=-1, keepdims=True), 0.5)  # zero for no arrow
    axes, head = (
        np.stack([along, across, np.cross(along, across)], -2),
        np.minimum(5 * width, length / (1 + heads)),
    )

    def piece(shape: str, end: Array, long: Array, wide: Array) -> Solids:
        return shape, starts + along * (end - long / 2), axes * np.stack([long, wide, wide], axis=-2)

    shaft = piece("cylinder", length - head, length - head, head / 5)
    return [shaft, *(piece("cone", length - 0.8 * i * head, head, 0.6 * head) for i in range(heads))]


def _vectors(mark: Mark, line: Timeline) -> Array:
    stored = np.array(mark["vectors"])
    columns = [np.interp(line.times, mark["times"], c) for c in stored.reshape(len(stored), -1).T]
    return np.stack(columns, axis=-1).reshape(len(line), -1, 3)


def symbol_parts(
    marks: list[Mark], line: Timeline, size: float, radius: Callable[[str, float], float]
) -> list[Part]:
    """The largest arrow of each quantity, over the whole result, is a fifth of `size`."""
    solids: dict[tuple[str, str], list[Solids]] = defaultdict(list)
    factors = line.resampled(line.result.load_factors)[:, None, None]
    links, largest = [], defaultdict[str, float](float)
    for mark in (mark for mark in marks if mark["shape"] == "arrow"):
        most = np.linalg.norm(mark["vectors"], axis=-1).max()
        most *= abs(line.whole.load_factors).max() if mark["rising"] else 1
        largest[mark["quantity"]] = max(largest[mark["quantity"]], most)
    for mark in marks:
        positions, axes = line.poses(mark["rod"], np.array(mark["s"]))
        axes = np.broadcast_to(np.eye(3), axes.shape) if mark.get("world") else axes
        name, own = mark["group"], radius(mark["rod"], mark["s"][0])
        color = COLORS.get(name, _OTHER)
        if mark["shape"] == "link":
            ends, their = line.poses(mark["to"]["rod"], np.array(mark["to"]["s"]))
            links.append((positions, ends + mark["to"]["center"] @ their - positions))
        elif mark["shape"] == "arrow":
            vectors = (_vectors(mark, line)[..., None, :] @ axes)[..., 0, :] * (
                factors if mark["rising"] else 1
            )
            reach = (0.2 if len(mark["s"]) == 1 else 0.1) * size + own
            vectors *= reach / (largest[mark["quantity"]] or 1.0)
            color = _COUPLE if mark.get("couple") else _GRAVITY if mark["quantity"] == "gravity" else color
            solids[name, color] += _arrows(positions, vectors, reach / 22, 2 if mark.get("couple") else 1)
        else:
            unit = 1.0 if mark.get("true_size") else max(own, size / 100)
            center = positions + np.multiply(mark["center"], unit if mark.get("beside") else 1.0) @ axes
            edges = unit * np.array(mark["edges"]) @ axes
            solids[name, color].append((mark["shape"], center, edges))
            if mark.get("banded"):
                solids["bands", _BAND] += [("band", center, band @ edges) for band in _BANDS]
    parts = [solids_part(name, some, color) for (name, color), some in solids.items()]
    if links:
        starts, gaps = (np.concatenate(side, axis=1) for side in zip(*links))
        parts.append(rays("links", starts, gaps, COLORS["supports"]))
    return parts
