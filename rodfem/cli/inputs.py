"""The files that commands take: a scenario with its --set options, or a stored result."""

import argparse
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rodfem.cli import console
from rodfem.errors import InputError
from rodfem.parallel import communicator, together

if TYPE_CHECKING:
    from rodfem.io.scenario import Scenario

#: Frames kept for drawing, when a scenario gives no frame_rate.
FRAMES = 200
_HDF5 = b"\x89HDF"


def _assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals or not value.strip():
        raise argparse.ArgumentTypeError(f"{text!r} must have the form NAME=VALUE")
    return name.strip(), value


def add_set_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--set",
        metavar="NAME=VALUE",
        type=_assignment,
        action="append",
        default=[],
        help="give a parameter of the scenario another value; may be repeated",
    )


def read_scenario(path: Path, options: argparse.Namespace) -> "Scenario":
    """Collective."""
    from rodfem.io.scenario import load_scenario

    with together(communicator()):
        return load_scenario(path, dict(options.set))


def solve(scenario: "Scenario", frames: int | None = None) -> Any:
    """Collective: the scenario's outcome, with a progress bar."""
    with console.progress_bar(scenario.analysis.duration) as progress:
        return scenario.run(progress=progress, frames=frames)


def _is_result(path: Path) -> bool:
    if path.suffix.lower() in (".h5", ".hdf5") or path.is_dir():
        return True
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_HDF5)) == _HDF5


def outcome_to_draw(options: argparse.Namespace) -> Any:
    """Collective: the result or modes in a result file, or those that a scenario gives."""
    if not _is_result(options.file):
        outcome = solve(read_scenario(options.file, options), FRAMES)
        return getattr(outcome, "result", outcome)
    if options.set:
        raise InputError(f"{options.file} is a finished result, so --set cannot change it; give its scenario")
    return import_module("rodfem.io.results").load_result(options.file)
