"""What a command tells the user: said once under MPI, with messages on standard error."""

import logging
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rodfem.parallel import Comm, communicator, is_first_rank, several_ranks

_PATIENCE = 5.0  # seconds that a failed rank waits for the others to fail too
_BAR_WIDTH = 30
_failures: Comm | None = None
_log = logging.getLogger("rodfem")


def join_ranks() -> None:
    """Collective: a communicator kept for failures, on which no solve can be waiting."""
    global _failures
    if _failures is None and (ranks := several_ranks()):
        _failures = ranks.Dup()


def say(text: str) -> None:
    if is_first_rank():
        encoding = sys.stdout.encoding or "utf-8"
        print(text.encode(encoding, "backslashreplace").decode(encoding), flush=True)


def _complain(text: str) -> None:
    # One write: mpirun may send the first part of a line to the other stream.
    print(f"rodfem: {' '.join(text.splitlines())}\n", end="", file=sys.stderr, flush=True)


def note(text: str) -> None:
    if is_first_rank():
        _complain(text)


def fail(message: str, status: int = 1) -> int:
    """Reports an error once. If other ranks are still at work, ends them."""
    if _failures is not None:
        arrival, deadline = _failures.Ibarrier(), time.monotonic() + _PATIENCE + _failures.rank**0.5
        while not arrival.Test():
            if time.monotonic() > deadline:
                _complain(f"error: {message}")
                communicator().Abort(status)
            time.sleep(0.005)
    note(f"error: {message}")
    if _failures is not None:
        _failures.Barrier()  # mpirun ends every rank as soon as one has left
    return status


@contextmanager
def logged(verbosity: int) -> Iterator[None]:
    """The first rank's log goes to standard error, with the milliseconds since the start."""
    handler, level = logging.StreamHandler(), _log.level
    handler.setFormatter(logging.Formatter("%(relativeCreated)7d ms  %(message)s"))
    if verbosity and is_first_rank():
        _log.addHandler(handler)
        _log.setLevel(logging.INFO if verbosity == 1 else logging.DEBUG)
    try:
        yield
    finally:
        _log.removeHandler(handler)
        _log.setLevel(level)


@contextmanager
def progress_bar(duration: float | None) -> Iterator[Callable[[float], None] | None]:
    """A function of the simulated time that draws a bar, if standard error is a terminal with no log."""
    watched = sys.stderr.isatty() and os.getenv("TERM") != "dumb" and not _log.isEnabledFor(logging.INFO)
    if duration is None or not watched or not is_first_rank():
        yield None
        return
    started, drawn = time.monotonic(), 0.0

    def draw(now: float) -> None:
        nonlocal drawn
        if time.monotonic() - drawn > 0.1:
            drawn, share = time.monotonic(), now / duration
            bar = ("=" * int(share * _BAR_WIDTH)).ljust(_BAR_WIDTH)
            line = f"[{bar}] {share:4.0%}  t = {now:.4g} of {duration:.4g}  {drawn - started:.0f} s"
            print(f"\r{line}\x1b[K", end="", file=sys.stderr, flush=True)

    try:
        yield draw
    finally:
        print("\r\x1b[K", end="", file=sys.stderr, flush=True)
