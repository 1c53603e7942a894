"""The directory that a run writes to."""

import json
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rodfem.cli import console
from rodfem.errors import InputError
from rodfem.parallel import by_one_rank, communicator
from rodfem.storage.durable import in_words, replacing, require_room

if TYPE_CHECKING:
    from rodfem.fem.layout import Layout
    from rodfem.results.result import Result

RESULT, SUMMARY, SERIES = "result.h5", "summary.json", "series.pvd"
#: All that a run may leave behind, as patterns. Nothing else in the directory is ever touched.
RESULTS = (RESULT, SUMMARY, SERIES, "series/*_[0-9][0-9][0-9][0-9]*.vtp")
_WORTH_SAYING = 2e7  # bytes


def on_first_rank(action: Callable[[], object]) -> None:
    """Collective: rank 0 acts, and all share its error."""
    by_one_rank(action, communicator())


def require_new(path: Path, overwrite: bool) -> None:
    if path.exists() and not overwrite:
        raise InputError(f"{path} exists already; choose another name, or add --overwrite")


def _earlier_results(directory: Path) -> list[Path]:
    return [path for pattern in RESULTS for path in directory.glob(pattern)]


def claim(directory: Path, overwrite: bool) -> None:
    """Finds out before a run, not after it, whether its results can be written."""
    if not overwrite and (found := _earlier_results(directory)):
        go_on = "" if (directory / SUMMARY).exists() else f"continue with `rodfem resume {directory}`, "
        raise InputError(f"{found[0]} exists already; {go_on}choose another --out, or add --overwrite")
    try:
        directory.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=directory).close()
    except OSError as error:
        raise InputError(f"cannot write in {directory} ({error.strerror}); choose another --out") from None


def as_json(summary: dict[str, Any]) -> str:
    return json.dumps(summary, allow_nan=False)


def remove_derived(directory: Path) -> None:
    """Deletes what was made from an earlier result file."""
    for path in _earlier_results(directory):
        if path.name != RESULT:
            path.unlink()


def write(directory: Path, result: "Result", summary: dict[str, Any] | None) -> None:
    """Collective: the series, and last the summary, to show that all is there. A failed run has none."""
    from rodfem.pictures.paraview import write_paraview

    on_first_rank(lambda: remove_derived(directory))
    write_paraview(result, directory / SERIES, comm=communicator())
    if summary is not None:
        on_first_rank(lambda: _write_summary(directory / SUMMARY, summary))


def _write_summary(path: Path, summary: dict[str, Any]) -> None:
    with replacing(path, overwrite=True) as scratch:
        scratch.write_text(as_json(summary) + "\n")


def announce(directory: Path, layout: "Layout", frames: int, size: float) -> None:
    """Collective: says how much a large run will write, or refuses what the disk cannot hold."""
    from rodfem.pictures.paraview import frame_bytes

    size += frames * frame_bytes(layout)
    on_first_rank(
        lambda: require_room(directory / RESULT, size, f"{frames:,} frames and their ParaView series")
    )
    if size > _WORTH_SAYING:
        console.note(f"this run will write about {in_words(size)} in {directory}, for {frames:,} frames")
