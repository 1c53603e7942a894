"""Plots of results and of sweeps, as matplotlib figures."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure

from rodfem.errors import InputError, unknown_name
from rodfem.fem.layout import RodLayout
from rodfem.model.rod import Place, Rod
from rodfem.parallel import is_first_rank
from rodfem.pictures.fields import Field, coloring, palette_of
from rodfem.pictures.layer import scenery_in
from rodfem.pictures.style import STAMP, Style, check_target
from rodfem.pictures.surfaces import Skin, silhouette, stations
from rodfem.pictures.symbols import body_outlines
from rodfem.pictures.timeline import Timeline, frames_of, is_timed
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
    axes.figure.colorbar(colored, ax=axes).set_label(label, parse_math=False)


def _moments(result: Result, times: Any) -> list[tuple[Timeline, str, float]]:
    """The times asked for, or some frames: each with its words, and an opacity that rises to 1."""
    if times is None:
        some = _thinned(result, 7)
        lines, timed = [Timeline(some[i], Style(), 1) for i in range(len(some))], is_timed(result)
    else:
        lines, timed = (
            [Timeline(result, Style(time=time), 1) for time in Style(times=times).times or ()],
            True,
        )
    return [
        (
            line,
            f"t = {line.times[0]:.4g}" if timed else f"load factor {line.result.load_factors[0]:.3g}",
            alpha,
        )
        for line, alpha in zip(lines, np.linspace(1.0, 0.2, len(lines))[::-1])
    ]


def _next_color(axes: Axes) -> Any:
    """So that each call on the same axes takes the next colour of their cycle."""
    (line,) = axes.plot([], [])
    line.remove()
    return line.get_color()


def _kymograph(
    axes: Axes,
    result: Result,
    *,
    field: str | Field = "curvature",
    rod: Rod | str | None = None,
    colormap: Any = None,
) -> None:
    result = _thinned(result, 1000)
    (clock, label), fields = _clock(result), result.rod(rod or next(iter(result.layout.rods)))
    s = np.linspace(0, fields.length, 161)
    (found,) = coloring([(result, {fields.name: s}, None)], field)
    values = found.values[fields.name]
    look: dict[str, Any] = {"cmap": palette_of(colormap) or found.colormap, "clim": found.limits}
    mesh = axes.pcolormesh(clock, s / s[-1], values.T, shading="gouraud", rasterized=True, **look)
    _color_bar(axes, mesh, found.label)
    axes.set(xlabel=label, ylabel="s / L")


def _profile(
    axes: Axes,
    result: Result,
    *,
    field: str | Field = "curvature",
    rod: Rod | str | None = None,
    times: Any = None,
) -> None:
    moments, color = _moments(result, times), _next_color(axes)
    fields = result.rod(rod or next(iter(result.layout.rods)))
    s = np.linspace(0, fields.length, 161)
    found = coloring([(line.result, {fields.name: s}, None) for line, _, _ in moments], field)
    for (line, words, alpha), one in zip(moments, found):
        axes.plot(s, line.resampled(one.values[fields.name])[0], color=color, alpha=alpha, label=words)
    axes.set(xlabel="s", ylabel=found[0].label)
    if len(moments) > 1:
        axes.legend()


def _plane(axes: Axes, plane: str | None, result: Result) -> list[int]:
    """The two axes named, or those along which the rods spread most."""
    if plane not in (None, "xy", "xz", "yz"):
        raise unknown_name("plane", plane, ("xy", "xz", "yz"))
    points = np.concatenate([_thinned(result, 7).rod(name).position() for name in result.layout.rods], axis=1)
    plane = plane or ("xy", "xz", "yz")[np.ptp(points, axis=(0, 1))[::-1].argmin()]
    axes.set(xlabel=plane[0], ylabel=plane[1])
    axes.set_aspect("equal", adjustable="datalim")
    return ["xyz".index(axis) for axis in plane]


def _true_rods(result: Result) -> dict[str, RodLayout]:
    """Without those that only give a free body its node."""
    carriers = {name for name, at in result.layout.bodies.items() if at.rod == name}
    return {name: rod for name, rod in result.layout.rods.items() if name not in carriers}


def _path(axes: Axes, result: Result, *, plane: str | None = None) -> None:
    pair, color, marks = _plane(axes, plane, result), _next_color(axes), scenery_in(result).get("marks", [])
    for line, _, alpha in _moments(result, None):
        for edge in body_outlines(marks, line, pair):
            axes.plot(*np.r_[edge, edge[:1]].T, color=color, alpha=alpha)
        for name, rod in _true_rods(result).items():
            shape = line.poses(name, np.linspace(0, rod.length, 121))[0][0]
            axes.plot(*shape[:, pair].T, color=color, alpha=alpha, linewidth=2 * rcParams["lines.linewidth"])
    axes.lines[-1].set_label("shape (darker is later)")
    axes.plot(*_thinned(result, 2000).center_of_mass[:, pair].T, label="center of mass")
    axes.legend()


def _outline(axes: Axes, result: Result, *, times: Any = None, plane: str | None = None) -> None:
    pair, color, moments = _plane(axes, plane, result), _next_color(axes), _moments(result, times)
    marks = scenery_in(result).get("marks", [])
    for line, words, alpha in moments:
        edges = body_outlines(marks, line, pair)
        for name, layout in _true_rods(result).items():
            s = stations(layout, 400)
            positions, frames = line.poses(name, s)
            edges.append(silhouette(Skin(layout, s).outline, positions[0], frames[0], pair))
        look: dict[str, Any] = {"facecolor": (color, 0.6 * alpha), "edgecolor": (color, 0.3 + 0.7 * alpha)}
        for edge in edges:
            (patch,) = axes.fill(*edge.T, **look)
        patch.set_label(words)
    if len(moments) > 1:
        axes.legend()


def _energy(axes: Axes, result: Result) -> None:
    (clock, label), ledger = _clock(result), vars(result.energy)
    largest = max(abs(values).max() for values in ledger.values())
    for name, values in ledger.items():
        if name == "remainder":
            axes.plot(clock, values, ":", color=rcParams["axes.edgecolor"], label=name)
        elif abs(values).max() > 1e-9 * largest:
            axes.plot(clock, values, "--" if name in ("actuation", "external") else "-", label=name)
    axes.set(xlabel=label, ylabel="energy")
    axes.legend()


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
            axes.plot(shift, result.load_factors, ".-", label=f"along {axis}")
    for factor in result.facts.get("limit_load_factors", ()):
        axes.axhline(factor, color=rcParams["axes.edgecolor"], linestyle=":", linewidth=0.8)
    axes.set(xlabel=f"displacement of {name} at s = {s:.4g}", ylabel="load factor")
    axes.legend()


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
        axes.plot(across[order], values[order], "o-")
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
    "outline": _outline,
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


def plot(
    outcome: Outcome | Mapping[str, Any],
    kind: str,
    path: FilePath | None = None,
    *,
    ax: Axes | None = None,
    **options: Any,
) -> Figure:
    """A figure in the style of matplotlib's rcParams, which rank 0 also writes to `path` as PNG, PDF or SVG.

    It is drawn in `ax`, if that is given. The kinds, with their options: kymograph (field, rod,
    colormap), profile (field, rod, times), outline (times, plane), path (plane), energy,
    load-displacement (at), and sweep (x, y, value), which takes a mapping of column names to arrays.
    """
    check_request(kind, path)
    if ax is not None and not isinstance(ax, Axes):
        raise InputError(f"ax must be one matplotlib Axes, not a {type(ax).__name__}")
    axes, data = (
        ax or _Plot(layout="constrained").subplots(),
        outcome if kind == "sweep" else frames_of(outcome),
    )
    try:
        inspect.signature(KINDS[kind]).bind(axes, data, **options)
    except TypeError as error:
        known = list(inspect.signature(KINDS[kind]).parameters)[2:]
        raise InputError(f"the {kind} plot: {error}; its options are: {', '.join(known) or 'none'}") from None
    KINDS[kind](axes, data, **options)
    for label in (axes.xaxis.label, axes.yaxis.label):
        # A name with dollar signs stays a name.
        label.set_parse_math(rcParams["text.parse_math"] and "$" not in label.get_text())
    figure: Any = axes.figure.figure
    if path is not None and is_first_rank(data.comm if isinstance(data, Result) else None):
        target = check_target(path, _SUFFIXES)
        with replacing(target, overwrite=True) as scratch:
            figure.savefig(
                scratch, format=target.suffix[1:].lower(), metadata={_SUFFIXES[target.suffix.lower()]: STAMP}
            )
    return figure
