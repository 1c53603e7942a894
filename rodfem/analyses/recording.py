"""A dynamic run that writes its frames and checkpoints as it goes, and its continuation."""

import itertools
import logging
import time as clock
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from rodfem.analyses.run import Run
from rodfem.analyses.snapshots import as_begun
from rodfem.errors import InputError, RodfemError, SolveError
from rodfem.fem.layout import Layout
from rodfem.model.model import Model, require_model
from rodfem.model.values import non_negative
from rodfem.parallel import Comm, by_one_rank, communicator, largest, together
from rodfem.results.result import Result, check_resolution
from rodfem.storage.durable import FilePath, as_path, in_words, remove_leftovers, require_room
from rodfem.storage.provenance import describe
from rodfem.storage.result_file import read_contents
from rodfem.storage.result_writer import ResultWriter
from rodfem.storage.results import Source, description_of, load_result, result_from, result_path
from rodfem.storage.signals import deferred_signals, stop_for

Progress = Callable[[float], object] | None
#: Collective: it is told the layout, the frames and the bytes of a file, and may refuse them.
Announce = Callable[[Layout, int, float], object]
_log = logging.getLogger(__name__)


class _Recording:
    """Collective."""

    def __init__(self, run: Run, path: Path, interval: float) -> None:
        self.run, self.path, self.comm = run, path, run.stepper.system.comm
        self.interval, run.whole = non_negative(interval, "checkpoint_interval"), False
        self.writer: ResultWriter

    def record(self, status: str, frames: int) -> dict[str, Any]:
        facts = self.run.facts() | {"status": status, "checkpoint_time": self.run.stepper.time}
        return {"facts": facts, "resume_from": frames}

    def checkpoint(self) -> None:
        self.writer.flush()
        self.writer.commit(self.record("unfinished", self.writer.count), self.run.own_part())

    def _keep_frames(self, error: Exception) -> None:
        """The state that failed is no place to go on from, so the checkpoint stays."""
        if isinstance(error, SolveError) or self.comm.size == 1:  # any other may be this rank's alone
            with suppress(RodfemError):
                self.writer.flush()
        with suppress(RodfemError):
            self.writer.amend(self.run.facts() | {"status": "failed", "error": str(error)[:250]})

    def _step_through(self, progress: Progress) -> None:
        due_at = clock.monotonic() + self.interval
        with deferred_signals() as received:
            for frames in self.run.steps():
                try:
                    self.writer.append(frames)
                except RodfemError as failure:
                    saved = self.writer.record["facts"]["checkpoint_time"]
                    raise RodfemError(f"{failure}. It can be resumed from t = {saved:.6g}") from None
                if progress is not None:
                    progress(self.run.stepper.time)
                news = [max(received, default=0), clock.monotonic() >= due_at]
                number, due = largest(self.comm, np.array(news, dtype=float))
                if number or due:
                    self.checkpoint()
                    due_at = clock.monotonic() + self.interval
                if number:
                    where = f"stopped at t = {self.run.stepper.time:.6g}"
                    raise stop_for(int(number), f"{where}; continue with `rodfem resume {self.path}`")
            self.writer.flush()
            self.writer.commit(self.record("finished", self.writer.count))

    def _load(self) -> Result:
        self.comm.Barrier()
        with together(self.comm):
            result = load_result(self.path, comm=self.comm)
        return replace(result, layout=self.run.layout, model=self.run.stepper.system.model)

    def finish(self, progress: Progress) -> Result:
        try:
            self._step_through(progress)
            self.writer.trim()
            result = self._load()
            check_resolution(result)
        except Exception as error:
            self._keep_frames(error)
            if isinstance(error, SolveError):
                error.partial = self._load() or None
            raise
        finally:
            self.writer.close()
        return result


def record(
    run: Run,
    path: FilePath,
    overwrite: bool,
    checkpoint_interval: float,
    progress: Progress,
    scenario: Source | None = None,
    announce: Announce | None = None,
) -> Result:
    """Collective: takes a new run to its end."""
    recording, description = _Recording(run, as_path(path).absolute(), checkpoint_interval), {}
    comm, count, template = recording.comm, run.expected_frames(), run.stepper.frame(whole=False)
    with together(comm):
        if comm.rank == 0:
            description = description_of(run.layout, {}, run.stepper.system.model, run.duration, scenario)
            description["run"] = {"settings": run.settings, "expected_frames": count}
    recording.writer, part = ResultWriter(recording.path, description, template, count, comm), run.own_part()
    size = count * recording.writer.frame_bytes + 2 * comm.allreduce(sum(x.nbytes for x in part.values()))
    _log.info("%s will take up to %s, for %d frames", recording.path, in_words(size), count)
    by_one_rank(lambda: require_room(recording.path, size, f"{count:,} frames"), comm)
    if announce:
        announce(run.layout, count, size)
    try:
        recording.writer.create(recording.record("unfinished", 0), part, overwrite)
    except BaseException:
        recording.writer.close()
        raise
    del part, template, description
    return recording.finish(progress)


def _check_model(model: Model, described: str, path: Path) -> None:
    require_model(model)
    texts = (text.split("\n") for text in (described, describe(model, described)))
    for then, now in itertools.zip_longest(*texts, fillvalue=""):
        if then != now:
            at = next((i for i, (a, b) in enumerate(zip(then, now)) if a != b), 0)
            near = slice(max(0, at - 50), at + 30)
            raise InputError(
                f"this is not the model that wrote {path}, which has '{then[near]}' where this has "
                f"'{now[near]}'; build it as it was"
            )


def _check_mesh(stored: Layout, built: Layout, path: Path) -> None:
    for name, rod in built.rods.items():
        then = stored.rods.get(name)
        alike = then is not None and np.array_equal(then.nodes, rod.nodes)
        if not (then and alike and np.allclose(then.shape, rod.shape, 1e-9, 1e-9 * max(1.0, rod.length))):
            raise InputError(f"rod {name!r} has another shape or mesh in {path}; build it as it was")


def take_up(
    path: FilePath,
    model: Model | None,
    model_of_scenario: Callable[[Any], Model],
    checkpoint_interval: float,
    progress: Progress,
    comm: Comm | None,
) -> Result:
    """Collective: takes a stored run to its end."""
    comm, file = communicator(comm), result_path(path).absolute()
    with together(comm):
        contents = read_contents(file)
        stored = result_from(contents, file, comm)
        if model is not None and "model" in stored.facts:
            _check_model(model, stored.facts["model"], file)
        finished = stored.facts["status"] == "finished"
        if not finished and "run" not in contents.description:
            raise InputError(
                f"{file} has no checkpoint; only the file that a dynamic run wrote can be resumed"
            )
        if not finished and contents.version > 1 and not contents.record["parts"][0][0]:
            raise SolveError(f"{file} has reached its end, and failed there: {stored.facts['error']}")
        if not finished and model is None:
            if "scenario" not in stored.facts:
                raise InputError(f"{file} was written from Python; continue it with resume(path, model)")
            model = model_of_scenario(stored.facts["scenario"])
    if finished or model is None:
        remove_leftovers(file)
        return replace(stored, model=model)
    with together(comm):
        parts = contents.checkpoint()[0]
    run = Run(as_begun(model, parts[0]), **contents.description["run"]["settings"], comm=comm)
    _check_mesh(stored.layout, run.layout, file)
    recording = _Recording(run, file, checkpoint_interval)
    left = max(0, run.expected_frames() - len(stored))
    by_one_rank(lambda: require_room(file, left * run.frame_bytes, f"the other {left:,} frames"), comm)
    run.restore(parts)
    recording.writer = ResultWriter.reopen(contents, comm)
    try:
        recording.checkpoint()  # frames after it are disowned before they are written again
    except BaseException:
        recording.writer.close()
        raise
    del parts, contents, stored
    return recording.finish(progress)
