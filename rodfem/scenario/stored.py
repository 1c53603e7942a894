"""Runs that are taken up again from their result files."""

import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from rodfem.errors import InputError
from rodfem.model.model import Model
from rodfem.parallel import Comm
from rodfem.results.result import Result
from rodfem.scenario.scenario import Scenario
from rodfem.storage.durable import CHECKPOINT_INTERVAL, FilePath


def stored_scenario(source: Mapping[str, Any]) -> Scenario:
    """The scenario that a result file keeps, built from the stored copies of its files."""
    text, files = source["text"], source["files"]
    with tempfile.TemporaryDirectory() as root:
        # Deep enough that no ".." leads out of the temporary directory.
        directory = Path(root, *"d" * max((Path(name).parts.count("..") for name in files), default=0))
        for number, (name, content) in enumerate(files.items()):
            if Path(name).is_absolute():
                copy = f"absolute-{number}{Path(name).suffix}"
                text, name = text.replace(f'"{name}"', f'"{copy}"').replace(f"'{name}'", f"'{copy}'"), copy
            try:
                (directory / name).parent.mkdir(parents=True, exist_ok=True)
                (directory / name).write_bytes(content.tobytes())
            except OSError as error:
                raise InputError(f"cannot unpack {name!r} in {root} ({error.strerror}); set TMPDIR") from None
        return Scenario(text, directory, source["overrides"])


def resume(
    path: FilePath,
    model: Model | None = None,
    *,
    checkpoint_interval: float = CHECKPOINT_INTERVAL,
    progress: Callable[[float], object] | None = None,
    comm: Comm | None = None,
) -> Result:
    """Collective: takes the run in a result file from its last checkpoint to its end.

    `model` is needed unless the run came from a scenario. A finished run is only loaded.
    """
    from rodfem.analyses.recording import take_up

    return take_up(
        path, model, lambda source: stored_scenario(source).model, checkpoint_interval, progress, comm
    )
