"""A dynamic run that writes its frames and checkpoints as it goes, and its continuation."""

import itertools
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
from rodfem.parallel import Comm, communicator, largest, raise_together, together
from rodfem.results.result import Result, check_resolution
from rodfem.storage.durable import FilePath, as_path, remove_leftovers
from rodfem.storage.provenance import describe
from rodfem.storage.result_file import ResultWriter, read_contents
from rodfem.storage.results import Source, description_of, load_result, result_from, result_path
from rodfem.storage.sealed import Arrays
from rodfem.storage.signals import deferred_signals, stop_for

Progress = Callable[[float], object] | None


class _Recording:
    """Collective. Only the first rank has a `writer`."""

    def __init__(self, run: Run, path: Path, interval: float) -> None:
        self.run, self.path, self.comm = run, path, run.stepper.system.comm
        self.interval = non_negative(interval, "checkpoint_interval")
        self.writer: Any = None
        #: The last checkpoint, with the number of frames before it and its time.
        self.snapshot: Arrays = run.snapshot()
        self.resume_from, self.saved_time = 0, run.stepper.time

    def record(self, status: str, **facts: Any) -> dict[str, Any]:
        facts |= {"status": status, "checkpoint_time": self.saved_time}
        return {"facts": self.run.facts() | facts, "resume_from": self.resume_from}

    def _checkpoint(self, status: str) -> None:
        snapshot, before = self.run.snapshot(), (self.snapshot, self.resume_from, self.saved_time)
        with together(self.comm):
            if self.writer:
                self.snapshot, self.resume_from = snapshot, self.writer.count
                self.saved_time = self.run.stepper.time
                try:
                    self.writer.flush()
                    self.writer.commit(self.record(status), snapshot)
                except BaseException:
                    self.snapshot, self.resume_from, self.saved_time = before
                    raise

    def _keep_frames(self, error: Exception) -> None:
        """Not collective. The state that failed is no place to go on from, so the checkpoint stays."""
        with suppress(RodfemError):
            self.writer.flush()
        with suppress(RodfemError):
            self.writer.commit(self.record("failed", error=str(error)[:250]), self.snapshot)

    def _step_through(self, progress: Progress) -> None:
        due_at = clock.monotonic() + self.interval
        with deferred_signals() as received:
            for frames in self.run.steps():
                error = None
                try:
                    if self.writer:
                        self.writer.append(frames)
                except RodfemError as failure:
                    error = RodfemError(f"{failure}. It can be resumed from t = {self.saved_time:.6g}")
                if progress is not None:
                    progress(self.run.stepper.time)
                news = [error is not None, max(received, default=0), clock.monotonic() >= due_at]
                failed, number, due = largest(self.comm, np.array(news, dtype=float))
                if failed:
                    raise_together(self.comm, error)
                if number or due:
                    self._checkpoint("unfinished")
                    due_at = clock.monotonic() + self.interval
                if number:
                    where = f"stopped at t = {self.run.stepper.time:.6g}"
                    raise stop_for(int(number), f"{where}; continue with `rodfem resume {self.path}`")
            self._checkpoint("finished")

    def _load(self) -> Result:
        self.comm.Barrier()
        with together(self.comm):
            result = load_result(self.path, comm=self.comm)
        return replace(result, model=self.run.stepper.system.model)

    def finish(self, progress: Progress) -> Result:
        try:
            self._step_through(progress)
            if self.writer:
                self.writer.trim()
            result = self._load()
            check_resolution(result)
        except Exception as error:
            if self.writer:
                self._keep_frames(error)
            if isinstance(error, SolveError):
                error.partial = self._load() or None
            raise
        finally:
            if self.writer:
                self.writer.close()
        return result


def record(
    run: Run,
    path: FilePath,
    overwrite: bool,
    checkpoint_interval: float,
    progress: Progress,
    scenario: Source | None = None,
) -> Result:
    """Collective: takes a new run to its end."""
    recording, template = _Recording(run, as_path(path).absolute(), checkpoint_interval), run.stepper.frame()
    with together(recording.comm):
        if recording.comm.rank == 0:
            description = description_of(run.layout, {}, run.stepper.system.model, run.duration, scenario)
            description["run"] = {"settings": run.settings, "expected_frames": run.expected_frames()}
            recording.writer = ResultWriter(recording.path, description, template, run.expected_frames())
            recording.writer.create(recording.record("unfinished"), recording.snapshot, overwrite)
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
        if not finished and model is None:
            if "scenario" not in stored.facts:
                raise InputError(f"{file} was written from Python; continue it with resume(path, model)")
            model = model_of_scenario(stored.facts["scenario"])
    if finished or model is None:
        remove_leftovers(file)
        return replace(stored, model=model)
    run = Run(as_begun(model, contents.snapshot), **contents.description["run"]["settings"], comm=comm)
    _check_mesh(stored.layout, run.layout, file)
    run.restore(contents.snapshot)
    recording = _Recording(run, file, checkpoint_interval)
    with together(comm):
        if comm.rank == 0:
            writer, now = ResultWriter.reopen(file)
            try:
                if now.record["number"] != contents.record["number"]:
                    raise InputError(f"another run has just written to {file}; try again")
                recording.writer, recording.resume_from = writer, writer.count
                # Frames after the checkpoint are disowned before they are written again.
                writer.commit(recording.record("unfinished"), recording.snapshot)
            except BaseException:
                writer.close()
                raise
    return recording.finish(progress)
