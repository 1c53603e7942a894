"""Run a scenario file."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rodfem.cli import console, inputs, outputs
from rodfem.errors import SolveError

if TYPE_CHECKING:
    from rodfem.io.scenario import Scenario

_FINDINGS = {
    "angular_frequencies": "angular frequencies",
    "growth_rates": "growth rates",
    "critical_load_factor": "critical load factor",
    "limit_load_factors": "limit load factors",
    "objective": "objective",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", type=Path, help="a TOML scenario")
    inputs.add_set_option(parser)
    parser.add_argument("--out", metavar="DIR", type=Path, help="write the results here; by default, nowhere")
    parser.add_argument("--json", action="store_true", help="print the summary as JSON")
    parser.add_argument("--overwrite", action="store_true", help="replace earlier results in DIR")


def _numbers(value: Any) -> str:
    return "  ".join(f"{x:12.6g}" for x in (value if isinstance(value, list) else [value]))


def readable(summary: dict[str, Any]) -> str:
    rows: list[tuple[str, str]] = []
    for sample in summary["samples"]:
        factor = f", load factor {sample['load_factor']:.6g}" if sample.get("load_factor", 1) != 1 else ""
        rows.append((f"t = {sample['time']:.6g}{factor}", ""))
        rows += [("  center of mass", _numbers(sample["center_of_mass"]))]
        rows += [("  kinetic + elastic energy", _numbers(sample["energy"]))]
        for name, rod in sample["rods"].items():
            rows += [(f"  {name}, station {i}", _numbers(x)) for i, x in enumerate(rod["positions"], 1)]
        for name, reaction in sample["reactions"].items():
            rows += [(f"  {name}, {part}", _numbers(value)) for part, value in reaction.items()]
    rows += [(label, _numbers(summary[key])) for key, label in _FINDINGS.items() if key in summary]
    rows += [(f"  d/d {name}", _numbers(value)) for name, value in summary.get("gradient", {}).items()]
    if "stable" in summary:
        rows.append(("stable", f"{'yes' if summary['stable'] else 'no':>12}"))
    rows.append(("mesh error / length, about", f"{summary['spatial_error']:12.1g}"))
    rows += [(f"{name}, seconds", f"{seconds:12.3f}") for name, seconds in summary["timing"].items()]
    width = max(len(label) for label, _ in rows)
    return "\n".join(f"{label:{width}} {text}".rstrip() for label, text in rows)


def run_scenario(scenario: "Scenario", out: Path | None, overwrite: bool) -> tuple[Any, dict[str, Any]]:
    """Collective: the outcome and its summary, written to `out` if there is one."""
    from rodfem.io.scenario_summary import result_of

    if out is None:
        outcome = inputs.solve(scenario)
        return outcome, scenario.summary(outcome)
    outputs.on_first_rank(lambda: outputs.claim(out, overwrite))
    try:
        outcome = inputs.solve(scenario, inputs.FRAMES)
    except SolveError as error:
        if (partial := error.partial) is None:
            raise
        outputs.on_first_rank(lambda: outputs.write(out, partial, None))
        raise SolveError(f"{error}. The frames so far are in {out / outputs.SERIES}") from None
    summary = scenario.summary(outcome)
    outputs.on_first_rank(lambda: outputs.write(out, result_of(outcome), summary))
    return outcome, summary


def execute(options: argparse.Namespace) -> None:
    _, summary = run_scenario(inputs.read_scenario(options.file, options), options.out, options.overwrite)
    console.say(outputs.as_json(summary) if options.json else readable(summary))
