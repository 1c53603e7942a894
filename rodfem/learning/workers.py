"""Some environments in one process, and such a share in a process of its own."""

import os
import pickle
import signal
import subprocess
import sys
import weakref
from collections.abc import Callable, Sequence
from multiprocessing.connection import Connection, Pipe
from typing import Any

import cloudpickle
import gymnasium

from rodfem.errors import RodfemError
from rodfem.parallel import alone

#: A child must not take this process's MPI job for its own.
_OF_THE_JOB = ("PMI_", "PMIX_", "OMPI_COMM", "OMPI_MCA_ess", "OMPI_APP", "PRTE_LAUNCHED")
Calls = Sequence[tuple[tuple[Any, ...], dict[str, Any]]]


class Share:
    """`ask` names a method or an attribute, with each environment's arguments; `answers` has the results."""

    def __init__(self, build: Callable[[], gymnasium.Env[Any, Any]], count: int) -> None:
        self._build, self.count, self._environments = build, count, list[Any]()

    def ask(self, name: str, calls: Calls) -> None:
        self._asked = name, calls

    def answers(self) -> list[Any]:
        name, calls = self._asked
        with alone():
            while len(self._environments) < self.count:
                self._environments.append(gymnasium.wrappers.Autoreset(self._build()))
            found = [environment.get_wrapper_attr(name) for environment in self._environments]
            return [f(*plain, **named) if callable(f) else f for f, (plain, named) in zip(found, calls)]

    def close(self) -> None:
        for environment in self._environments:
            environment.close()


class RemoteShare:
    """A fresh interpreter: a fork would inherit MPI and OpenGL, and a spawn would rerun the script."""

    def __init__(self, build: Callable[[], gymnasium.Env[Any, Any]], count: int) -> None:
        self.count, (self._line, far), task = count, Pipe(), cloudpickle.dumps(Share(build, count))
        variables = {name: value for name, value in os.environ.items() if not name.startswith(_OF_THE_JOB)}
        self._process = subprocess.Popen(
            [sys.executable, "-m", __name__, str(far.fileno())],
            pass_fds=[far.fileno()],
            stdin=subprocess.DEVNULL,
            env=variables | {"PYTHONPATH": os.pathsep.join(sys.path)},
        )
        far.close()
        self.close = weakref.finalize(self, _end, self._line, self._process)
        self._line.send_bytes(task)

    def _lost(self) -> RodfemError:
        return RodfemError(
            f"a worker has ended with status {self._process.wait()}; make the environments again"
        )

    def ask(self, name: str, calls: Calls) -> None:
        try:
            self._line.send((name, calls))
        except OSError:
            raise self._lost() from None

    def answers(self) -> list[Any]:
        try:
            found = self._line.recv()
        except (EOFError, OSError):
            raise self._lost() from None
        if isinstance(found, Exception):
            raise found
        return list(found)


def _end(line: Connection, process: subprocess.Popen[bytes]) -> None:
    line.close()
    process.wait()


def _serve(line: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides when to end
    share = pickle.loads(line.recv_bytes())
    try:
        while True:
            share.ask(*line.recv())
            try:
                found = share.answers()
            except Exception as error:
                found = error
            line.send(found)
    except (EOFError, ConnectionError):
        share.close()


if __name__ == "__main__":
    _serve(Connection(int(sys.argv[1])))
