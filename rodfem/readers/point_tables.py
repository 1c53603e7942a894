"""Which columns of a table hold a centre line, and in what units."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rodfem.errors import InputError, unknown_name
from rodfem.lie import Array
from rodfem.readers.delimited import Row, decimal_mark, is_number, read_rows, split, to_float

LENGTHS = ("x", "y", "z", "radius", "diameter")
UNITS = {
    "m": 1.0,
    "km": 1e3,
    "dm": 0.1,
    "cm": 1e-2,
    "mm": 1e-3,
    "um": 1e-6,
    "nm": 1e-9,
    "in": 0.0254,
    "ft": 0.3048,
}

_PREFIXES = {"": "", "kilo": "k", "deci": "d", "centi": "c", "milli": "m", "micro": "u", "nano": "n"}
_SPELLINGS = {
    **{unit: unit for unit in UNITS},
    **{f"{long}{word}": f"{short}m" for long, short in _PREFIXES.items() for word in ("meter", "metre")},
    **{"μm": "um", "micron": "um", "inch": "in", "inches": "in", "foot": "ft", "feet": "ft"},
}
_ROLES = {
    **{name: name for name in LENGTHS},
    **{f"p{axis}": axis for axis in "xyz"},
    **dict.fromkeys(("r", "rad", "radii", "maximuminscribedsphereradius"), "radius"),
    **dict.fromkeys(("dia", "diam"), "diameter"),
    **dict.fromkeys(("index", "idx", "i", "id", "n", "no", "nr", "node", "point", "s", "arclength"), "order"),
}
_FILLERS = {"pos", "position", "coord", "coords", "coordinate", "coordinates", "center", "centre", "axis"}
_HINT = "pass columns, such as columns=('x', 'y', 'z', 'radius'), with None for one to skip"


class Column(NamedTuple):
    role: str | None = None  # one of LENGTHS, or "order", or None
    unit: str | None = None


def _unit(text: str) -> str | None:
    word = text.lower().strip("[](){}. ")
    return _SPELLINGS.get(word) or (_SPELLINGS.get(word.removesuffix("s")) if len(word) > 4 else None)


def _column(title: str) -> Column:
    """The meaning of a title such as "x", "Radius [mm]", "pos_y" or "Points:2"."""
    if match := re.fullmatch(r"points[:_]([012])", title.lower()):
        return Column("xyz"[int(match[1])])
    name, *bracketed = re.split(r"[\[({/]", re.sub(r"(?<=[a-z])(?=[XYZ]\b)", " ", title), maxsplit=1)
    words = [word for word in re.findall(r"[^\W_]+", name.lower()) if word not in _FILLERS]
    unit = bracketed[0].strip("])} ") if bracketed else None
    if unit is None and len(words) > 1 and _unit(words[-1]):
        unit = words.pop()
        words = words[:-1] if words[-1] == "in" else words
    if "".join(words) in ("", "unnamed0"):
        return Column("order" if not title or words else None)
    return Column(_ROLES.get("".join(words)) or _ROLES.get("".join(words).removeprefix("point")), unit)


def _titles(row: Row, delimiter: str) -> list[str] | None:
    """The titles in a row, if they include x and y."""
    text = row.text.lstrip("#%/ ")
    text = re.sub(r"(?i)^(columns?|fields?)\s*[:=]", "", text)
    # A unit after a space stays with its title.
    joined = re.sub(r" +(?=[\[(])", "", text)
    for titles in (split(joined, delimiter), split(joined, ","), split(joined, " ")):
        if {"x", "y"} <= {_column(title).role for title in titles}:
            return titles
    return None


def _counts_rows(cells: Sequence[str]) -> bool:
    return any(list(cells) == [str(first + i) for i in range(len(cells))] for first in (0, 1))


class PointTable:
    """The points in delimited text, in metres."""

    def __init__(self, text: str, columns: Sequence[str | None] | None, decimal: str | None) -> None:
        rows, self.delimiter = read_rows(text)
        self.decimal = decimal
        first = next((i for i, row in enumerate(rows) if self._is_data(row)), None)
        if first is None:
            raise InputError("holds no points; write one on each line, as x, y, z and perhaps a radius")
        self.preamble = rows[:first]
        self.rows = [row for row in rows[first:] if not row.comment]
        self.width = max(len(row.cells) for row in self.rows)
        self.titles: list[str] = []
        found = self._from_header()
        if columns is not None:
            self.columns = self._from_argument(columns, found)
        else:
            self.columns = self._complete(found) if found else self._guess()
        self._check_columns()

    @staticmethod
    def _is_data(row: Row) -> bool:
        numbers = sum(map(is_number, row.cells))
        return not row.comment and (numbers > 1 or (len(row.cells) > 1 and is_number(row.cells[0])))

    def _cells(self, index: int) -> list[str]:
        return [row.cells[index] if index < len(row.cells) else "" for row in self.rows]

    def _from_header(self) -> list[Column]:
        """The columns as the header names them; the row of a unit for each may follow it."""
        for row in sorted(self.preamble[::-1], key=lambda row: row.comment):
            if titles := _titles(row, self.delimiter):
                break
        else:
            return []
        self.titles, found = titles, [_column(title) for title in titles]
        for later in self.preamble[self.preamble.index(row) + 1 :]:
            units = dict(enumerate(later.cells))
            if len(units) > 1 and any(_unit(units.get(i, "")) for i, c in enumerate(found) if c.role == "x"):
                found = [Column(c.role, c.unit or units.get(i) or None) for i, c in enumerate(found)]
            elif not later.comment and re.search(r"\w", later.text):
                raise InputError(
                    f"line {later.line}: {later.text[:60]!r} is not a point; correct or remove it"
                )
        return found

    def _from_argument(self, columns: Sequence[str | None], found: list[Column]) -> list[Column]:
        if len(columns) != self.width:
            raise InputError(
                f"has {self.width} columns, but columns names {len(columns)}; use None to skip one"
            )
        for name in columns:
            if name is not None and name not in LENGTHS:
                raise unknown_name("column", name, LENGTHS)
        if not found and self.preamble:
            found = [_column(title) for title in self.preamble[-1].cells]
        units = [column.unit for column in found] if len(found) == self.width else [None] * self.width
        return [Column(name, unit) for name, unit in zip(columns, units)]

    def _complete(self, found: list[Column]) -> list[Column]:
        if len(found) == self.width - 1 and _counts_rows(self._cells(0)) and found[0].role != "order":
            found, self.titles = [Column("order"), *found], ["", *self.titles]  # as R writes row names
        if len(found) < self.width:
            line = next(row.line for row in self.rows if len(row.cells) == self.width)
            raise InputError(
                f"line {line} has {self.width} values under {len(found)} titles; "
                "give every column a title, and keep the decimal mark different from the separator"
            )
        roles = {column.role for column in found}
        if "z" not in roles or not roles & {"radius", "diameter"}:
            for index, (title, column) in enumerate(zip(self.titles, found)):
                cells = self._cells(index)
                if not title and index:
                    column = Column()  # only a first column is an index for having no title
                if column.role is None and any(map(is_number, cells)) and not _counts_rows(cells):
                    raise InputError(
                        f"cannot tell whether column {title!r} is z or a radius; rename it, or {_HINT}"
                    )
        return found

    def _guess(self) -> list[Column]:
        """Without a header, the columns are x, y, z, radius, unless they could well be something else."""
        for row in self.preamble:
            cells = [cell for cell in row.cells if cell]
            named = any(_column(cell).role in LENGTHS for cell in cells)
            if (len(cells) > 1 and not row.comment and len(cells) >= self.width - 1) or (
                named and len(cells) == self.width
            ):
                raise InputError(f"line {row.line}: {row.text[:60]!r} names no x and y columns; {_HINT}")
        top = [cell for cell in self.rows[0].cells if cell]
        if len(top) > 1 and top == [str(i) for i in range(len(top))] and "." in self.rows[-1].text:
            raise InputError(
                f"line {self.rows[0].line} may be a point or column numbers; give a header x, y, z"
            )
        labels = self._cells(0)
        indexed = not any(map(is_number, labels))
        if not indexed and self.width > 2 and _counts_rows(labels):
            indexed = self.width == 5 or (self.width == 4 and bool(self.numbers([3]).min() <= 0))
            if not indexed:
                raise InputError(f"the first column may be x or a row number; add a header, or {_HINT}")
        if self.width - indexed > 4:
            raise InputError(f"has {self.width} columns and no header; add one, or {_HINT}")
        if self.width == 4 and not indexed:
            values = self.numbers(range(4))
            chords = np.linalg.norm(np.diff(values[:, 1:], axis=0), axis=1)
            if np.allclose(np.diff(values[:, 0]), chords, rtol=0.02, atol=0):
                raise InputError(f"the first column may be x or arc length; add a header, or {_HINT}")
        return [Column()] * indexed + [Column(name) for name in LENGTHS[: self.width - indexed]]

    def _check_columns(self) -> None:
        roles = [column.role for column in self.columns]
        for name in LENGTHS:
            if roles.count(name) > 1:
                raise InputError(
                    f"has {roles.count(name)} columns for {name}; remove all but one, or {_HINT}"
                )
        if "x" not in roles or "y" not in roles:
            raise InputError(f"needs an x and a y column; {_HINT}")
        for index in (i for i, role in enumerate(roles) if role == "order"):
            cells = [cell.replace(",", ".") for cell in self._cells(index)]
            if all(is_number(cell) and cell.count(".") < 2 and "d" not in cell.lower() for cell in cells):
                steps = np.diff([float(cell) for cell in cells])
                if (steps > 0).any() and (steps < 0).any():
                    line = self.rows[1 + max(np.argmax(steps > 0), np.argmax(steps < 0))].line
                    raise InputError(
                        f"line {line}: column {index + 1} is out of order; sort the points of one line"
                    )

    def numbers(self, indices: Sequence[int]) -> Array:
        """These columns, (row, column), as written."""
        cells = [(row.line, cell) for i in indices for row, cell in zip(self.rows, self._cells(i))]
        for position, (line, cell) in enumerate(cells):
            if not is_number(cell):
                index, found = indices[position // len(self.rows)], repr(cell[:40]) if cell else "nothing"
                raise InputError(
                    f"line {line}, column {index + 1}: found {found}; give a number, or remove the line"
                )
        mark = self.decimal or decimal_mark(cells, self.delimiter)
        return np.array([to_float(line, cell, mark) for line, cell in cells]).reshape(len(indices), -1).T

    def lengths(self, unit: str | None) -> dict[str, Array]:
        """Each column of LENGTHS that the table has. `unit` is for those that state none."""
        used = {i: column for i, column in enumerate(self.columns) if column.role in LENGTHS}
        stated = {i: _unit(column.unit) for i, column in used.items() if column.unit}
        if unit is not None and (not isinstance(unit, str) or not _unit(unit)):
            raise unknown_name("unit", unit, UNITS)
        default = _unit(unit) if unit else None
        for index, name in stated.items():
            if name is None and default is None:
                raise InputError(f"unknown unit {used[index].unit!r}; pass unit as one of {', '.join(UNITS)}")
        known = {name for name in stated.values() if name}
        if default and all(stated.get(i) for i in used) and known != {default}:
            raise InputError(f"states its unit as {', '.join(sorted(known))}, not {unit}; leave unit out")
        if default is None and len(stated) < len(used):
            self._refuse_mentions(known)
        values = self.numbers(list(used)).T
        return {
            str(column.role): row * UNITS[stated.get(index) or default or "m"]
            for (index, column), row in zip(used.items(), values)
        }

    def _refuse_mentions(self, known: set[str]) -> None:
        """A unit that is mentioned, but not for every column, must be confirmed."""
        for row in self.preamble:
            words = re.findall(r"[^\W\d_]+", re.sub(r"(?i)\bin(?=\s*([\])]|$))", "inch", row.text))
            mentioned = known | {_unit(word) or "m" for word in words if word.lower() != "in"}
            if others := sorted(mentioned - {"m"}):
                raise InputError(
                    f"mentions {others[0]}, but not for every column; pass unit={others[0]!r} or unit='m'"
                )
