"""A model's motion in time, kept in memory or in a file."""

from collections.abc import Callable, Sequence

from rodfem.analyses.run import Run
from rodfem.errors import InputError, SolveError
from rodfem.model.model import Model
from rodfem.parallel import Comm, communicator
from rodfem.results.result import Frame, Result, check_resolution
from rodfem.storage.durable import CHECKPOINT_INTERVAL, FilePath

MAX_BYTES_IN_MEMORY = 8e9


def simulate(
    model: Model,
    duration: float,
    *,
    times: Sequence[float] | None = None,
    frame_rate: float | None = None,
    tolerance: float = 1e-4,
    step: float | None = None,
    scheme: str = "auto",
    start: Result | None = None,
    out: FilePath | None = None,
    overwrite: bool = False,
    checkpoint_interval: float = CHECKPOINT_INTERVAL,
    progress: Callable[[float], object] | None = None,
    comm: Comm | None = None,
) -> Result:
    """Collective: the motion from t = 0 to `duration`, on every rank.

    Steps are chosen to keep the position error from time stepping under `tolerance` rod lengths,
    unless a fixed `step` is given. There is a frame at each of `times` and `frame_rate` times a
    second; with neither, at the ends of steps. The motion begins at the last frame of `start`, if
    given. `progress` is called with the time after each step. If a step fails, the error's
    `partial` holds the frames before it.

    With `out`, frames go to that file as they come, with a checkpoint for `resume` every
    `checkpoint_interval` seconds of wall time, and the result reads from the file.
    """
    run = Run(
        model,
        duration,
        times=times,
        frame_rate=frame_rate,
        tolerance=tolerance,
        step=step,
        scheme=scheme,
        start=start,
        comm=comm,
    )
    if out is not None:
        from rodfem.analyses.recording import record

        return record(run, out, overwrite, checkpoint_interval, progress)
    if (size := run.frame_count * run.frame_bytes) > MAX_BYTES_IN_MEMORY:
        raise InputError(
            f"the frames would take {size / 1e9:.3g} GB of memory; ask for fewer, or give a file as `out`"
        )
    found: list[Frame] = []
    try:
        for due in run.steps():
            found += due
            if progress is not None:
                progress(run.stepper.time)
        result = Result.of(run.layout, found, run.facts(), model, communicator(comm))
        check_resolution(result)
    except SolveError as error:
        error.partial = (
            Result.of(run.layout, found, run.facts(), model, communicator(comm)) if found else None
        )
        raise
    return result
