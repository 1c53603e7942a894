"""Run a scenario file."""

import argparse
import functools
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rodfem.cli import console, inputs, outputs
from rodfem.errors import SolveError

if TYPE_CHECKING:
    from rodfem.scenario.scenario import Scenario
    from rodfem.storage.outcomes import Outcome

_FINDINGS = {
    "angular_frequencies": "angular frequencies",
    "growth_rates": "growth rates",
    "critical_load_factor": "critical load factor",
    "limit_load_factors": "limit load factors",
    "objective": "objective",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", type=inputs.path, help="a TOML scenario")
    inputs.add_set_option(parser)
    parser.add_argument(
        "--out", metavar="DIR", type=inputs.path, help="write the results here; by default, nowhere"
    )
    parser.add_argument("--json", action="store_true", help="print the summary as JSON")
    parser.add_argument("--overwrite", action="store_true", help="replace earlier results in DIR")
    add_interval_option(parser)


def add_interval_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--checkpoint-interval", metavar="SECONDS", type=float, help="wall time between checkpoints [5]"
    )


def _numbers(value: float | list[float]) -> str:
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


@contextmanager
def keeping_frames(out: Path) -> Iterator[None]:
    """Collective: if a solve in the block fails, its frames are exported and the error says where."""
    try:
        yield
    except SolveError as error:
        if (partial := error.partial) is None:
            raise
        outputs.write(out, partial, None)
        where = f"{out / outputs.RESULT} and {out / outputs.SERIES}"
        raise SolveError(f"{error}. The frames so far are in {where}") from None


def run_scenario(
    scenario: "Scenario", out: Path | None, overwrite: bool, checkpoint_interval: float | None = None
) -> tuple["Outcome", dict[str, Any]]:
    """Collective: the outcome and its summary, written to `out` if there is one."""
    from rodfem.results.result import result_of
    from rodfem.scenario.recording import record_scenario

    if out is None:
        outcome = inputs.solve(scenario)
        return outcome, scenario.summary(outcome)
    outputs.on_first_rank(lambda: outputs.claim(out, overwrite))
    stale = [out]
    with keeping_frames(out), console.progress_bar(scenario.analysis.duration) as draw:

        def progress(time: float) -> None:
            if stale:  # only now has the new result file taken the old one's place
                directory = stale.pop()
                outputs.on_first_rank(lambda: outputs.remove_derived(directory))
            if draw:
                draw(time)

        path, announce = out / outputs.RESULT, functools.partial(outputs.announce, out)
        outcome = record_scenario(
            scenario, path, overwrite, inputs.FRAMES, checkpoint_interval, progress, announce
        )
    summary = scenario.summary(outcome)
    outputs.write(out, result_of(outcome), summary)
    return outcome, summary


def execute(options: argparse.Namespace) -> None:
    scenario = inputs.read_scenario(options.file, options)
    _, summary = run_scenario(scenario, options.out, options.overwrite, options.checkpoint_interval)
    console.say(outputs.as_json(summary) if options.json else readable(summary))
