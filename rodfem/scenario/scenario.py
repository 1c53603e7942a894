"""Scenario files: a model and an analysis, in TOML."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from rodfem.errors import InputError, unknown_name
from rodfem.model.frozen import FrozenDict
from rodfem.model.model import Model
from rodfem.model.values import assign
from rodfem.parallel import Comm
from rodfem.readers.delimited import FilePath, decode, naming, read_bytes
from rodfem.results.result import Result
from rodfem.scenario import analysis as scenario_analysis
from rodfem.scenario import model as scenario_model
from rodfem.scenario.analysis import Analysis, read_analysis, read_planar
from rodfem.scenario.summary import summarize
from rodfem.scenario.tables import Scope, named_files, parse_toml, resolve_parameters, shown, table
from rodfem.storage.outcomes import Differentiated, Outcome

SCENARIO_FORMAT = 1
MAX_BYTES = 5_000_000
_TABLES = ("format", "parameters", *scenario_model.TABLES, *scenario_analysis.TABLES)


@dataclass(frozen=True, eq=False)
class Scenario:
    """A checked scenario. Files that its `text` names are sought from `directory`.

    `overrides` replace values of its [parameters] table; `parameters` holds all the values in force.
    """

    text: str = field(repr=False)
    directory: Path = Path()
    overrides: Mapping[str, float | str] = field(default_factory=dict)
    parameters: Mapping[str, float] = field(init=False)
    model: Model = field(init=False, repr=False)
    analysis: Analysis = field(init=False, repr=False)
    _files: tuple[str, ...] = field(init=False, repr=False)

    def __post_init__(self) -> None:
        if not isinstance(self.text, str) or len(self.text) > MAX_BYTES:
            raise InputError(f"a scenario must be text of at most {MAX_BYTES // 10**6} MB")
        if not isinstance(self.overrides, Mapping):
            raise InputError(f"parameters must be a dict such as {{'a': 2.0}}, not {shown(self.overrides)}")
        document = parse_toml(self.text)
        assign(self, _files=tuple(named_files(document)))
        version = document.get("format", SCENARIO_FORMAT)
        if isinstance(version, bool) or version != SCENARIO_FORMAT:
            raise InputError(
                f"format = {shown(version)} is not known: this rodfem reads format = {SCENARIO_FORMAT}; "
                "correct it, or upgrade rodfem"
            )
        for name in document:
            if name not in _TABLES:
                raise unknown_name("table", name, _TABLES)
        with naming("[parameters]"):
            parameters = resolve_parameters(table(document.get("parameters", {})), self.overrides)
        scope = Scope(parameters, Path(self.directory).expanduser().absolute())
        model = scenario_model.read_model(document, scope, read_planar(document, scope))
        assign(
            self,
            directory=scope.directory,
            overrides=FrozenDict(self.overrides),
            parameters=FrozenDict(parameters),
            model=model,
            analysis=read_analysis(document, model, scope.on(scenario_model.implied_length(model.rods))),
        )

    def with_parameters(self, parameters: Mapping[str, float | str]) -> "Scenario":
        """The same scenario with other values for some parameters; formulas of them follow."""
        return Scenario(self.text, self.directory, {**self.overrides, **parameters})

    def run(
        self,
        comm: Comm | None = None,
        progress: Callable[[float], object] | None = None,
        *,
        frames: int | None = None,
    ) -> Any:
        """Collective: a Result, or Modes, or with [gradient] the result with its value and gradient.

        A dynamic run calls `progress` with the time after each step. If the scenario has no
        frame_rate, it keeps the reported times, the end, and `frames` more at even intervals.
        With [gradient] it keeps only the reported times and the end.
        """
        analysis, settings = self.analysis, {**self.analysis.settings, "comm": comm}
        if analysis.duration is not None:
            settings["progress"] = progress
            if frames:
                settings.setdefault("frame_rate", frames / analysis.duration)
        if analysis.objective is not None:
            # The adjoint takes frames only where steps end, and `frame_rate` interpolates within them.
            settings.pop("frame_rate", None)
            return self._gradient(analysis.objective, settings)
        if not analysis.from_equilibrium:
            return _solver(analysis.kind)(self.model, **settings)
        start = _solver("static")(self.model, comm=comm)
        result = _solver("dynamic")(self.model, start=start, **settings)
        timing = {name: result.facts[name] + start.facts[name] for name in ("setup_seconds", "solve_seconds")}
        return replace(result, facts={**result.facts, **timing})

    def _gradient(self, objective: str, settings: dict[str, Any]) -> Differentiated:
        from rodfem.analyses.gradients import gradient

        def build(values: Mapping[str, float]) -> Model:
            # A parameter that is a formula of others must go on following them.
            return self.with_parameters({k: v for k, v in values.items() if v != self.parameters[k]}).model

        values = {name: self.parameters[name] for name in self.analysis.varied}
        found = gradient(build, values, objective, **settings)
        for name in values if self.analysis.duration is not None else ():
            if slope := self._duration_slope(name):
                found.gradient[name] += slope * _final_rate(found.result[-1], objective)
        return found

    def _duration_slope(self, name: str) -> float:
        """A duration such as "3*T" moves the final state when T changes."""
        document, value = parse_toml(self.text), self.parameters[name]
        nudge, durations = 1e-6 * (abs(value) or 1.0), []
        for changed in (value + nudge, value - nudge):
            parameters = resolve_parameters(document["parameters"], {**self.overrides, name: changed})
            scope = Scope(parameters, self.directory)
            duration = scope.value("duration", document["analysis"]["duration"])
            if not isinstance(duration, float):
                duration = duration(L=scenario_model.read_model(document, scope, False).rods[0].length)
            durations.append(duration)
        return float(durations[0] - durations[1]) / (2 * nudge)

    def _source(self) -> dict[str, Any]:
        """What a result file keeps, so that it needs neither the scenario's file nor those that it names."""
        files = {name: np.frombuffer((self.directory / name).read_bytes(), np.uint8) for name in self._files}
        values = {"overrides": dict(self.overrides), "parameters": dict(self.parameters)}
        return {"text": self.text, **values, "files": files}

    def summary(self, outcome: Outcome) -> dict[str, Any]:
        """What [report] asks of the outcome of `run`, as plain data for JSON."""
        return summarize(outcome, self.analysis.times, self.analysis.stations)


def _solver(kind: str) -> Callable[..., Any]:
    """Imported late: a run in time need not wait for the others' sparse algebra."""
    if kind == "dynamic":
        from rodfem.analyses.dynamics import simulate

        return simulate
    from rodfem.analyses.continuation import follow_path, solve_buckling
    from rodfem.analyses.modes import solve_modes
    from rodfem.analyses.statics import solve_static

    solvers: dict[str, Callable[..., Any]] = {"static": solve_static, "modes": solve_modes}
    return (solvers | {"buckling": solve_buckling, "path": follow_path})[kind]


def _final_rate(last: Result, objective: str) -> float:
    point, _, axis = objective.rpartition(".")
    if point != "center_of_mass":
        name, _, end = point.rpartition(".")
        velocity = last.rod(name).velocity(last.rod(name).length if end == "end" else 0.0)[0]
    elif last.mass > 0:
        velocity = last.momentum[0] / last.mass
    else:
        velocity = last.layout.mean(lambda name, s: last.rod(name).velocity(s))[0]
    return float(velocity["xyz".index(axis)])


def load_scenario(path: FilePath, parameters: Mapping[str, float | str] | None = None) -> Scenario:
    """The scenario in a TOML file of up to 5 MB, with other values for some of its parameters."""
    with naming(path):
        text = decode(read_bytes(path, MAX_BYTES))
        return Scenario(text, Path(path).parent, {} if parameters is None else parameters)
