"""Files that appear whole or not at all, and never replace another unasked."""

import errno
import fcntl
import glob
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from rodfem.errors import InputError, RodfemError

FilePath = str | os.PathLike[str]
#: Wall seconds between checkpoints.
CHECKPOINT_INTERVAL = 5.0


def as_path(path: object) -> Path:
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
            refuse_busy(file.fileno(), path)


def lock(descriptor: int, kind: int = fcntl.LOCK_EX) -> bool:
    """False if another holds it. Held until the file is closed or the process dies."""
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except OSError as error:  # some network file systems have no locks
        return error.errno not in (errno.EAGAIN, errno.EACCES)
    return True


def refuse_busy(descriptor: int, path: Path) -> None:
    """Readers, such as HDF5's, share their lock; a writer does not."""
    if not lock(descriptor, fcntl.LOCK_SH):
        raise InputError(
            f"another run is writing {path}, or a program has opened it to write; wait for it, or stop it"
        )


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RodfemError(
            f"cannot write {path} ({error.strerror or error}); check the path and the free space"
        ) from None


def require_room(path: Path, size: float, what: str) -> None:
    """Refuses to begin what the disk of a path cannot hold."""
    folder = next(folder for folder in Path(os.path.realpath(path)).parents if folder.exists())
    if size > (free := shutil.disk_usage(folder).free):
        raise InputError(
            f"{what} would take {in_words(size)}, and the disk of {path} has {in_words(free)} free; lower "
            "frame_rate, free some space, or write elsewhere"
        )


def in_words(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:.3g} MB"


def write_at(descriptor: int, data: Any, offset: int) -> None:
    left = memoryview(data).cast("B")
    while left:
        done = os.pwrite(descriptor, left, offset)
        left, offset = left[done:], offset + done


@contextmanager
def _opened(path: str | Path) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


@contextmanager
def replacing(path: Path, overwrite: bool) -> Iterator[Path]:
    """A name to write under, alone in a new directory. If the block succeeds, that file becomes `path`."""
    target = Path(os.path.realpath(path))  # a link stays a link
    with writing(path):
        target.parent.mkdir(parents=True, exist_ok=True)
        remove_leftovers(target)
        folder = tempfile.TemporaryDirectory(".partial", f".{target.name}.", target.parent, True)
        with folder as name, _opened(name) as held:
            lock(held)
            yield (scratch := Path(name, target.name))
            with _opened(scratch) as descriptor:
                os.fsync(descriptor)
            if not overwrite:
                refuse_existing(path, overwrite)
            with suppress(OSError):
                shutil.copymode(target, scratch)
            scratch.replace(target)
    with suppress(OSError), _opened(target.parent) as descriptor:  # not every file system syncs a directory
        os.fsync(descriptor)


def remove_leftovers(path: Path) -> None:
    """Deletes what a killed `replacing` left beside `path`. One that is under way holds a lock."""
    target = Path(os.path.realpath(path))
    for left in target.parent.glob(f".{glob.escape(target.name)}.*.partial"):
        with suppress(OSError), _opened(left) as descriptor:
            if lock(descriptor):
                shutil.rmtree(left) if left.is_dir() else left.unlink()
