"""A scenario run into a result file."""

from dataclasses import replace
from pathlib import Path

from rodfem.analyses.recording import Announce, Progress, record
from rodfem.analyses.run import Run
from rodfem.analyses.statics import solve_static
from rodfem.errors import SolveError
from rodfem.scenario.scenario import Scenario
from rodfem.storage.durable import CHECKPOINT_INTERVAL
from rodfem.storage.outcomes import Outcome
from rodfem.storage.results import save_result


def record_scenario(
    scenario: Scenario,
    path: Path,
    overwrite: bool,
    frames: int,
    checkpoint_interval: float | None,
    progress: Progress,
    announce: Announce,
) -> Outcome:
    """Collective: the outcome of `scenario.run`. Only a plain dynamic run is written as it goes."""
    analysis = scenario.analysis
    try:
        if analysis.duration is None or analysis.objective is not None:
            outcome = scenario.run(progress=progress if analysis.objective is None else None, frames=frames)
            save_result(outcome, path, overwrite=overwrite, scenario=scenario)
            return outcome
        start = solve_static(scenario.model) if analysis.from_equilibrium else None
    except SolveError as error:
        if (partial := error.partial) is not None:
            facts = {**partial.facts, "status": "failed", "error": str(error)}
            save_result(replace(partial, facts=facts), path, overwrite=overwrite, scenario=scenario)
        raise
    run = Run(scenario.model, start=start, frames=frames, **analysis.settings)
    if start is not None:
        run.setup_seconds += start.facts["setup_seconds"]
        run.solve_seconds += start.facts["solve_seconds"]
    interval = CHECKPOINT_INTERVAL if checkpoint_interval is None else checkpoint_interval
    return record(run, path, overwrite, interval, progress, scenario, announce)
