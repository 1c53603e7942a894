"""Results to and from files. Loading one needs neither MPI nor the solver."""

import platform
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import h5py
import numpy as np

from rodfem import __version__
from rodfem.errors import InputError
from rodfem.fem.layout import BodyLayout, FieldLayout, Layout, RodLayout
from rodfem.parallel import Comm, by_one_rank
from rodfem.results.result import Result, result_of
from rodfem.storage.durable import FilePath, as_path, refuse_existing, require_room
from rodfem.storage.outcomes import Outcome, findings, kind_with
from rodfem.storage.provenance import describe
from rodfem.storage.result_file import Contents, read_contents
from rodfem.storage.result_writer import ResultWriter

if TYPE_CHECKING:
    from rodfem.model.model import Model

RESULT_NAME = "result.h5"


class Source(Protocol):
    """A scenario."""

    def _source(self) -> dict[str, Any]: ...


def result_path(path: FilePath) -> Path:
    """A result file, given as itself or as the directory of a run."""
    folder = isinstance(path, str | Path) and Path(path).expanduser().is_dir()
    return as_path(Path(path) / RESULT_NAME if folder else path)


def description_of(
    layout: Layout, facts: Mapping[str, Any], model: "Model | None", duration: float, scenario: Source | None
) -> dict[str, Any]:
    """The part of a file that does not change as the run goes."""
    versions = {"rodfem": __version__, "python": platform.python_version()}
    versions |= {"numpy": np.__version__, "h5py": h5py.__version__}
    known = {"versions": versions, **facts}
    if model is not None:
        import ufl

        from rodfem.results.scenery import scenery_of
        from rodfem.results.sections import sections_of

        versions["ufl"] = ufl.__version__
        known |= {"model": describe(model), "sections": sections_of(layout, model)}
        if "scenery" not in known:
            known["scenery"] = scenery_of(model, duration)
    if scenario is not None:
        known["scenario"] = scenario._source()
    rods = [vars(rod) for rod in layout.rods.values()]
    fields = {name: vars(field) for name, field in layout.fields.items()}
    return {
        "facts": known,
        "layout": {
            **vars(layout),
            "rods": rods,
            "fields": fields,
            "bodies": {name: vars(body) for name, body in layout.bodies.items()},
        },
    }


def result_from(contents: Contents, path: Path, comm: Comm | None = None) -> Result:
    try:
        stored, record = contents.description["layout"], contents.record
        rods = {rod["name"]: RodLayout(**rod) for rod in stored["rods"]}
        fields = {
            name: FieldLayout(tuple(f["shape"]), tuple(f["rods"]), f["nodal"])
            for name, f in stored.get("fields", {}).items()
        }
        bodies = {
            name: BodyLayout(b["rod"], b["s"], tuple(b["center"]))
            for name, b in stored.get("bodies", {}).items()
        }
        layout = Layout(
            rods,
            stored["reference"],
            tuple(stored["supports"]),
            fields,
            tuple(stored.get("hinges", ())),
            bodies,
        )
        facts = contents.description["facts"] | record["facts"]
        return kind_with(facts)(layout, contents.frames, facts, comm=comm)
    except (KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged ({error}); copy it again from where it was written") from None


def load_result(path: FilePath, *, comm: Comm | None = None) -> Result:
    """The result in a file, or in a run's directory. Frames are read from disk as they are used.

    `comm` holds the ranks that load it, if they are not all; its first writes the result's pictures.
    """
    file = result_path(path)
    return result_from(read_contents(file), file, comm)


def save_result(
    result: Outcome,
    path: FilePath,
    *,
    overwrite: bool = False,
    scenario: Source | None = None,
    comm: Comm | None = None,
) -> None:
    """Collective: writes a result, modes or a gradient, with the `scenario` that it came from, if any."""
    target, frames = as_path(path), result_of(result)
    if not isinstance(result, Outcome):
        raise InputError(f"a {type(result).__name__} cannot be saved; give a result, modes or a gradient")
    if not len(frames):
        raise InputError("the result has no frames, so there is nothing to save")

    def save() -> None:
        refuse_existing(target, overwrite)
        facts, data = {"status": "finished", **frames.facts, **findings(result)}, dict(frames.data)
        description = description_of(frames.layout, facts, frames.model, float(frames.times.max()), scenario)
        first = {name: array[0] for name, array in data.items()}
        with closing(ResultWriter(target, description, first, len(frames))) as writer:
            require_room(target, len(frames) * writer.frame_bytes, f"{len(frames):,} frames")
            rows = ({name: array[i] for name, array in data.items()} for i in range(len(frames)))
            writer.create({"facts": {}}, None, overwrite, rows)

    by_one_rank(save, comm or frames.comm)
