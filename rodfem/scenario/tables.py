"""The tables of a scenario: their keys, their types, and the formulas in them."""

import dataclasses
import math
import re
import reprlib
import tomllib
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any

from rodfem.errors import InputError, unknown_name
from rodfem.model.formula import Formula, check_parameter
from rodfem.model.materials import MAY_BE_INFINITE
from rodfem.model.values import number
from rodfem.readers.delimited import naming
from rodfem.readers.samples import read_samples

Table = dict[str, Any]
MAX_PARAMETERS = 10_000

_WORDS = frozenset({"name", "rod", "frame", "law", "quantity", "unit", "decimal", "column", "scheme", "of"})
_WORD_LISTS = frozenset({"fixed", "rods", "columns", "parameters", "groups"})
_FLAGS = frozenset(
    {"closed", "planar", "switch", "evolve", "close", "inextensible", "unshearable", "from_equilibrium"}
)
_FILES = frozenset({"centerline", "file", "surface"})
_MATRICES = frozenset({"matrix", "rotary", "points", "flow_gradient", "axes"})
_NEED_CODE = frozenset({"kernel", "pattern", "relief", "varying_field"})


def parse_toml(text: str) -> Table:
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise InputError("its lists or tables nest too deeply; check the brackets") from None
    except ValueError as error:
        found, lines = re.search(r"at line (\d+)", str(error)), text.split("\n")
        line = f": {lines[int(found[1]) - 1].strip()[:80]!r}" if found else ""
        raise InputError(
            f"is not valid TOML: {error}{line}. Put text and formulas in straight quotes, and write "
            "numbers like 0.5 or 1e-3"
        ) from None


def shown(value: object) -> str:
    """A value as the file spells it."""
    return str(value).lower() if isinstance(value, bool) else reprlib.repr(value)


def table(value: object) -> Table:
    if not isinstance(value, dict):
        raise InputError(f"must be one table of keys and values, not {shown(value)}")
    return dict(value)


def tables(document: Table, name: str) -> list[tuple[str, Table]]:
    """Each [[name]], with the words that point it out in a message."""
    entries = document.get(name, [])
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise InputError(
            f"{name} must be a list of tables; head each one with [[{name}]], in double brackets"
        )
    found = []
    for index, entry in enumerate(entries, 1):
        label = entry.get("name", entry.get("kind"))
        found.append(
            (f"[[{name}]] {index}" + (f" ({label!r})" if isinstance(label, str) else ""), dict(entry))
        )
    return found


def check_keys(given: Collection[str], known: Collection[str], required: Collection[str] = ()) -> None:
    for key in given:
        if key not in known:
            raise unknown_name("key", key, known)
    if missing := [key for key in required if key not in given]:
        raise InputError(f"{' and '.join(missing)} {'are' if missing[1:] else 'is'} missing; add it")


def take_kind(given: Table, kinds: Collection[str], key: str = "kind") -> str:
    """Removes the key that says what a table describes."""
    if key not in given:
        raise InputError(f"{key} is missing from the keys {list(given)}; choose from: {', '.join(kinds)}")
    kind = given.pop(key)
    if not isinstance(kind, str) or kind not in kinds:
        raise unknown_name(key, kind, kinds)
    return kind


def keys_of(description: type) -> tuple[list[str], list[str]]:
    """The fields of a dataclass that a file can give, and those that it must."""
    fields = [
        f for f in dataclasses.fields(description) if f.init and f.name not in _NEED_CODE and f.name[0] != "_"
    ]
    fields.sort(key=lambda f: bool(f.kw_only))
    return [f.name for f in fields], [f.name for f in fields if f.default is dataclasses.MISSING]


def _named_in(text: str) -> list[str]:
    return re.findall(r"(?<![\w.])[^\W\d]\w*", text)


def _formula(text: str, parameters: Mapping[str, float]) -> Formula:
    """A formula checks every parameter that it is given, and there may be thousands."""
    try:
        return Formula(text, {name: parameters[name] for name in _named_in(text) if name in parameters})
    except InputError:  # with all of them, it can match another spelling or suggest one
        return Formula(text, parameters)


def resolve_parameters(given: Table, changes: Mapping[str, Any]) -> dict[str, float]:
    """The value of each parameter; one may be a formula of the others, in any order."""
    if len(given) > MAX_PARAMETERS:
        raise InputError(f"there are {len(given):,} parameters; the limit is {MAX_PARAMETERS:,}")
    for name in changes:
        if name not in given:
            raise unknown_name("parameter", name, given)
    written = {**given, **changes}
    uses = {
        name: written.keys() & _named_in(value) if isinstance(value, str) else set()
        for name, value in written.items()
    }
    try:
        order = list(TopologicalSorter(uses).static_order())
    except CycleError as error:
        raise InputError(f"{' -> '.join(error.args[1])} is a circle; give one of them a number") from None
    values: dict[str, float] = {}
    for name in order:
        value = written[name]
        if isinstance(value, str):
            with naming(name):
                formula = _formula(value, values)
            if formula.variables:
                raise InputError(f"parameter {name!r} must be one number, so it cannot use s, t or L")
            value = float(formula())
        values[name] = check_parameter(name, value)
    return {name: values[name] for name in written}


@dataclass(frozen=True)
class Scope:
    """What the values of a table may refer to. `length` is L, where one rod is implied."""

    parameters: Mapping[str, float]
    directory: Path
    length: float | None = None

    def on(self, length: float | None) -> "Scope":
        return replace(self, length=length)

    def read(self, given: Table, known: Collection[str], required: Collection[str] = ()) -> Table:
        """The table's values as the Python API takes them."""
        check_keys(given, known, required)
        return {key: self.value(key, value) for key, value in given.items()}

    def make(self, description: Any, given: Table, **ready: Any) -> Any:
        """A dataclass from the table that lists its fields, besides those that are `ready`."""
        known, required = ([key for key in keys if key not in ready] for keys in keys_of(description))
        return description(**self.read(given, known, required), **ready)

    def value(self, key: str, value: Any) -> Any:
        if key == "shape":
            given = table(value)
            return {name: x if name == "kind" else self.value(name, x) for name, x in given.items()}
        if key == "dipoles":
            return [self.read(one, ("position", "moment")) for _, one in tables({key: value}, key)]
        if key in MAY_BE_INFINITE and value in (math.inf, "inf"):
            return math.inf
        if key in _FLAGS or (key == "holds" and isinstance(value, bool)):
            fits, wanted = isinstance(value, bool), "true or false, without quotes"
        elif key in _WORDS or key in _FILES:
            fits, wanted = isinstance(value, str) and bool(value), "some text in quotes"
        elif key in _WORD_LISTS:
            fits = isinstance(value, list) and all(isinstance(entry, str) for entry in value)
            wanted = "a list of names in quotes"
        else:
            return self._real(key, value, 2 if key in _MATRICES else 1)
        if not fits:
            raise InputError(f"{key} must be {wanted}, not {shown(value)}")
        return self.directory / value if key in _FILES else value

    def _real(self, key: str, value: object, depth: int) -> Any:
        if isinstance(value, list) and depth:
            return [self._real(f"{key}[{i}]", entry, depth - 1) for i, entry in enumerate(value)]
        if isinstance(value, dict) and "file" in value:
            with naming(key):
                return read_samples(**self.read(value, ("file", "column", "scale", "degree", "decimal")))
        if isinstance(value, str):
            with naming(key):
                formula = _formula(value, self.parameters)
            if formula.variables - ({"L"} if self.length else set()):
                return formula
            return number(float(formula(L=self.length)), f"{key} = {value!r}")
        if isinstance(value, bool) or not isinstance(value, int | float):
            raise InputError(f"{key} must be a number or a formula, not {shown(value)}")
        return number(value, key)


def named_files(value: object) -> Iterator[str]:
    if isinstance(value, list):
        for entry in value:
            yield from named_files(entry)
    elif isinstance(value, dict):
        for key, entry in value.items():
            if key in _FILES and isinstance(entry, str):
                yield entry
            elif key != "parameters":
                yield from named_files(entry)
