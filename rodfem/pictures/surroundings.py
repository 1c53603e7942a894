"""The ground and the obstacles of a scenery, as parts to draw."""

from typing import Any

import numpy as np

from rodfem import lie
from rodfem.lie import Array
from rodfem.pictures.parts import Part

_GROUND, _GRID, _OBSTACLE = "#efebe1", "#d9d3c4", "#a9b4c0"


def elevation(ground: dict[str, Any], xy: Array) -> Array:
    """Beyond the samples of a relief, its edge carries on."""
    z = ground["height"] + xy @ np.array(ground["slope"])
    if relief := ground["relief"]:
        from scipy.interpolate import interpn

        x, y = relief["x"], relief["y"]
        z = z + interpn((x, y), np.asarray(relief["z"]), np.clip(xy, (x[0], y[0]), (x[-1], y[-1])))
    return z


def round_step(least: float) -> float:
    decade = 10 ** np.floor(np.log10(least))
    return float(next(m * decade for m in (1, 2, 5, 10) if m * decade >= least))


def ground_parts(ground: dict[str, Any], low: Array, high: Array, size: float) -> list[Part]:
    """A ruled floor under the box from `low` to `high`. The ruling shows motion when the camera follows."""
    margin, bumpy = (0.45 if ground["relief"] else 2.0) * size, bool(ground["relief"])
    step = round_step(max(size / 10, (high - low)[:2].max() / (40 if bumpy else 200)))
    fine = 5 if bumpy else 1
    xs, ys = (
        step / fine * np.arange(fine * np.floor((a - margin) / step), fine * np.ceil((b + margin) / step) + 1)
        for a, b in zip(low[:2], high[:2])
    )
    xy = np.stack(np.meshgrid(xs, ys, indexing="ij"), axis=-1).reshape(-1, 2)
    points, index = np.c_[xy, elevation(ground, xy)], np.arange(len(xy)).reshape(len(xs), len(ys))
    lines = [i[::fine] if bumpy else i[:, [0, -1]] for i in (index, index.T)]
    ruled = [np.c_[i[:, :-1].ravel(), i[:, 1:].ravel()] for i in lines]
    index = index if bumpy else index[np.ix_([0, -1], [0, -1])]
    a, b, c, d = (i.ravel() for i in (index[:-1, :-1], index[1:, :-1], index[1:, 1:], index[:-1, 1:]))
    lift = np.array([0, 0, 1e-3 * size])
    return [
        Part("ground", points - 2 * lift, np.r_[np.c_[a, b, c], np.c_[a, c, d]], _GROUND, lit=bumpy),
        Part("grid", points - lift, np.concatenate(ruled), _GRID, width=1.0),
    ]


def shadow(part: Part, ground: dict[str, Any], radius: float, size: float) -> Part:
    def cast(i: int) -> Array:
        points = part.at(i)
        height = np.minimum(points[:, 2] - elevation(ground, points[:, :2]), 3 * radius)
        xy = points[:, :2] + height[:, None] * (0.6, -0.7)
        return np.c_[xy, elevation(ground, xy) - 2e-4 * size]

    return Part("shadow", cast, part.cells, "#cbc4b4", lit=False)


def _surface(obstacle: dict[str, Any], low: Array, high: Array) -> Any:
    """Made about the origin at unit size and then placed, since VTK's sources round to single precision."""
    import pyvista

    kind, radius, center = (
        obstacle["kind"],
        obstacle.get("radius"),
        np.array(obstacle.get("center", (0, 0, 0))),
    )
    if kind == "triangle_mesh":
        return pyvista.PolyData.from_regular_faces(obstacle["points"], obstacle["triangles"])
    if kind == "box":
        surface = pyvista.Cube()
        surface.points = center + (surface.points * obstacle["size"]) @ lie.axes(
            lie.exp(obstacle["rotation"])
        )
        return surface
    if kind == "sphere":
        surface = pyvista.Sphere(radius=1.0, theta_resolution=36, phi_resolution=24)
    elif kind == "capsule":
        chord = np.subtract(obstacle["end"], obstacle["start"])
        center, length = obstacle["start"] + chord / 2, np.linalg.norm(chord)
        surface = pyvista.Capsule(
            direction=chord / length, radius=1.0, cylinder_length=length / radius, resolution=16
        )
    else:  # endless, so drawn as far as the rods reach
        axis = np.array(obstacle["axis"])
        center = center + axis * (((low + high) / 2 - center) @ axis)
        height = (high - low) @ abs(axis) / radius + 3
        surface = pyvista.Cylinder(
            direction=axis, radius=1.0, height=height, resolution=36, capping=kind == "peg"
        )
    surface.points = center + radius * np.array(surface.points, dtype=float)
    return surface


def obstacle_part(obstacle: dict[str, Any], low: Array, high: Array, times: Array) -> Part:
    surface = (
        _surface(obstacle, low, high).triangulate().compute_normals(split_vertices=True, feature_angle=40)
    )
    shift = np.stack(
        [np.interp(times, obstacle["times"], x) for x in np.transpose(obstacle["path"])], axis=-1
    )
    opacity = {"pipe": 0.25, "triangle_mesh": 0.6}.get(obstacle["kind"], 1.0)
    points = np.array(surface.points, dtype=float)
    return Part(
        obstacle["kind"], points, np.array(surface.regular_faces), _OBSTACLE, shift=shift, opacity=opacity
    )
