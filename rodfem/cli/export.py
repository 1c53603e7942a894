"""Write a result as CSV or for ParaView."""

import argparse

from rodfem.cli import console, inputs
from rodfem.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", type=inputs.path, help="a result file, or a run's directory")
    parser.add_argument("out", metavar="OUT", type=inputs.path, help="a name that ends in .csv or .pvd")
    parser.add_argument("--overwrite", action="store_true", help="replace OUT")


def execute(options: argparse.Namespace) -> None:
    from rodfem.parallel import by_one_rank, several_ranks
    from rodfem.pictures.paraview import write_paraview
    from rodfem.storage.durable import refuse_existing
    from rodfem.storage.results import load_result
    from rodfem.storage.tables import export_csv

    out, kind = options.out, options.out.suffix.lower()
    if kind not in (".csv", ".pvd"):
        raise InputError(f"cannot tell what {out} should hold; end its name in .csv or .pvd")
    if not (result := load_result(options.file)):
        raise InputError(f"{options.file} has no frames yet; resume the run first")

    def check_series() -> None:
        for path in (out, *out.with_suffix("").glob("rod*_*.vtp")):
            refuse_existing(path, options.overwrite)

    if kind == ".csv":
        export_csv(result, out, overwrite=options.overwrite)
    else:
        by_one_rank(check_series)
        write_paraview(result, out, comm=several_ranks())
    if result.facts["status"] != "finished":
        console.note(f"warning: the run did not finish; its frames end at t = {result.times[-1]:.6g}")
    console.say(f"wrote {out}")
