"""The fields that colour a rod, and their colour scales."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import Colormap, LinearSegmentedColormap

from rodfem.errors import InputError
from rodfem.lie import Array
from rodfem.results.result import Result
from rodfem.results.rod import RodResult

Field = Callable[[RodResult, Array], Array]
_NOISE = 1e-6  # of a field's size


def _size(vectors: Array) -> Array:
    return np.linalg.norm(vectors, axis=-1)


#: Labels, and functions of a rod's result and arc lengths. `displacement` needs more, so it has none.
FIELDS: dict[str, tuple[str, Field | None]] = {
    "curvature": ("curvature", lambda rod, s: _size(rod.strain(s)[..., 1:3])),
    "curvature2": ("curvature about d2", lambda rod, s: rod.strain(s)[..., 1]),
    "curvature3": ("curvature about d3", lambda rod, s: rod.strain(s)[..., 2]),
    "twist": ("twist per length", lambda rod, s: rod.strain(s)[..., 0]),
    "stretch": ("axial strain", lambda rod, s: rod.strain(s)[..., 3]),
    "shear": ("shear strain", lambda rod, s: _size(rod.strain(s)[..., 4:])),
    "tension": ("axial force", lambda rod, s: rod.stress(s)[..., 3]),
    "force": ("internal force", lambda rod, s: _size(rod.stress(s)[..., 3:])),
    "moment": ("internal moment", lambda rod, s: _size(rod.stress(s)[..., :3])),
    "speed": ("speed", lambda rod, s: _size(rod.velocity(s))),
    "contact_force": ("contact force per length", lambda rod, s: _size(rod.contact_force(s))),
    "displacement": ("displacement", None),
    "arc_length": ("arc length", lambda rod, s: s),
}


@dataclass(frozen=True)
class Coloring:
    """`values` holds (frames, stations) for each rod."""

    label: str
    values: dict[str, Array]
    limits: tuple[float, float]

    @property
    def colormap(self) -> Colormap:
        if self.limits[0] != -self.limits[1]:
            return colormaps["viridis"]
        colors = ["#123f8c", "#3f9bd0", "#e8dfc0", "#f08a3c", "#a8172b"]
        return LinearSegmentedColormap.from_list("signed", colors)


def _bending(result: Result, stations: Mapping[str, Array]) -> str:
    """Curvature keeps its sign where all of it is about one axis."""
    about = np.max(
        [abs(result.rod(n).strain(s)[..., 1:3]).max(axis=(0, 1)) for n, s in stations.items()], axis=0
    )
    return "curvature" if about.min() > 1e-3 * about.max() else f"curvature{2 + about.argmax()}"


def _limits(low: float, high: float) -> tuple[float, float]:
    most = max(-low, high)
    if low < -_NOISE * most and high > _NOISE * most:
        return -most, most
    return (min(low, 0.0), max(high, 0.0)) if most else (0.0, 1.0)


def coloring(
    result: Result,
    field: str | Field,
    stations: Mapping[str, Array],
    limits: tuple[float, float] | None,
    rest: Result | None,
) -> Coloring:
    """Displacement is from the last frame of `rest`, or else from the stress-free shape."""
    if field == "curvature":
        field = _bending(result, stations)
    label, function = FIELDS[field] if isinstance(field, str) else (getattr(field, "__name__", ""), field)
    values = {}
    for name, s in stations.items():
        rod, layout = result.rod(name), result.layout.rods[name]
        if function is None:
            home = (
                layout.stress_free(*layout.locate(s))[1] if rest is None else rest.rod(name).position(s)[-1]
            )
            found = _size(rod.position(s) - home)
        else:
            found = np.asarray(function(rod, s), dtype=float)
        if found.shape not in ((len(result), len(s)), s.shape) or not np.isfinite(found).all():
            raise InputError(
                f"the field {label} must give finite values of shape (frames, len(s)), not {found.shape}"
            )
        values[name] = np.broadcast_to(found, (len(result), len(s)))
    found_limits = _limits(min(v.min() for v in values.values()), max(v.max() for v in values.values()))
    return Coloring(label.strip("<>").replace("_", " "), values, limits or found_limits)
