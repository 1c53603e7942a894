"""The files that commands take: a scenario with its --set options."""

import argparse
import os
from pathlib import Path
from typing import TYPE_CHECKING

from rodfem.cli import console
from rodfem.parallel import communicator, together

if TYPE_CHECKING:
    from rodfem.scenario.scenario import Scenario
    from rodfem.storage.outcomes import Outcome

#: Frames kept for drawing, when a scenario gives no frame_rate.
FRAMES = 200


def path(text: str) -> Path:
    """A shell leaves the ~ of --out=~/run as it is."""
    return Path(os.path.expanduser(text))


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


def read_scenario(file: Path, options: argparse.Namespace) -> "Scenario":
    """Collective."""
    from rodfem.scenario.scenario import load_scenario

    with together(communicator()):
        return load_scenario(file, dict(options.set))


def solve(scenario: "Scenario", frames: int | None = None) -> "Outcome":
    """Collective: the scenario's outcome, with a progress bar."""
    with console.progress_bar(scenario.analysis.duration) as progress:
        return scenario.run(progress=progress, frames=frames)
