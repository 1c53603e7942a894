"""Readers in C that a damaged file can crash, run in a process of their own."""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from typing import TypeVar

from rodfem.errors import InputError, RodfemError

Found = TypeVar("Found")
_PATIENCE = 120  # seconds


def isolated(reader: Callable[..., Found], *arguments: object) -> Found:
    """What `reader` returns, or the InputError that it raises. Only our own objects are pickled."""
    command = [sys.executable, "-P", "-c", f"from {__name__} import _serve; _serve()"]
    variables = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OMP_NUM_THREADS": "1"}
    request = pickle.dumps((reader, arguments))
    try:
        done = subprocess.run(command, input=request, env=variables, capture_output=True, timeout=_PATIENCE)
    except subprocess.TimeoutExpired:
        raise InputError(f"was not read in {_PATIENCE} s; check that it is whole, or save it again") from None
    if done.returncode < 0:
        raise InputError(
            f"ended its reader with signal {-done.returncode}; check that it is whole, or save it again"
        )
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise RodfemError(f"the reader of a file did not run ({said}); check the installation")
    if isinstance(found := pickle.loads(done.stdout), InputError):
        raise found
    return found


def _serve() -> None:
    with os.fdopen(os.dup(1), "wb") as answer:
        os.dup2(2, 1)  # what a library prints is no part of the answer
        reader, arguments = pickle.load(sys.stdin.buffer)
        try:
            found = reader(*arguments)
        except InputError as error:
            found = error
        pickle.dump(found, answer)
