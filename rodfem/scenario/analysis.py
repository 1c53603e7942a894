"""What a scenario asks for: its [analysis], [report] and [gradient] tables."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from rodfem.analyses.schemes import SCHEMES
from rodfem.errors import InputError, unknown_name
from rodfem.model.component import choice
from rodfem.model.frozen import FrozenDict
from rodfem.model.model import Model
from rodfem.model.values import count, flag, items, non_negative, number, positive
from rodfem.readers.delimited import naming
from rodfem.scenario.tables import Scope, Table, table, take_kind

TABLES = ("analysis", "report", "gradient")
#: The keys of each kind of analysis, besides `kind` and `planar`.
KINDS = {
    "dynamic": ("duration", "step", "tolerance", "scheme", "frame_rate", "from_equilibrium"),
    "static": ("times", "switch", "evolve", "friction"),
    "modes": ("count",),
    "buckling": (),
    "path": ("limit_points", "until", "switch"),
}
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Analysis:
    """`settings` are keywords of the function that solves it; `times` and `stations` are reported."""

    kind: str
    settings: Mapping[str, Any]
    from_equilibrium: bool = False
    times: tuple[float, ...] | None = None
    stations: tuple[float, ...] = (0.0, 1.0)
    objective: str | None = None
    varied: tuple[str, ...] = ()

    @property
    def duration(self) -> float | None:
        return self.settings.get("duration")


def _some(value: object, name: str) -> list[float]:
    if not (entries := items(value, name)):
        raise InputError(f"{name} is empty; list at least one, or leave it out")
    return [non_negative(entry, name) for entry in entries]


def _up_to(values: list[float], most: float, name: str, limits: str) -> tuple[float, ...]:
    if max(values) > most * (1 + _ROUNDING):
        raise InputError(f"{name} must be {limits}, not {max(values):.12g}")
    return tuple(min(value, most) for value in values)


def _rising(value: object, name: str) -> list[float]:
    times = _some(value, name)
    if times != sorted(times):
        raise InputError(f"{name} must rise, unlike {times}")
    return times


def _scheme(value: object, name: str) -> object:
    choice(value, name, SCHEMES)
    return value


_CHECKS: dict[str, Callable[[object, str], object]] = {
    "duration": positive,
    "step": positive,
    "tolerance": positive,
    "frame_rate": positive,
    "scheme": _scheme,
    "times": _rising,
    "count": count,
    "limit_points": count,
    "until": number,
    "friction": flag,
}


def read_planar(document: Table, scope: Scope) -> bool:
    with naming("[analysis]"):
        return bool(scope.value("planar", table(document.get("analysis", {})).get("planar", False)))


def _settings(given: Table, scope: Scope) -> tuple[str, Table]:
    kind = take_kind(given, KINDS)
    # Elsewhere, `friction` is a coefficient.
    flags = {"friction": given.pop("friction")} if kind == "static" and "friction" in given else {}
    values = scope.read(given, (*KINDS[kind], "planar"), ["duration"] if kind == "dynamic" else []) | flags
    values.pop("planar", None)
    if kind == "path" and not values.keys() & {"limit_points", "until"}:
        raise InputError("say where the path ends: give limit_points, until or both")
    return kind, {key: _CHECKS[key](value, key) if key in _CHECKS else value for key, value in values.items()}


def _times(kind: str, settings: Table, asked: object) -> tuple[float, ...] | None:
    """The times to report, which are added to those that the analysis solves for."""
    times = None if asked is None else _some(asked, "times")
    if kind == "dynamic":
        solved, first = [settings["duration"]], 0.0
    elif "times" in settings:
        solved, first = settings["times"], settings["times"][0]
    else:
        if times and any(times):
            warnings.warn(f"[report] times is ignored: a {kind} analysis has one sample", stacklevel=2)
        return None
    limits = f"from {first:.12g} to the end of the analysis, {solved[-1]:.12g}"
    reported = _up_to(times or solved[-1:], solved[-1], "times", limits)
    if min(reported) < first:
        raise InputError(f"times must be {limits}, not {min(reported):.12g}")
    settings["times"] = tuple(sorted({*solved, *reported}))
    return reported


def _gradient(given: Table, model: Model, scope: Scope) -> Table:
    values = scope.read(given, ("of", "parameters"), ("of", "parameters"))
    points = ["center_of_mass", *(f"{rod.name}.{end}" for rod in model.rods for end in ("start", "end"))]
    choice(values["of"], "quantity for `of`", [f"{point}.{axis}" for point in points for axis in "xyz"])
    if not values["parameters"]:
        raise InputError("parameters is empty; list some of those in [parameters]")
    for name in values["parameters"]:
        if name not in scope.parameters:
            raise unknown_name("parameter", name, scope.parameters)
    return {"objective": values["of"], "varied": tuple(dict.fromkeys(values["parameters"]))}


def read_analysis(document: Table, model: Model, scope: Scope) -> Analysis:
    if "analysis" not in document:
        raise InputError(f"[analysis] is missing; add it, with a kind from: {', '.join(KINDS)}")
    with naming("[analysis]"):
        kind, settings = _settings(table(document["analysis"]), scope)
    from_equilibrium, gradient = settings.pop("from_equilibrium", False), {}
    with naming("[report]"):
        report = scope.read(table(document.get("report", {})), ("times", "stations"))
        times = _times(kind, settings, report.get("times"))
        stations = _some(report.get("stations", (0, 1)), "stations")
        fractions = _up_to(stations, 1.0, "stations", "values of s/L from 0 to 1")
    if "gradient" in document:
        with naming("[gradient]"):
            gradient = _gradient(table(document["gradient"]), model, scope)
            if kind not in ("static", "dynamic") or from_equilibrium:
                raise InputError("it needs a static analysis, or a dynamic one without from_equilibrium")
            if kind == "static" and "times" in settings:
                raise InputError("a static gradient is taken at t = 0; remove times from [analysis]")
    return Analysis(kind, FrozenDict(settings), from_equilibrium, times, fractions, **gradient)
