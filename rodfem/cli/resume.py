"""Continue a run from its last checkpoint."""

import argparse
from contextlib import nullcontext

from rodfem.cli import console, inputs, outputs, run
from rodfem.errors import InputError
from rodfem.parallel import communicator, together


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "path", metavar="DIR_OR_FILE", type=inputs.path, help="a run's directory, or its result.h5"
    )
    parser.add_argument("--json", action="store_true", help="print the summary as JSON")
    run.add_interval_option(parser)


def execute(options: argparse.Namespace) -> None:
    from rodfem.scenario.stored import resume, stored_scenario
    from rodfem.storage.results import load_result, result_path

    with together(communicator()):
        file = result_path(options.path)
        facts = load_result(file).facts
        if "scenario" not in facts:
            raise InputError(f"{file} was written from Python; continue it with rodfem.resume(path, model)")
        scenario = stored_scenario(facts["scenario"])
        # A file under another name is no longer the result of the directory that it lies in.
        derive = file.name == outputs.RESULT and not file.with_name(outputs.SUMMARY).exists()
    given = options.checkpoint_interval
    interval = {} if given is None else {"checkpoint_interval": given}
    failing = run.keeping_frames(file.parent) if derive else nullcontext()
    with failing, console.progress_bar(scenario.analysis.duration) as progress:
        result = resume(file, progress=progress, **interval)
    summary = scenario.summary(result)
    if derive:
        outputs.write(file.parent, result, summary)
    if facts["status"] == "finished":
        console.note(f"{file} had finished already")
    console.say(outputs.as_json(summary) if options.json else run.readable(summary))
