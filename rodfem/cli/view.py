"""Open a scenario's outcome, or a result file, in a window with a time slider."""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import Any

from rodfem.cli import inputs
from rodfem.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", type=inputs.path, help="a TOML scenario or a result file")
    inputs.add_set_option(parser)
    parser.add_argument("--color", metavar="FIELD", help="the field to show, or a colour [curvature]")
    parser.add_argument(
        "--show",
        metavar="A,B",
        type=lambda text: [word.strip() for word in text.split(",") if word.strip()],
        help="from scenery, supports, joints, bodies, tendons, loads, trail, labels [these], frames, contact",
    )
    parser.add_argument("--flow", metavar="KIND", help="draw a Stokes flow, as streamlines or a slice")
    parser.add_argument(
        "--flow-plane", metavar="AXIS[=AT]", help="where, as in y or y=0.3 [facing the camera]"
    )
    parser.add_argument("--unsolved", action="store_true", help="draw a scenario's model, without running it")
    parser.add_argument("--colormap", metavar="NAME", help="one of matplotlib's")
    parser.add_argument("--background", metavar="COLOR", help="a colour; for a PNG, also none")
    parser.add_argument(
        "--scale-bar", metavar="UNIT", help="add a scale bar, with the name of the unit of length"
    )
    parser.add_argument("--camera", help="oblique, top, side or front")
    parser.add_argument("--follow", action=argparse.BooleanOptionalAction, help="move with the rods")
    parser.add_argument("--mode", type=int, help="the mode to draw, from 0 [the first that vibrates]")
    parser.add_argument("--title", help="a heading")


def style(options: argparse.Namespace, *more: str) -> dict[str, Any]:
    names = (
        "color",
        "colormap",
        "background",
        "scale_bar",
        "show",
        "flow",
        "flow_plane",
        "camera",
        "follow",
        "mode",
        "title",
        *more,
    )
    return {name: value for name, value in vars(options).items() if name in names and value is not None}


def outcome_to_draw(options: argparse.Namespace) -> Any:
    """Collective: what a result file or a run's directory holds, or else the outcome of a scenario."""
    path = options.file
    if path.is_dir() or path.suffix.lower() in (".h5", ".hdf5") or _starts_as_hdf5(path):
        from rodfem.storage.results import load_result

        if options.set or options.unsolved:
            raise InputError(f"{path} holds a finished run; for --set or --unsolved, pass its scenario")
        return _with_model(load_result(path), path) if options.flow else load_result(path)
    scenario = inputs.read_scenario(path, options)
    return scenario.model if options.unsolved else inputs.solve(scenario, inputs.FRAMES)


def _with_model(outcome: Any, path: Path) -> Any:
    """The flow needs the model, which the scenario in a result file gives."""
    from rodfem.results.result import result_of
    from rodfem.scenario.stored import stored_scenario

    result = result_of(outcome)
    if "scenario" not in result.facts:
        raise InputError(
            f"{path} keeps no scenario to find the flow from; draw it in Python, as "
            "dataclasses.replace(result, model=model)"
        )
    return replace(result, model=stored_scenario(result.facts["scenario"]).model)


def _starts_as_hdf5(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(4) == b"\x89HDF"


def execute(options: argparse.Namespace) -> None:
    from rodfem.pictures.style import Style
    from rodfem.pictures.window import require_display, view

    Style.of(style(options))
    require_display()
    view(outcome_to_draw(options), **style(options))
