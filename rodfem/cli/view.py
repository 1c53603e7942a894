"""Open a scenario's outcome, or a result file, in a window with a time slider."""

import argparse
from pathlib import Path
from typing import Any

import rodfem
from rodfem.cli import inputs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", type=Path, help="a TOML scenario or a result file")
    inputs.add_set_option(parser)
    parser.add_argument("--color", metavar="FIELD", help="the field to colour by, or a colour [curvature]")
    parser.add_argument(
        "--show",
        metavar="A,B",
        type=lambda text: [word.strip() for word in text.split(",") if word.strip()],
        help="from scenery, tendons, trail, frames, contact, labels [scenery,tendons,trail,labels]",
    )
    parser.add_argument("--camera", help="oblique, top, side or front")
    parser.add_argument("--follow", action=argparse.BooleanOptionalAction, help="move with the rods")
    parser.add_argument("--mode", type=int, help="the mode to draw, from 0 [the first that vibrates]")
    parser.add_argument("--title", help="a heading")


def style(options: argparse.Namespace, *more: str) -> dict[str, Any]:
    names = ("color", "show", "camera", "follow", "mode", "title", *more)
    return {name: getattr(options, name) for name in names if getattr(options, name) is not None}


def execute(options: argparse.Namespace) -> None:
    from rodfem.pictures.style import Style
    from rodfem.pictures.window import require_display

    Style.of(style(options))
    require_display()
    rodfem.view(inputs.outcome_to_draw(options), **style(options))
