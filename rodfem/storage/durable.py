"""Files that appear whole or not at all, and never replace another unasked."""

import errno
import fcntl
import glob
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from rodfem.errors import InputError, RodfemError

FilePath = str | os.PathLike[str]
#: Wall seconds between checkpoints.
CHECKPOINT_INTERVAL = 5.0


def as_path(path: Any) -> Path:
    if not isinstance(path, str | os.PathLike) or not Path(path).name:
        raise InputError(f"{path!r} is not a file name; give a path")
    return Path(path).expanduser()


def refuse_existing(path: Path, overwrite: bool) -> None:
    if path.is_dir():
        raise InputError(f"{path} is a directory; name a file")
    if path.exists():
        if not overwrite:
            raise InputError(f"{path} exists already; choose another name, or ask to overwrite it")
        with path.open("rb") as file:
            lock(file.fileno(), path, fcntl.LOCK_SH)


def lock(descriptor: int, path: Path, kind: int = fcntl.LOCK_EX) -> None:
    """Held until the file is closed or the process dies. Some network file systems have no locks."""
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except OSError as error:
        if error.errno in (errno.EAGAIN, errno.EACCES):
            raise InputError(f"another run is writing {path}; wait for it, or stop it") from None


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RodfemError(
            f"cannot write {path} ({error.strerror or error}); check the path and the free space"
        ) from None


def write_at(descriptor: int, data: Any, offset: int) -> None:
    left = memoryview(data)
    while left:
        done = os.pwrite(descriptor, left, offset)
        left, offset = left[done:], offset + done


@contextmanager
def replacing(path: Path, overwrite: bool) -> Iterator[Path]:
    """A name to write under. If the block succeeds, that file is synced and becomes `path`."""
    scratch = path.with_name(f".{path.name}.{os.getpid()}.partial")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            _sync(scratch)
            if not overwrite:
                refuse_existing(path, overwrite)
            scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)
    with suppress(OSError):  # not every file system can sync a directory
        _sync(path.parent)


def remove_leftovers(path: Path) -> None:
    """Deletes what a killed `replacing` left beside `path`."""
    for scratch in path.parent.glob(f".{glob.escape(path.name)}.*.partial"):
        scratch.unlink(missing_ok=True)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
