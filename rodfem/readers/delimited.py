"""Delimited text as people save it: encodings, separators, comments and decimal marks."""

import codecs
import csv
import os
import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from rodfem.errors import InputError
from rodfem.storage.durable import FilePath

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_DELIMITERS = ("\t", ";", "|", ",", " ")
# A spreadsheet's error, such as #N/A, #DIV/0! or ####, starts a row and not a comment.
_COMMENT = re.compile(
    r'\s*"?(?!#N/?[AVD]\b|#[^\sa-z,;]+[!?]|#+"?[,;]|##+\s+[-\d][-+\d\s.,eE]*$)(?:#|%|//|```)+'
)
_NUMBER = re.compile(r"[+-]?(?:\d[\d.,]*|[.,]\d+)(?:[eEdD][+-]?\d+)?", re.ASCII)
_SPACED = re.compile(r"[+-]?[1-9]\d{0,2}(?:[ '’]\d{3})+(?:[.,]\d*)?")
_GROUPED = {mark: re.compile(rf"[+-]?[1-9]\d{{0,2}}(?:[{mark}]\d{{3}})+") for mark in ".,"}
_OTHER = {".": ",", ",": "."}
_MAX_LINE = 10_000


class Row(NamedTuple):
    line: int
    cells: list[str]
    comment: bool
    text: str


@contextmanager
def naming(where: object) -> Iterator[None]:
    """Says where an input error was found."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{where}: {error}") from None


def read_bytes(path: FilePath, limit: int) -> bytes:
    if not isinstance(path, str | os.PathLike):
        raise InputError("this is not a file name; give a path")
    try:
        with Path(path).expanduser().open("rb") as file:
            data = file.read(limit + 1)
    except (OSError, ValueError) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        raise InputError(f"cannot be read ({reason}); check the path") from None
    if len(data) > limit:
        raise InputError(f"is larger than the limit of {limit // 10**6} MB; save fewer points")
    return data


def decode(data: bytes) -> str:
    """Text with plain newlines, from UTF-8, UTF-16, UTF-32 or Windows-1252."""
    encoding = next((name for mark, name in _MARKS if data.startswith(mark)), "utf-8")
    if encoding == "utf-8" and data[:200].count(0) > len(data[:200]) / 3:
        encoding = "utf-16-le" if data[1:200:2].count(0) > data[:200:2].count(0) else "utf-16-be"
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError:
        text = data.removeprefix(codecs.BOM_UTF8).decode("cp1252", errors="replace")
    text = text.rstrip("\x1a")
    if "\0" in text:
        raise InputError("is not a text file; export it as text")
    return re.sub(r"\r*\n|\r", "\n", re.sub("[\ufeff\u200b]", "", text))


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def split(text: str, delimiter: str) -> list[str]:
    """The cells of a line, without padding or empty cells at the end."""
    if delimiter == " ":
        text = " ".join(text.split())
    try:
        cells = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:
        cells = [text]
    cells = [cell.strip().strip("'\"").strip() for cell in cells]
    if delimiter != "," or '"' in text:
        cells = [re.sub("[ '’]", "", cell) if _SPACED.fullmatch(cell) else cell for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def read_rows(text: str) -> tuple[list[Row], str]:
    """The lines that hold anything, and the delimiter that makes most sense of them."""
    lines = []
    for number, line in enumerate(unicodedata.normalize("NFKC", text).replace("−", "-").split("\n"), 1):
        if len(line) > _MAX_LINE:
            raise InputError(f"line {number} has over {_MAX_LINE:,} characters; write one point on each line")
        if comment := _COMMENT.match(line):
            lines.append((number, line[comment.end() :], True, line))
        elif line.strip():
            lines.append((number, line if '"' in line else re.split(r"\s#", line)[0], False, line))
    sample = [line for _, line, comment, _ in lines if not comment][-200:]

    def score(delimiter: str) -> int:
        counts = [sum(map(is_number, split(line, delimiter))) for line in sample]
        return sum(count for count in counts if count > 1)

    delimiter = max(_DELIMITERS, key=score)
    rows = [Row(number, split(line, delimiter), comment, whole) for number, line, comment, whole in lines]
    return [row for row in rows if row.cells], delimiter


def decimal_mark(cells: Sequence[tuple[int, str]], delimiter: str) -> str:
    """The decimal mark that these (line, number) pairs use, unless they leave it in doubt."""
    sure: dict[str, tuple[int, str]] = {}
    doubtful: dict[str, tuple[int, str]] = {}
    grouped = False
    for line, cell in cells:
        marks = re.findall("[.,]", cell)
        if len(marks) > 1:
            grouped = True
            sure.setdefault(_OTHER[marks[0]], (line, cell))
        elif marks:
            (doubtful if _GROUPED[marks[0]].fullmatch(cell) else sure).setdefault(marks[0], (line, cell))
    if len(sure) == 2:
        (first, one), (second, other) = sure.values()
        raise InputError(
            f"line {first} has {one} but line {second} has {other}; use one decimal mark throughout"
        )
    mark = next(iter(sure), ".")
    if not sure and delimiter == ";" and "." in doubtful:
        doubt = doubtful["."]
    elif _OTHER[mark] in doubtful and not grouped:
        doubt = doubtful[_OTHER[mark]]
    else:
        return mark
    raise InputError(
        f"line {doubt[0]}: the mark in {doubt[1]} may be for decimals or thousands; pass decimal='.' or ','"
    )


def to_float(line: int, cell: str, mark: str) -> float:
    whole, _, fraction = cell.lower().replace("d", "e").partition(mark)
    if _GROUPED[_OTHER[mark]].fullmatch(whole):
        whole = whole.replace(_OTHER[mark], "")
    try:
        if _OTHER[mark] in whole:
            raise ValueError
        value = float(f"{whole}.{fraction}" if fraction else whole)
    except ValueError:
        raise InputError(f"line {line}: {cell!r} is not a number with {mark!r} as its decimal mark") from None
    if not abs(value) < 1e100:
        raise InputError(f"line {line}: {cell!r} is too large; give a finite length")
    return value
