"""Tables of numbers as CSV."""

import csv
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from rodfem.errors import InputError
from rodfem.parallel import Comm, by_one_rank
from rodfem.results.result import Result
from rodfem.storage.durable import FilePath, as_path, refuse_existing, replacing
from rodfem.storage.sealed import Arrays

TABLE_FORMAT = 1
#: A column, since a comment line would trip spreadsheets and most readers.
FORMAT_COLUMN = "rodfem_format"
_NODES_AT_ONCE = 50_000
_FORMULA = re.compile(r"\s*[=+@-](?![\d.]+(?:e[+-]?\d+)?\Z)")


def _as_text(cell: object) -> object:
    """A spreadsheet runs text that starts like a formula, unless an apostrophe comes first."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def write_table(blocks: Iterable[Mapping[str, np.ndarray]], path: Path, overwrite: bool) -> None:
    """Each block has some rows of the same columns."""
    refuse_existing(path, overwrite)
    with replacing(path, overwrite) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        for number, block in enumerate(blocks):
            if number == 0:
                writer.writerow([*map(_as_text, block), FORMAT_COLUMN])
            columns = (
                map(_as_text, c.tolist()) if c.dtype.kind == "U" else c.tolist() for c in block.values()
            )
            writer.writerows((*row, TABLE_FORMAT) for row in zip(*columns))


def flat_columns(arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """A column for each entry of each array's rows, named as in "force.2"."""
    return {
        ".".join([name, *map(str, index)]): values[:, *index]
        for name, values in arrays.items()
        for index in np.ndindex(values.shape[1:])
    }


def _columns(result: Result, stations: Sequence[float]) -> Arrays:
    vectors = {"center_of_mass": result.center_of_mass, "momentum": result.momentum}
    vectors["angular_momentum"] = result.angular_momentum
    others = {}
    for name, rod in result.layout.rods.items():
        for station in stations:
            label = {0: "start", 1: "end"}.get(station, f"{station:.12g}")  # type: ignore[call-overload]
            vectors[f"{name}.{label}"] = result.rod(name).position(station * rod.length)
            for own in (own for own, field in result.layout.fields.items() if name in field.rods):
                # A field named like an axis must not take the place of the position.
                column = f"{name}.{label}.{'field ' * (own in ('x', 'y', 'z'))}{own}"
                others[column] = result.rod(name).field(own, station * rod.length)
    for number, name in enumerate(result.layout.supports):
        wrench = result.reaction(number)
        vectors |= {f"{name}.moment": wrench[:, :3], f"{name}.force": wrench[:, 3:]}
    columns = {"time": result.times, "load_factor": result.load_factors}
    columns |= {f"{name}.{axis}": v[:, i] for name, v in vectors.items() for i, axis in enumerate("xyz")}
    columns |= {f"energy.{name}": values for name, values in vars(result.energy).items()}
    others |= {name: np.asarray(result.data[name]) for name in result.data if name.startswith("sensor ")}
    return columns | flat_columns(others)


def export_csv(
    result: Result,
    path: FilePath,
    *,
    stations: Sequence[float] = (0.0, 1.0),
    overwrite: bool = False,
    comm: Comm | None = None,
) -> None:
    """Collective: a row for each frame, with each rod's position and fields at `stations`, values of s/L."""
    if not isinstance(result, Result):
        raise InputError(f"export_csv needs a Result, not a {type(result).__name__}; see load_result")
    if not len(result):
        raise InputError("the result has no frames yet; resume the run first")
    if not all(isinstance(s, int | float | np.number) and 0 <= s <= 1 for s in np.atleast_1d(stations)):
        raise InputError(f"stations must be values of s/L from 0 to 1, not {stations!r}")
    rows = max(1, _NODES_AT_ONCE // len(result.layout.reference))

    def blocks() -> Iterator[Arrays]:
        for first in range(0, len(result), rows):
            yield _columns(result[first : first + rows], np.atleast_1d(stations).tolist())

    by_one_rank(lambda: write_table(blocks(), as_path(path), overwrite), comm or result.comm)
