"""The fields that colour a rod, and their colour scales."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import Colormap, LinearSegmentedColormap, is_color_like

from rodfem.errors import InputError, unknown_name
from rodfem.fem.layout import Layout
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
    """`values` holds (frames, stations) for each rod that has the field."""

    label: str
    values: dict[str, Array]
    limits: tuple[float, float]

    @property
    def digits(self) -> int:
        """Enough to tell the limits apart."""
        return 3 + int(np.ceil(np.log10(max(1.0, np.abs(self.limits).max() / np.ptp(self.limits)))))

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


def _limits(low: float, high: float, from_zero: bool) -> tuple[float, float]:
    most = max(-low, high)
    if low < -_NOISE * most and high > _NOISE * most:
        return -most, most
    if not from_zero and high - low > _NOISE * most:
        return low, high
    return (min(low, 0.0), max(high, 0.0)) if most else (0.0, 1.0)


def _own(layout: Layout) -> dict[str, tuple[str, int | None]]:
    """The model's fields and internal states, and their components as `NAME[i]`."""
    found: dict[str, tuple[str, int | None]] = {}
    for name, field in layout.fields.items():
        found[name] = name, None
        found |= {f"{name}[{i}]": (name, i) for i in range(field.shape[0] if field.shape else 0)}
    return found


def is_field(color: object, layout: Layout) -> bool:
    """False for a plain colour. What is neither is refused."""
    known = [*_own(layout), *FIELDS]
    if callable(color) or (isinstance(color, str) and color in known):
        return True
    if not is_color_like(color):
        raise unknown_name("field or colour", color, known)
    return False


def _own_values(
    result: Result, name: str, entry: int | None, stations: Mapping[str, Array]
) -> dict[str, Array]:
    field = result.layout.fields[name]
    values = {rod: result.rod(rod).field(name, s) for rod, s in stations.items() if rod in field.rods}
    if not values:
        raise InputError(f"{name} lives only on {', '.join(field.rods)}; choose such a rod")
    if not field.shape:
        return values
    return {rod: _size(found) if entry is None else found[..., entry] for rod, found in values.items()}


def _values(result: Result, name: str, s: Array, function: Field | None, rest: Result | None) -> Array:
    rod, layout = result.rod(name), result.layout.rods[name]
    if function is None:
        home = layout.stress_free(*layout.locate(s))[1] if rest is None else rest.rod(name).position(s)[-1]
        return _size(rod.position(s) - home)
    found = np.asarray(function(rod, s), dtype=float)
    if found.shape not in ((len(result), len(s)), s.shape) or not np.isfinite(found).all():
        raise InputError(
            f"a field to draw must give finite values of shape (frames, len(s)), not {found.shape}"
        )
    return np.broadcast_to(found, (len(result), len(s)))


def coloring(
    result: Result,
    field: str | Field,
    stations: Mapping[str, Array],
    limits: tuple[float, float] | None,
    rest: Result | None,
) -> Coloring:
    """The model's own names come first. Displacement is from the last frame of `rest`, if there is one."""
    own = _own(result.layout)
    if not callable(field) and field not in (*own, *FIELDS):
        raise unknown_name("field", field, [*own, *FIELDS])
    if isinstance(field, str) and field in own:
        label, values = field, _own_values(result, *own[field], stations)
    else:
        named = _bending(result, stations) if field == "curvature" else field
        label, function = FIELDS[named] if isinstance(named, str) else (getattr(named, "__name__", ""), named)
        values = {name: _values(result, name, s, function, rest) for name, s in stations.items()}
    low, high = min(v.min() for v in values.values()), max(v.max() for v in values.values())
    # The zero of a user's field, such as a temperature, may be far away and mean nothing.
    found = _limits(low, high, from_zero=callable(field) or field not in own)
    return Coloring(label.strip("<>").replace("_", " "), values, limits or found)
