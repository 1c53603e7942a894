"""Plots of results and of sweeps, as matplotlib figures."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from matplotlib import colormaps, rc_context
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure

from rodfem.errors import InputError, unknown_name
from rodfem.model.rod import Place, Rod
from rodfem.parallel import is_first_rank
from rodfem.pictures.fields import Field, coloring
from rodfem.pictures.style import INK, STAMP, check_target
from rodfem.pictures.timeline import frames_of, is_timed
from rodfem.results.result import Result
from rodfem.storage.durable import FilePath, replacing
from rodfem.storage.outcomes import Outcome

#: Each kind of file, and the entry of its metadata that takes the format's version.
_SUFFIXES = {".png": "Comment", ".pdf": "Subject", ".svg": "Description"}
_ACCENT = "#c8452f"


def _thinned(result: Result, most: int) -> Result:
    return result[np.unique(np.linspace(0, len(result) - 1, most).round().astype(int))]


def _clock(result: Result) -> tuple[np.ndarray, str]:
    if len(result) < 2:
        raise InputError("this plot needs more than one frame; run a dynamic or a path analysis")
    return (result.times, "time") if is_timed(result) else (np.arange(len(result)), "step")


def _color_bar(axes: Axes, colored: ScalarMappable, label: str) -> None:
    axes.figure.colorbar(colored, label=label).ax.spines["outline"].set_visible(False)


def _kymograph(
    axes: Axes, result: Result, *, field: str | Field = "curvature", rod: Rod | str | None = None
) -> None:
    result = _thinned(result, 1000)
    (clock, label), fields = _clock(result), result.rod(rod or next(iter(result.layout.rods)))
    s = np.linspace(0, fields.length, 161)
    found = coloring(result, field, {fields.name: s}, None, None)
    look: dict[str, Any] = {"cmap": found.colormap, "clim": found.limits, "rasterized": True}
    mesh = axes.pcolormesh(clock, s / fields.length, found.values[fields.name].T, shading="gouraud", **look)
    _color_bar(axes, mesh, found.label)
    axes.set(xlabel=label, ylabel="s / L")


def _profile(
    axes: Axes, result: Result, *, field: str | Field = "curvature", rod: Rod | str | None = None
) -> None:
    some = _thinned(result, 7)
    fields = some.rod(rod or next(iter(some.layout.rods)))
    s = np.linspace(0, fields.length, 161)
    found = coloring(some, field, {fields.name: s}, None, None)
    names = [f"t = {time:.3g}" for time in some.times]
    if not is_timed(some):
        names = [f"load factor {factor:.3g}" for factor in some.load_factors]
    for values, name, shade in zip(found.values[fields.name], names, np.linspace(0.9, 0.3, len(some))[::-1]):
        axes.plot(s, values, color=colormaps["Blues"](shade), label=name)
    axes.set(xlabel="s", ylabel=found.label)
    if len(some) > 1:
        axes.legend(frameon=False)


def _path(axes: Axes, result: Result, *, plane: str | None = None) -> None:
    if plane not in (None, "xy", "xz", "yz"):
        raise unknown_name("plane", plane, ("xy", "xz", "yz"))
    some = _thinned(result, 7)
    rods = [some.rod(name) for name in result.layout.rods]
    shapes = np.array([rod.position(np.linspace(0, rod.length, 121)) for rod in rods])
    plane = plane or ("xy", "xz", "yz")[np.ptp(shapes, axis=(0, 1, 2))[::-1].argmin()]
    pair = ["xyz".index(axis) for axis in plane]
    for frame, shade in enumerate(np.linspace(0.85, 0.25, len(some))[::-1]):
        for shape in shapes[:, frame]:
            axes.plot(*shape[:, pair].T, color=colormaps["Blues"](shade), linewidth=3, solid_capstyle="round")
    axes.lines[-1].set_label("shape (darker is later)")
    axes.plot(*_thinned(result, 2000).center_of_mass[:, pair].T, color=_ACCENT, label="center of mass")
    axes.set(xlabel=plane[0], ylabel=plane[1])
    axes.set_aspect("equal", adjustable="datalim")
    axes.legend(frameon=False)


def _energy(axes: Axes, result: Result) -> None:
    (clock, label), ledger = _clock(result), vars(result.energy)
    largest = max(abs(values).max() for values in ledger.values())
    for name, values in ledger.items():
        if name == "remainder":
            axes.plot(clock, values, ":", color=INK, label=name)
        elif abs(values).max() > 1e-9 * largest:
            axes.plot(clock, values, "--" if name in ("actuation", "external") else "-", label=name)
    axes.set(xlabel=label, ylabel="energy")
    axes.figure.legend(frameon=False, loc="outside right center")


def _load_displacement(axes: Axes, result: Result, *, at: Place | None = None) -> None:
    if "load_factor" not in result.data or not np.ptp(result.load_factors):
        raise InputError("the load factor of this result does not change; run a path or a buckling analysis")
    if at is None:
        moved = {name: result.rod(name).position() for name in result.layout.rods}
        reach = {name: np.linalg.norm(x - x[0], axis=-1).max(axis=0) for name, x in moved.items()}
        name = max(reach, key=lambda name: reach[name].max())
        s = result.rod(name).s[reach[name].argmax()]
    else:
        name, s = at.rod, at.s
    positions = result.rod(name).position(s)
    shifts = (positions - positions[0]).T
    for axis, shift in zip("xyz", shifts):
        if abs(shift).max() >= 1e-6 * abs(shifts).max():
            axes.plot(shift, result.load_factors, ".-", markersize=4, label=f"along {axis}")
    for factor in result.facts.get("limit_load_factors", ()):
        axes.axhline(factor, color=INK, linestyle=":", linewidth=0.8)
    axes.set(xlabel=f"displacement of {name} at s = {s:.4g}", ylabel="load factor")
    axes.legend(frameon=False)


def _column(table: Mapping[str, Any], name: str) -> np.ndarray:
    if name not in table:
        raise unknown_name("column", name, table)
    try:
        return np.asarray(table[name], dtype=float).ravel()
    except (TypeError, ValueError):
        raise InputError(f"column {name!r} does not hold numbers; choose another") from None


def _sweep(axes: Axes, table: Any, *, x: str, value: str, y: str | None = None) -> None:
    if not hasattr(table, "keys"):
        raise InputError(
            f"a sweep plot needs a mapping of column names to arrays, not a {type(table).__name__}"
        )
    columns = [_column(table, name) for name in (x, y or x, value)]
    if len({len(column) for column in columns}) > 1 or not len(columns[0]):
        raise InputError(f"the columns have {[len(c) for c in columns]} rows; give each as many, and some")
    across, up, values = columns
    axes.set(xlabel=x, ylabel=y or value)
    if y is None:
        order = across.argsort()
        axes.plot(across[order], values[order], "o-", color=_ACCENT)
        return
    (xs, i), (ys, j) = (np.unique(column, return_inverse=True) for column in (across, up))
    if len(set(zip(i, j))) < len(values):
        raise InputError(f"some rows share their {x} and {y}; keep one value of each other parameter")
    if min(len(xs), len(ys)) > 1 and len(xs) * len(ys) <= 1.5 * len(values):
        grid = np.full((len(ys), len(xs)), np.nan)
        grid[j, i] = values
        colored: ScalarMappable = axes.pcolormesh(xs, ys, grid, shading="nearest")
    else:
        colored = axes.scatter(across, up, c=values, s=60)
    if (failed := ~np.isfinite(values)).any():
        axes.plot(across[failed], up[failed], "x", color=_ACCENT)
    _color_bar(axes, colored, value)


KINDS: dict[str, Callable[..., None]] = {
    "kymograph": _kymograph,
    "profile": _profile,
    "path": _path,
    "energy": _energy,
    "load-displacement": _load_displacement,
    "sweep": _sweep,
}


class _Plot(Figure):
    def _repr_png_(self) -> bytes:
        """A notebook shows a figure made without pyplot only if it draws itself."""
        from io import BytesIO

        self.savefig(buffer := BytesIO(), format="png", dpi=100)
        return buffer.getvalue()


def check_request(kind: str, path: FilePath | None) -> None:
    if kind not in KINDS:
        raise unknown_name("plot", kind, KINDS)
    if path is not None:
        check_target(path, _SUFFIXES)


@rc_context({"text.parse_math": False})  # names stay text
def plot(
    outcome: Outcome | Mapping[str, Any], kind: str, path: FilePath | None = None, **options: Any
) -> Figure:
    """A figure, which rank 0 also writes to `path` as PNG, PDF or SVG.

    The kinds, with their options: kymograph and profile (field, rod), path (plane), energy,
    load-displacement (at), and sweep (x, y, value), which takes a mapping of column names to arrays.
    """
    check_request(kind, path)
    figure = _Plot(figsize=(7.2, 4.0), dpi=160, layout="constrained")
    axes, data = figure.subplots(), outcome if kind == "sweep" else frames_of(outcome)
    try:
        inspect.signature(KINDS[kind]).bind(axes, data, **options)
    except TypeError as error:
        known = list(inspect.signature(KINDS[kind]).parameters)[2:]
        raise InputError(f"the {kind} plot: {error}; its options are: {', '.join(known) or 'none'}") from None
    KINDS[kind](axes, data, **options)
    axes.spines[["top", "right"]].set_visible(False)
    if path is not None and is_first_rank(data.comm if isinstance(data, Result) else None):
        target = check_target(path, _SUFFIXES)
        with replacing(target, overwrite=True) as scratch:
            figure.savefig(
                scratch, format=target.suffix[1:].lower(), metadata={_SUFFIXES[target.suffix.lower()]: STAMP}
            )
    return figure
