"""The fields that colour a rod, and their colour scales."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib import colormaps, rcParams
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


#: A result, the arc lengths to colour on its rods, and the result that a displacement is from, if any.
Subject = tuple[Result, Mapping[str, Array], Result | None]


@dataclass(frozen=True)
class Coloring:
    """`values` holds (frames, stations) for each rod that has the field. `palette` is a user's choice."""

    label: str
    values: dict[str, Array]
    limits: tuple[float, float]
    palette: Colormap | None = None

    @property
    def digits(self) -> int:
        """Enough to tell the limits apart."""
        return 3 + int(np.ceil(np.log10(max(1.0, np.abs(self.limits).max() / np.ptp(self.limits)))))

    @property
    def colormap(self) -> Colormap:
        if self.palette is not None or self.limits[0] != -self.limits[1]:
            return colormaps.get_cmap(self.palette or rcParams["image.cmap"])
        colors = ["#123f8c", "#3f9bd0", "#e8dfc0", "#f08a3c", "#a8172b"]
        return LinearSegmentedColormap.from_list("signed", colors)


def palette_of(colormap: object) -> Colormap | None:
    if colormap is None or isinstance(colormap, Colormap):
        return colormap
    if not isinstance(colormap, str) or colormap not in colormaps:
        raise unknown_name("colormap", colormap, colormaps)
    return colormaps[colormap]


def _bending(subjects: Sequence[Subject]) -> str:
    """Curvature keeps its sign where all of it is about one axis."""
    strains = (result.rod(name).strain(s) for result, stations, _ in subjects for name, s in stations.items())
    about = np.max([abs(strain[..., 1:3]).max(axis=(0, 1)) for strain in strains], axis=0)
    return "curvature" if about.min() > 1e-3 * about.max() else f"curvature{3 - about[::-1].argmax()}"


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


def coloring(subjects: Sequence[Subject], field: str | Field) -> list[Coloring]:
    """One for each subject, all on one scale. The model's own names come before the built-in ones."""
    found, mine = list[dict[str, Array]](), False
    for result, stations, rest in subjects:
        own = _own(result.layout)
        if not callable(field) and field not in (*own, *FIELDS):
            raise unknown_name("field", field, [*own, *FIELDS])
        if mine := isinstance(field, str) and field in own:
            label, values = str(field), _own_values(result, *own[str(field)], stations)
        else:
            field = _bending(subjects) if field == "curvature" and not found else field
            label, function = (
                FIELDS[field] if isinstance(field, str) else (getattr(field, "__name__", ""), field)
            )
            values = {name: _values(result, name, s, function, rest) for name, s in stations.items()}
        found.append(values)
    every = [array for values in found for array in values.values()]
    # The zero of a user's field, such as a temperature, may be far away and mean nothing.
    limits = _limits(min(v.min() for v in every), max(v.max() for v in every), from_zero=not mine)
    return [Coloring(label.strip("<>").replace("_", " "), values, limits) for values in found]
