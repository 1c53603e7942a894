"""Running independent jobs on all cores. Forked workers inherit CasADi's solvers, which cannot be sent."""

import multiprocessing
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from multiprocessing.connection import Connection, wait
from typing import Any, TypeVar

from odecore.errors import SolveError

Job = TypeVar("Job")
Result = TypeVar("Result")
MAX_WORKERS = 256


def available(asked: int | None) -> int:
    """Forking is safe only on Linux and from the main thread. A worker of the user's keeps to its core."""
    if sys.platform != "linux" or threading.current_thread() is not threading.main_thread():
        return 1
    if multiprocessing.current_process().daemon:
        return 1
    return asked or (1 if multiprocessing.parent_process() else len(os.sched_getaffinity(0)))


@contextmanager
def _interrupt_deferred() -> Iterator[None]:
    """Ctrl-C in one of Python's hooks around a fork is lost, and can leave the lock of `logging` held."""
    caught: list[int] = []
    previous = signal.signal(signal.SIGINT, lambda number, _: caught.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous or signal.SIG_DFL)
        if caught:
            signal.raise_signal(signal.SIGINT)


def in_order(
    work: Callable[[Job], Result], jobs: Sequence[Job], workers: int
) -> Generator[Result, None, None]:
    """`map`, with later jobs under way. Closing the generator abandons those."""
    if min(workers, len(jobs)) <= 1:
        yield from map(work, jobs)
        return
    context, waiting = multiprocessing.get_context("fork"), iter(range(len(jobs)))
    processes: dict[Any, Any] = {}
    results: dict[int, tuple[bool, Any]] = {}
    try:
        for _ in range(min(workers, len(jobs))):
            near, far = context.Pipe()
            process = context.Process(target=_serve, args=(work, jobs, far, [near, *processes]), daemon=True)
            # Python warns of any other thread, such as a notebook's. The workers share no lock with those.
            with _interrupt_deferred(), warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                process.start()
                processes[near] = process
            far.close()
            near.send(next(waiting))
        for index in range(len(jobs)):
            while index not in results:
                _collect(processes, results, waiting)
            succeeded, value = results.pop(index)
            if not succeeded:
                raise value
            yield value
    finally:
        for pipe, process in processes.items():
            process.kill()
            process.join()
            pipe.close()


def _collect(processes: dict[Any, Any], results: dict[int, tuple[bool, Any]], waiting: Any) -> None:
    ready: list[Any] = wait(list(processes))
    for pipe in ready:
        try:
            index, results[index] = pipe.recv()
            if (following := next(waiting, None)) is not None:
                pipe.send(following)
        except (EOFError, ConnectionError):
            processes[pipe].join()
            raise SolveError(
                f"a worker process ended with status {processes[pipe].exitcode}; solve with workers=1"
            ) from None


def _serve(work: Callable[[Job], Result], jobs: Sequence[Job], pipe: Connection, others: list[Any]) -> None:
    """Ctrl-C is the parent's to handle. With its ends of the pipes closed here, its death ends the worker."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    for other in others:
        other.close()
    try:
        while True:
            index = pipe.recv()
            try:
                outcome: tuple[bool, Any] = True, work(jobs[index])
            except Exception as error:
                outcome = False, error
            pipe.send((index, outcome))
    except (EOFError, ConnectionError):
        return
