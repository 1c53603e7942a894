"""Run a scenario over a grid of parameters, into one table."""

import argparse
import hashlib
import json
import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from rodfem.cli import console, inputs
from rodfem.errors import InputError, unknown_name

if TYPE_CHECKING:
    from rodfem.scenario.scenario import Scenario

TABLE = "sweep.csv"
_MOST_VALUES = 1_000_000
_GAIT = ("speed", "heading", "turn_rate", "power", "cost_of_transport")


def _variation(text: str) -> tuple[str, list[float]]:
    name, _, given = text.partition("=")
    try:
        if ":" in given:
            start, stop, count = given.split(":")
            if not 2 <= (n := int(count)) <= _MOST_VALUES:
                raise argparse.ArgumentTypeError(f"the count in {text!r} must be from 2 to {_MOST_VALUES:,}")
            values = [
                float(f"{(float(start) * (n - 1 - i) + float(stop) * i) / (n - 1):.15g}") for i in range(n)
            ]
        else:
            values = [float(value) for value in given.split(",")]
        if all(map(math.isfinite, values)):
            return name.strip(), values
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} must be NAME=a,b,c or NAME=start:stop:count, with numbers")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", type=inputs.path, help="a TOML scenario")
    parser.add_argument(
        "--vary",
        metavar="NAME=VALUES",
        type=_variation,
        action="append",
        required=True,
        help="a parameter's values, as a,b,c or start:stop:count; repeat it for all combinations",
    )
    inputs.add_set_option(parser)
    parser.add_argument("--out", metavar="DIR", type=inputs.path, required=True, help=f"write {TABLE} here")
    parser.add_argument("--keep", action="store_true", help="also save each run's result, beside the table")
    parser.add_argument("--overwrite", action="store_true", help="start afresh, and replace an earlier table")


def _flat(name: str, value: Any, labels: str = "") -> Iterator[tuple[str, float]]:
    if isinstance(value, dict):
        for key, entry in value.items():
            yield from _flat(f"{name}.{key}", entry, labels)
    elif isinstance(value, list):
        for label, entry in zip(labels or range(len(value)), value):
            yield from _flat(f"{name}.{label}", entry)
    else:
        yield name, value


def measures(scenario: "Scenario", keep: bool) -> dict[str, Any]:
    """Runs the scenario: the gait, and the numbers of its summary and of that one's last sample."""
    from rodfem.results.result import result_of

    outcome, analysis = scenario.run(frames=inputs.FRAMES), scenario.analysis
    summary = scenario.summary(outcome)
    row: dict[str, Any] = {"file": outcome} if keep else {}
    if analysis.duration is not None:
        from rodfem.experiments.gait import gait

        times = sorted(set(analysis.times or ()))
        found = gait(result_of(outcome), *(times[-2:] if len(times) > 1 else ()))
        row |= {name: vars(found)[name] for name in _GAIT}
    sample = summary.pop("samples")[-1]
    for name, rod in sample.pop("rods").items():
        for station, position in zip(analysis.stations, rod["positions"]):
            label = "start" if station == 0 else "end" if station == 1 else f"{station:.12g}"
            row.update(_flat(f"{name}.{label}", position, "xyz"))
    for name, value in (sample.pop("reactions") | sample).items():
        row.update(_flat(name, value, "xyz"))
    for name, value in summary.items():
        row.update(_flat(name, value) if name != "format" else ())
    return row


def execute(options: argparse.Namespace) -> int:
    from rodfem.experiments.sweeps import ERROR_COLUMN, sweep

    scenario, grid = inputs.read_scenario(options.file, options), dict(options.vary)
    names = [name for name, _ in (*options.vary, *options.set)]
    for name in grid:
        if name not in scenario.parameters:
            raise unknown_name("parameter", name, scenario.parameters)
        if names.count(name) > 1:
            raise InputError(f"{name} is given twice; keep one --vary for it, and no --set")

    def run(**parameters: float) -> dict[str, Any]:
        row = measures(scenario.with_parameters(parameters), options.keep)
        return {f"result.{name}" if name in parameters else name: value for name, value in row.items()}

    # A sweep resumes only under the same function name, so the name stands for the scenario.
    source = json.dumps([scenario.text, dict(scenario.overrides), *["keep"] * options.keep], sort_keys=True)
    run.__name__ = f"scenario {hashlib.sha256(source.encode()).hexdigest()}"
    errors = sweep(run, grid, options.out / TABLE, overwrite=options.overwrite)[ERROR_COLUMN]
    failed = [message for message in errors if message]
    console.say(f"wrote {options.out / TABLE}: {len(errors)} runs, of which {len(failed)} failed")
    if len(failed) == len(errors):
        return console.fail(f"every run failed; the first said: {failed[0]}")
    if failed:
        console.note(f"warning: the first run that failed said: {failed[0]}")
    return 0
