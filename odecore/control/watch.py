"""What may end a solve early, and who hears of its progress."""

import math
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, NamedTuple

_QUIET_SECONDS = 2.0


class Progress(NamedTuple):
    """After each start of the "search", and each candidate that "finishing" takes up."""

    stage: str
    done: int
    best_cost: float
    """Infinite until something is found."""
    seconds: float


class Expired(Exception):
    """The time limit has passed. No attempt may take this for its own failure."""


@dataclass
class Watch:
    limit: float = math.inf
    listener: Callable[[Progress], Any] | None = None
    began: float = field(default_factory=time.monotonic)
    interrupt: BaseException | None = None


_current: ContextVar[Watch] = ContextVar("watch")


@contextmanager
def watching(limit: float = math.inf, listener: Callable[[Progress], Any] | None = None) -> Iterator[None]:
    """CasADi turns Ctrl-C into a failed solve or another error, so note it here and raise it again."""
    watch, previous = Watch(limit, listener), signal.getsignal(signal.SIGINT)
    listens = callable(previous) and threading.current_thread() is threading.main_thread()

    def note(number: int, frame: Any) -> None:
        try:
            previous(number, frame)  # type: ignore[misc, operator]
        except BaseException as interrupt:
            watch.interrupt = interrupt
            raise

    token = _current.set(watch)
    if listens:
        signal.signal(signal.SIGINT, note)
    try:
        yield
    finally:
        if listens:
            signal.signal(signal.SIGINT, previous)
        _current.reset(token)
        if watch.interrupt is not None:
            raise watch.interrupt from None


def remaining(share: float = 1.0) -> float:
    """The seconds until this share of the time limit is spent."""
    watch = _current.get(Watch())
    return watch.began + share * watch.limit - time.monotonic()


def check() -> None:
    if (interrupt := _current.get(Watch()).interrupt) is not None:
        raise interrupt
    if remaining() <= 0:
        raise Expired


def report(stage: str, done: int, best_cost: float) -> None:
    watch = _current.get(Watch())
    if watch.listener is not None:
        watch.listener(Progress(stage, done, best_cost, time.monotonic() - watch.began))


def printer(always: bool) -> Callable[[Progress], None]:
    """Lines on standard error: `always`, or else only on a terminal and once the solve proves slow."""

    def show(progress: Progress) -> None:
        terminal = sys.stderr is not None and sys.stderr.isatty()
        if always or (terminal and progress.seconds > _QUIET_SECONDS):
            best = f"best cost {progress.best_cost:.8g}" if progress.best_cost < math.inf else "no path yet"
            print(f"{progress.seconds:6.1f} s  {progress.stage} {progress.done}: {best}", file=sys.stderr)

    return show
