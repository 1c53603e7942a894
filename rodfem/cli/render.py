"""Draw a scenario's outcome, or a result file, as PNG, MP4, GIF or HTML."""

import argparse

from rodfem.cli import console, inputs, outputs, view
from rodfem.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    view.add_arguments(parser)
    parser.add_argument(
        "out", metavar="OUT", type=inputs.path, help="the file to write; its suffix picks the kind"
    )
    parser.add_argument("--time", type=float, help="the moment that a PNG shows [the end]")
    parser.add_argument("--times", nargs="+", type=float, metavar="T", help="moments to overlay")
    parser.add_argument("--size", nargs=2, type=int, metavar=("WIDTH", "HEIGHT"), help="in pixels")
    parser.add_argument("--seconds", type=float, help="how long a movie plays")
    parser.add_argument("--fps", type=float, help="frames per second of a movie [25]")
    parser.add_argument(
        "--plot",
        metavar="KIND",
        help="plot instead: kymograph, profile, outline, path, energy, load-displacement",
    )
    parser.add_argument("--overwrite", action="store_true", help="replace OUT if it exists")


def execute(options: argparse.Namespace) -> None:
    from rodfem.pictures import plots, rendering

    outputs.on_first_rank(lambda: outputs.require_new(options.out, options.overwrite))
    style = view.style(options, "time", "times", "size", "seconds", "fps")
    if options.plot:
        passed = {"color": "field", "times": "times", "colormap": "colormap"}
        field = {name: style.pop(option) for option, name in passed.items() if option in style}
        if style:
            raise InputError(f"--plot takes no --{next(iter(style))}; remove one of them")
        plots.check_request(options.plot, options.out)
        plots.plot(view.outcome_to_draw(options), options.plot, options.out, **field)
    else:
        rendering.check_request(options.out, style)
        rendering.render(view.outcome_to_draw(options), options.out, **style)
    console.say(f"wrote {options.out}")
