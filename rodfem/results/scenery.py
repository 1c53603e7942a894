"""What surrounds the rods, as plain data for JSON, so that a result can be drawn without its model."""

from typing import Any

import numpy as np

SCENERY_FORMAT = 1
#: The most triangles kept of a surface, and the samples of a path, a route and each side of a relief.
MAX_TRIANGLES, _PATH, _ROUTE, _RELIEF = 20_000, 401, 97, 129
_REACH = 2.5  # rod lengths around the start, over which a relief is sampled


def _sampled(values: Any, s: Any, t: Any, length: float) -> list[Any]:
    zero = np.zeros(np.broadcast(s, t).shape)
    return np.stack([zero + value(s, t, length) for value in values], axis=-1).tolist()


def _relief(relief: Any, rods: Any) -> dict[str, Any]:
    import ufl

    start = np.concatenate(
        [(rod.initial or rod.shape).poses(np.linspace(0, rod.length, 9))[0] for rod in rods]
    )
    reach = _REACH * max(rod.length for rod in rods)
    xs, ys = (np.linspace(axis.min() - reach, axis.max() + reach, _RELIEF).tolist() for axis in start.T[:2])
    columns, rows = [ufl.as_ufl(x) for x in xs], [ufl.as_ufl(y) for y in ys]
    return {"x": xs, "y": ys, "z": [[float(relief(x, y)) for y in rows] for x in columns]}


def _ground(ground: Any, rods: Any) -> dict[str, Any]:
    length = rods[0].length
    return {
        "height": float(ground.height(0.0, 0.0, length)),
        "slope": _sampled(ground.slope, 0.0, 0.0, length),
        "relief": _relief(ground.relief, rods) if ground.relief else None,
    }


def _floor(rods: Any) -> dict[str, Any]:
    """`Friction` holds centre lines in a plane; the floor that they seem to lie on is a radius lower."""
    lowest = []
    for rod in rods:
        s = np.linspace(0, rod.length, 33)
        radius = 0.0 if rod.section is None else np.max(rod.radius_at(s))
        lowest.append((rod.initial or rod.shape).poses(s)[0][:, 2].min() - radius)
    return {"height": float(min(lowest)), "slope": [0.0, 0.0], "relief": None}


def _obstacle(obstacle: Any, length: float, duration: float) -> dict[str, Any]:
    from rodfem.model import obstacles as known

    kinds = {"pipe": known.Pipe, "peg": known.Peg, "sphere": known.Sphere, "capsule": known.Capsule}
    kinds |= {"box": known.Box, "triangle_mesh": known.TriangleMesh}
    entry: dict[str, Any] = {
        "kind": next((k for k, kind in kinds.items() if isinstance(obstacle, kind)), None)
    }
    for name in ("center", "radius", "axis", "start", "end", "size", "rotation"):
        if hasattr(obstacle, name):
            entry[name] = np.asarray(getattr(obstacle, name), dtype=float).tolist()
    if entry["kind"] == "triangle_mesh":
        surface = obstacle.surface
        if surface.n_cells > MAX_TRIANGLES:
            surface = surface.decimate(1 - MAX_TRIANGLES / surface.n_cells)
        entry |= {"points": surface.points.tolist(), "triangles": surface.regular_faces.tolist()}
    moving = duration > 0 and any(value.uses_time for value in obstacle.path)
    times = np.linspace(0.0, duration, _PATH if moving else 1)
    return entry | {"times": times.tolist(), "path": _sampled(obstacle.path, 0.0, times, length)}


def _routes(actuator: Any, rod: Any, sides: tuple[int, ...]) -> list[dict[str, Any]]:
    start, end = actuator.span(rod.length)
    s = np.linspace(start, end, _ROUTE)
    offset = np.array(_sampled(actuator.offset, s, 0.0, rod.length))
    return [{"rod": rod.name, "s": s.tolist(), "offset": (side * offset).tolist()} for side in sides]


def scenery_of(model: Any, duration: float) -> dict[str, Any]:
    """The grounds, the obstacles with their paths from t = 0 to `duration`, and the tendon routes."""
    from rodfem.model.ground import Friction, Ground
    from rodfem.model.muscles import HillMuscles, Tendon
    from rodfem.model.obstacles import Obstacle

    scenery: dict[str, Any] = {"format": SCENERY_FORMAT, "grounds": [], "obstacles": [], "tendons": []}
    lying = []
    for component in (*model.loads, *model.actuators):
        rods = model.rods_of(component)
        if isinstance(component, Ground):
            scenery["grounds"].append(_ground(component, rods))
        elif isinstance(component, Friction):
            lying += rods
        elif isinstance(component, Obstacle):
            scenery["obstacles"].append(_obstacle(component, rods[0].length, float(duration)))
        elif isinstance(component, Tendon | HillMuscles):
            scenery["tendons"] += _routes(
                component, rods[0], (1,) if isinstance(component, Tendon) else (1, -1)
            )
    if lying and not scenery["grounds"]:
        scenery["grounds"].append(_floor(lying))
    return scenery
