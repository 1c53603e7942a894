"""List the demos, or run one."""

import argparse
import filecmp
import itertools
import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rodfem.cli import console, inputs, outputs, run
from rodfem.errors import InputError, unknown_name
from rodfem.parallel import communicator
from rodfem.storage.durable import replacing

if TYPE_CHECKING:
    from rodfem.model.model import Model
    from rodfem.results.result import Result

_STANDARD_GRAVITY, _ABOVE = 9.81, 1.3
PICTURES = ("movie.mp4", "page.html")
STYLE = {"size": (800, 450), "fps": 20}
#: For a Stokes flow. Streamlines would make the page heavy, and clamps and joints would hide thin rods.
_SWIMMERS = {"show": ("scenery", "bodies", "labels")}
_FLOWING: dict[str, dict[str, Any]] = {
    "movie.mp4": _SWIMMERS | {"flow": "streamlines"},
    "page.html": _SWIMMERS,
}


def demos() -> dict[str, Path]:
    return {path.stem: path for path in sorted((Path(__file__).parents[1] / "demos").glob("*.toml"))}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", nargs="?", help="the demo to run; with none, list them")
    inputs.add_set_option(parser)
    parser.add_argument(
        "--out", metavar="DIR", type=inputs.path, help="write the results here [NAME-results]"
    )
    parser.add_argument(
        "--copy", metavar="FILE", type=inputs.path, help="only copy its scenario to FILE, to edit"
    )
    parser.add_argument("--no-movie", action="store_true", help="leave out the MP4, which is slow to draw")
    parser.add_argument("--overwrite", action="store_true", help="replace earlier results, or FILE")


def _purpose(path: Path) -> str:
    comments = (line for line in path.read_text(encoding="utf-8").splitlines() if line.startswith("#"))
    return next(comments, "").lstrip("# ")


def _copy(source: Path, target: Path, overwrite: bool) -> None:
    """The files that a demo reads share its stem. They go beside the copy, under their own names."""
    copies = {
        target.with_name(path.name): path for path in source.parent.glob(f"{source.stem}.*") if path != source
    }
    copies = {new: old for new, old in copies.items() if not (new.is_file() and filecmp.cmp(new, old, False))}
    for new in (target, *copies):
        outputs.require_new(new, overwrite)
    for new, old in {target: source, **copies}.items():
        with replacing(new, overwrite) as scratch:
            scratch.write_bytes(old.read_bytes())


def _unused_directory(name: str) -> Path:
    names = (Path(f"{name}-{n}-results" if n > 1 else f"{name}-results") for n in itertools.count(1))
    return communicator().bcast(next(path for path in names if not path.exists()))


def gait_figures(model: "Model", summary: dict[str, Any], result: "Result") -> list[str]:
    """For a body that drives itself, speed and cost of transport between the last two samples."""
    from rodfem.experiments.gait import gait

    held = any(support.anchors for support in model.supports)
    if held or not model.actuators or len(summary["samples"]) < 2:
        return []
    start, end = (sample["time"] for sample in summary["samples"][-2:])
    length = max(rod.length for rod in model.rods)
    gravity = next(filter(None, (load.weight_per_mass(length) for load in model.loads)), _STANDARD_GRAVITY)
    found = gait(result, start, end, gravity)
    lines = [
        f"speed              {found.speed:.4g} m/s ({found.speed / length:.3g} lengths/s), "
        f"from t = {start:g} to {end:g} s"
    ]
    if not math.isnan(found.cost_of_transport):
        lines.append(f"cost of transport  {found.cost_of_transport:.4g} (work / (weight x distance))")
    return lines


def flow_figures(model: "Model", result: "Result") -> list[str]:
    """In the second half of a run in Stokes flow: how each body swims, or else what the rods pump."""
    import numpy as np

    late = result[np.linspace(len(result) // 2, len(result) - 1, 26).round().astype(int)]
    times, lines = late.times, []

    def mean(values: Any) -> Any:
        return np.trapezoid(values, times, axis=0) / np.ptp(times)

    for name in result.layout.bodies:
        velocity = mean(late.body(name).velocity)
        lines.append(f"speed              {(speed := np.linalg.norm(velocity)):.4g} m/s")
        spins = late.body(name).angular_velocity, late.rod(model.rods[0]).angular_velocity(0.0)
        for part, spin in zip((name, model.rods[0].name), spins):
            lines.append(f"{part:19}{mean(spin) @ velocity / (2 * np.pi * (speed or 1.0)):.4g} turns/s")
    if not lines:
        tips = np.array([result.position(rod.end)[0] for rod in model.rods])
        flow = mean(late.flow(tips * [1, 1, _ABOVE]).mean(axis=1))
        lines.append(f"mean flow          {flow[0]:.3g} along x, at {_ABOVE} times the rods' height")
    return lines


def execute(options: argparse.Namespace) -> None:
    known = demos()
    if options.name is None:
        if options.copy or options.out or options.set:
            raise InputError(f"name a demo; choose from: {', '.join(known)}")
        width = max(map(len, known))
        console.say("\n".join(f"{name:{width}}  {_purpose(path)}" for name, path in known.items()))
        return
    if options.name not in known:
        raise unknown_name("demo", options.name, known)
    if options.copy:
        if options.set or options.out:
            raise InputError("--copy runs nothing, so it takes no --set or --out; edit the copy instead")
        outputs.on_first_rank(lambda: _copy(known[options.name], options.copy, options.overwrite))
        console.say(f"wrote {options.copy}; run it with `rodfem run {options.copy}`")
        return
    from rodfem.model.stokes import Stokes
    from rodfem.pictures.rendering import render
    from rodfem.results.result import result_of

    scenario = inputs.read_scenario(known[options.name], options)
    out = options.out or _unused_directory(options.name)
    console.say(_purpose(known[options.name]))
    outcome, summary = run.run_scenario(scenario, out, options.overwrite)
    model, result = scenario.model, result_of(outcome)
    stirs = any(isinstance(load, Stokes) for load in model.loads)
    figures = flow_figures(model, result) if stirs else gait_figures(model, summary, result)
    timing = f"solved in          {summary['timing']['solve']:.2g} s"
    console.say("\n".join([*figures, timing]) if figures else run.readable(summary))
    pictures = PICTURES[options.no_movie :]
    for name in reversed(pictures):
        title = options.name.replace("_", " ").capitalize()
        render(outcome, out / name, title=title, **STYLE, **(_FLOWING[name] if stirs else {}))
    console.say(
        "wrote "
        + ", ".join(str(out / name) for name in (*pictures, outputs.RESULT, outputs.SERIES, outputs.SUMMARY))
    )
