"""Results to and from files. Loading one needs neither MPI nor the solver."""

import platform
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any, Protocol

import h5py
import numpy as np

from rodfem import __version__
from rodfem.errors import InputError
from rodfem.fem.layout import Layout, RodLayout
from rodfem.parallel import Comm, by_one_rank
from rodfem.results.result import Result
from rodfem.storage.durable import FilePath, as_path, refuse_existing, replacing
from rodfem.storage.provenance import describe
from rodfem.storage.result_file import Contents, ResultWriter, read_contents

RESULT_NAME = "result.h5"


class Source(Protocol):
    """A scenario."""

    def _source(self) -> dict[str, Any]: ...


def result_path(path: FilePath) -> Path:
    """A result file, given as itself or as the directory of a run."""
    folder = isinstance(path, str | Path) and Path(path).expanduser().is_dir()
    return as_path(Path(path) / RESULT_NAME if folder else path)


def description_of(
    layout: Layout, facts: Mapping[str, Any], model: Any, duration: float, scenario: Source | None
) -> dict[str, Any]:
    """The part of a file that does not change as the run goes."""
    versions = {"rodfem": __version__, "python": platform.python_version()}
    versions |= {"numpy": np.__version__, "h5py": h5py.__version__}
    known = {"versions": versions, **facts}
    if model is not None:
        import ufl

        from rodfem.results.scenery import scenery_of

        versions["ufl"] = ufl.__version__
        known["model"] = describe(model)
        if "scenery" not in known:
            known["scenery"] = scenery_of(model, duration)
    if scenario is not None:
        known["scenario"] = scenario._source()
    rods = [vars(rod) for rod in layout.rods.values()]
    return {"facts": known, "layout": {**vars(layout), "rods": rods}}


def result_from(contents: Contents, path: Path) -> Result:
    try:
        stored, record = contents.description["layout"], contents.record
        rods = {rod["name"]: RodLayout(**rod) for rod in stored["rods"]}
        layout = Layout(rods, stored["reference"], tuple(stored["supports"]))
        return Result(layout, contents.frames, contents.description["facts"] | record["facts"])
    except (KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged ({error}); copy it again from where it was written") from None


def load_result(path: FilePath) -> Result:
    """The result in a file, or in a run's directory. Frames are read from disk as they are used."""
    file = result_path(path)
    return result_from(read_contents(file), file)


def _with_findings(outcome: Any) -> tuple[Result, dict[str, Any]]:
    if isinstance(outcome, Result):
        return outcome, {}
    if hasattr(outcome, "angular_frequencies"):
        names = {"angular_frequencies": "angular_frequencies", "growth_rates": "growth_rates"}
        names["mode_shapes"] = "shapes"
        return outcome.equilibrium, {fact: getattr(outcome, name) for fact, name in names.items()}
    if hasattr(outcome, "gradient") and hasattr(outcome, "result"):
        return outcome.result, {"objective": outcome.value, "gradient": outcome.gradient}
    raise InputError(f"a {type(outcome).__name__} cannot be saved; give a result, modes or a gradient")


def save_result(
    result: Any,
    path: FilePath,
    *,
    overwrite: bool = False,
    scenario: Source | None = None,
    comm: Comm = None,
) -> None:
    """Collective: writes a result, modes or a gradient, with the `scenario` that it came from, if any."""
    target, (frames, findings) = as_path(path), _with_findings(result)
    if not len(frames):
        raise InputError("the result has no frames, so there is nothing to save")

    def save() -> None:
        refuse_existing(target, overwrite)
        facts, data = {"status": "finished", **frames.facts, **findings}, frames.data
        description = description_of(frames.layout, facts, frames.model, float(frames.times.max()), scenario)
        with replacing(target, overwrite) as scratch:
            first = {name: data[name][0] for name in data}
            with closing(ResultWriter(scratch, description, first, len(frames))) as writer:
                writer.create({"facts": {}}, {}, overwrite=True)
                for i in range(len(frames)):
                    writer.append([{name: data[name][i] for name in data}])
                writer.flush()
                writer.commit({"facts": {}}, {})

    by_one_rank(save, comm)
