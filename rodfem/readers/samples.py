"""Samples over arc length and time, from delimited text."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from rodfem.errors import InputError, unknown_name
from rodfem.lie import Array
from rodfem.model.sampled import Sampled
from rodfem.model.values import number
from rodfem.readers import delimited
from rodfem.readers.delimited import Row, is_number, naming
from rodfem.storage.durable import FilePath

MAX_BYTES = 200_000_000
_AXES = {"t": "t", "time": "t", "s": "s", "arclength": "s", "s/l": "fraction", "fraction": "fraction"}
_UNITS = {"t": ("s", "sec", "seconds"), "s": ("m",), "fraction": ("-", "1")}
_LAYOUTS = (
    r"head the columns t, s or s/L, and the value's name; or head a matrix t\s or t\s/L, then its places"
)


def _parts(title: str) -> tuple[str, str]:
    """The name and the unit in a title such as "Arc length [m]"."""
    name, _, unit = re.sub(r"[\s_\])]", "", title.lower().replace("(", "[")).partition("[")
    return name, unit


def _axis(title: str) -> str | None:
    name, unit = _parts(title)
    axis = _AXES.get(name)
    if axis and unit and unit not in _UNITS[axis]:
        raise InputError(
            f"{title!r} is not in metres or seconds; convert it, or take the unit from its title"
        )
    return axis


def _is_header(row: Row) -> bool:
    return len(row.cells) > 1 and any(_axis(part) for cell in row.cells for part in cell.split("\\"))


def _numbers(rows: Sequence[Row], columns: Sequence[int], delimiter: str, decimal: str | None) -> Array:
    cells = [(row.line, row.cells[i] if i < len(row.cells) else "") for row in rows for i in columns]
    for position, (line, cell) in enumerate(cells):
        if not is_number(cell):
            found, column = repr(cell[:40]) if cell else "nothing", columns[position % len(columns)] + 1
            raise InputError(f"line {line}, column {column}: found {found}; give a number")
    mark = decimal or delimited.decimal_mark(cells, delimiter)
    return np.reshape([delimited.to_float(line, cell, mark) for line, cell in cells], (len(rows), -1))


def _columns(titles: list[str], rows: Sequence[Row], column: str | None) -> tuple[list[str], list[int]]:
    """The axes, and the columns of those and then of the value."""
    axes = {i: axis for i, title in enumerate(titles) if (axis := _axis(title))}
    others = {i: title for i, title in enumerate(titles) if title and i not in axes}
    if any(map(is_number, others.values())):
        raise InputError(f"it does not say what the numbers in its header are; {_LAYOUTS}")
    chosen = [i for i, title in others.items() if column is None or _parts(column)[0] == _parts(title)[0]]
    if len(chosen) > 1:  # remarks are no values
        chosen = [i for i in chosen if any(is_number(cell) for row in rows for cell in row.cells[i : i + 1])]
    if column is not None and not chosen:
        raise unknown_name("column", column, others.values())
    if len(chosen) != 1:
        raise InputError(
            f"beside its axes it has {list(others.values())}; name one column of values as column"
        )
    return list(axes.values()), [*axes, *chosen]


def _grid(names: list[str], table: Array) -> dict[str, Any]:
    """From rows of the coordinates and the value, in any order."""
    if len(set(names)) < len(names):
        raise InputError(f"it has the axes {', '.join(names)}; keep one for time and one along the rod")
    order = sorted(range(len(names)), key=lambda i: names[i] != "t")
    axes, places = zip(*(np.unique(table[:, i], return_inverse=True) for i in order))
    shape = tuple(map(len, axes))
    if np.prod(shape) != len(table) or len(np.unique(np.ravel_multi_index(places, shape))) < len(table):
        sizes = " and ".join(f"{len(axis):,} of {names[i]}" for i, axis in zip(order, axes))
        raise InputError(f"its {len(table):,} samples have {sizes}; give each combination exactly once")
    values = np.empty(shape)
    values[places] = table[:, -1]
    return {"values": values} | {names[i]: axis for i, axis in zip(order, axes)}


def _read(text: str, column: str | None, decimal: str | None) -> dict[str, Any]:
    rows, delimiter = delimited.read_rows(text)
    header = next(filter(_is_header, sorted(rows, key=lambda row: row.comment)), None)
    data = [row for row in rows if header and row.line > header.line and not row.comment]
    if header is None or not data:
        raise InputError(f"it has no samples under a header; {_LAYOUTS}")
    titles = header.cells
    for row in (row for row in data if len(row.cells) > len(titles)):
        raise InputError(
            f"line {row.line} has {len(row.cells)} values under {len(titles)} titles; "
            "give every column a title, and keep the decimal mark different from the separator"
        )
    if "\\" not in titles[0]:
        names, columns = _columns(titles, data, column)
        return _grid(names, _numbers(data, columns, delimiter, decimal))
    names = [axis for part in titles[0].split("\\") if (axis := _axis(part))]
    if len(names) != 2 or column is not None:
        raise InputError(f"a matrix has two axes and no named column; {_LAYOUTS}")
    top = header._replace(cells=["0", *titles[1:]])
    matrix = _numbers([top, *data], range(len(titles)), delimiter, decimal)
    table = np.stack(np.broadcast_arrays(matrix[1:, :1], matrix[:1, 1:], matrix[1:, 1:]), axis=-1)
    return _grid(names, table.reshape(-1, 3))


def read_samples(
    file: FilePath,
    column: str | None = None,
    *,
    scale: float = 1.0,
    degree: int = 3,
    decimal: str | None = None,
) -> Sampled:
    r"""The values in a CSV file, times `scale`.

    Either columns are headed `t`, `s` or `s/L`, and `column` picks among the others; or a matrix has
    `t\s` or `t\s/L` in its corner, times below that and places beside it, or the reverse (`s\t`).
    """
    with naming(file):
        if decimal not in (None, ".", ",") or not isinstance(column, str | None):
            raise InputError(f"decimal must be '.' or ',', and column a name; not {decimal!r} and {column!r}")
        found = _read(delimited.decode(delimited.read_bytes(file, MAX_BYTES)), column, decimal)
        return Sampled(number(scale, "scale") * found.pop("values"), degree=degree, **found)
