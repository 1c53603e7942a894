"""SIGTERM and Ctrl-C, put off until a run can stop in good order."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


class Terminated(SystemExit):
    """SIGTERM was obeyed. Left uncaught, it ends Python with the status that is usual for that."""

    def __init__(self, message: str) -> None:
        super().__init__(128 + signal.SIGTERM)
        self.message = message


def stop_for(number: int, message: str) -> BaseException:
    return KeyboardInterrupt(message) if number == signal.SIGINT else Terminated(message)


@contextmanager
def deferred_signals() -> Iterator[list[int]]:
    """The signals received so far. A second Ctrl-C does not wait."""
    received: list[int] = []

    def note(number: int, _: object) -> None:
        if number == signal.SIGINT and number in received:
            raise KeyboardInterrupt
        received.append(number)

    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    before = {number: signal.signal(number, note) for number in numbers}
    try:
        yield received
    except Exception as error:
        if received:  # the signal may have reached a compiler that the run had started, and killed it
            raise stop_for(received[0], "stopped within a step; resume from the last checkpoint") from error
        raise
    finally:
        for number, handler in before.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)
