"""A model in words, by which a stored run knows it again."""

import dataclasses
import functools
import hashlib
from collections.abc import Iterable, Mapping
from types import CodeType, FunctionType, MethodType
from typing import Any

import numpy as np

from rodfem.errors import InputError
from rodfem.model.values import Profile

_DEEPEST = 12
_LONGEST = 12  # entries of an array that are spelled out
_CAPTURED = (int, float, str, tuple, np.ndarray, np.generic, FunctionType)


def describe(model: Any, earlier: str = "") -> str:
    """A line for each part of the model. Two models with the same lines behave alike.

    A field that an `earlier` description lacks is left out if it has its default, so that a
    description from before the field existed still comes out the same.
    """
    then, lines = earlier.split("\n"), list[str]()
    for field in (field for field in dataclasses.fields(model) if field.repr):
        label, value = f"{field.name}: ", getattr(model, field.name)
        if earlier and f"\n{label}" not in f"\n{earlier}" and _has_default(model, field):
            continue
        for part in value if isinstance(value, tuple) else [value]:
            ahead = then[len(lines)][len(label) :] if len(lines) < len(then) else ""
            lines.append(label + _text(part, 0, ahead))
    return "\n".join(lines)


def _has_default(owner: Any, field: dataclasses.Field[Any]) -> bool:
    default = field.default if field.default_factory is dataclasses.MISSING else field.default_factory()
    if default is dataclasses.MISSING or not field.init:
        return not field.init
    if (now := _text(getattr(owner, field.name))) == _text(default):
        return True
    try:  # a description may turn its default into something else as it is built
        return now == _text(getattr(dataclasses.replace(owner, **{field.name: default}), field.name))
    except InputError:
        return False


def _text(value: Any, depth: int = 0, ahead: str = "") -> str:
    """`ahead` is the earlier description from this point on."""

    def inner(entry: Any, at: int = 0) -> str:
        return _text(entry, depth + 1, ahead[at:]) if depth < _DEEPEST else "..."

    def listed(opening: str, entries: Iterable[tuple[str, Any, Any]], closing: str) -> str:
        text = opening
        for label, entry, field in entries:
            label = label if text == opening else f", {label}"
            if not (
                field and ahead and not ahead.startswith(label, len(text)) and _has_default(value, field)
            ):
                text += label + inner(entry, len(text) + len(label))
        return text + closing

    if isinstance(value, bool | str | None):
        return repr(value)
    if isinstance(value, int | float | np.number):
        return f"{value:.12g}"
    if isinstance(value, np.ndarray) and value.size > _LONGEST and value.dtype.kind in "biuf":
        # Sums, unlike a hash, forgive the last digit, which may differ between machines.
        weights = np.linspace(1, 2, value.size)
        sums = (weights @ abs(value.ravel()), weights @ np.maximum(value.ravel(), 0))
        return f"array{value.shape} with sums {sums[0]:.9g}, {sums[1]:.9g}"
    if isinstance(value, np.ndarray):
        return inner(value.tolist())
    if isinstance(value, list | tuple):
        return listed("[", (("", entry, None) for entry in value), "]")
    if isinstance(value, Mapping):
        entries = ((f"{key}: ", entry, None) for key, entry in value.items())
        return listed("{", sorted(entries, key=lambda entry: entry[0]), "}")
    if isinstance(value, Profile):
        return inner(value.constant if value.function is None else value.function)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        fields = ((f"{f.name}=", getattr(value, f.name), f) for f in dataclasses.fields(value) if f.repr)
        return listed(f"{getattr(value, 'described_as', type(value).__name__)}(", fields, ")")
    if isinstance(value, functools.partial):
        return "partial" + inner([value.func, value.args, value.keywords], len("partial"))
    if isinstance(value, MethodType):
        return f"{inner(value.__self__)}.{inner(value.__func__)}"
    if isinstance(value, FunctionType):
        if (value.__module__ or "").partition(".")[0] in ("numpy", "ufl", "scipy") or depth > _DEEPEST - 3:
            return value.__name__
        head = f"function {value.__name__} {_digest(value.__code__)} with "
        return head + inner(_captured(value), len(head))
    if callable(value) and hasattr(value, "__dict__") and not hasattr(value, "__name__"):
        held = {name: entry for name, entry in vars(value).items() if isinstance(entry, _CAPTURED)}
        return type(value).__name__ + inner(held, len(type(value).__name__))
    return getattr(value, "__name__", type(value).__name__)


def _digest(code: CodeType) -> str:
    constants = [_digest(c) if isinstance(c, CodeType) else _text(c) for c in code.co_consts]
    return hashlib.sha256(repr((code.co_code, code.co_names, constants)).encode()).hexdigest()[:8]


def _captured(function: FunctionType) -> dict[str, Any]:
    """The constants that a function takes from around it."""
    code = function.__code__
    seen = {name: function.__globals__.get(name) for name in code.co_names}
    seen |= {name: cell.cell_contents for name, cell in zip(code.co_freevars, function.__closure__ or ())}
    seen |= {"defaults": function.__defaults__, **(function.__kwdefaults__ or {})}
    return {name: v for name, v in seen.items() if isinstance(v, _CAPTURED) and v is not function}
