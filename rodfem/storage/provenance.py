"""A model in words, by which a stored run knows it again."""

import dataclasses
import functools
import hashlib
from collections.abc import Mapping
from types import CodeType, FunctionType, MethodType
from typing import Any

import numpy as np

_DEEPEST = 12
_LONGEST = 12  # entries of an array that are spelled out
_CAPTURED = (int, float, str, tuple, np.ndarray, np.generic, FunctionType)


def describe(model: Any) -> str:
    """A line for each part of the model. Two models with the same lines behave alike."""
    lines = []
    for field in dataclasses.fields(model):
        value = getattr(model, field.name)
        lines += [
            f"{field.name}: {_text(part, 0)}" for part in (value if isinstance(value, tuple) else [value])
        ]
    return "\n".join(lines)


def _text(value: Any, depth: int) -> str:
    def inner(entry: Any) -> str:
        return _text(entry, depth + 1) if depth < _DEEPEST else "..."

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
        return f"[{', '.join(map(inner, value))}]"
    if isinstance(value, Mapping):
        return f"{{{', '.join(sorted(f'{key}: {inner(entry)}' for key, entry in value.items()))}}}"
    if type(value).__name__ == "Profile":
        return inner(value.constant if value.function is None else value.function)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        names = [field.name for field in dataclasses.fields(value) if field.repr]
        kind = getattr(value, "described_as", type(value).__name__)
        return f"{kind}({', '.join(f'{n}={inner(getattr(value, n))}' for n in names)})"
    if isinstance(value, functools.partial):
        return f"partial{inner([value.func, value.args, value.keywords])}"
    if isinstance(value, MethodType):
        return f"{inner(value.__self__)}.{inner(value.__func__)}"
    if isinstance(value, FunctionType):
        if (value.__module__ or "").partition(".")[0] in ("numpy", "ufl", "scipy") or depth > _DEEPEST - 3:
            return value.__name__
        return f"function {value.__name__} {_digest(value.__code__)} with {inner(_captured(value))}"
    if callable(value) and hasattr(value, "__dict__") and not hasattr(value, "__name__"):
        held = {name: entry for name, entry in vars(value).items() if isinstance(entry, _CAPTURED)}
        return f"{type(value).__name__}{inner(held)}"
    return getattr(value, "__name__", type(value).__name__)


def _digest(code: CodeType) -> str:
    constants = [_digest(c) if isinstance(c, CodeType) else _text(c, 0) for c in code.co_consts]
    return hashlib.sha256(repr((code.co_code, code.co_names, constants)).encode()).hexdigest()[:8]


def _captured(function: FunctionType) -> dict[str, Any]:
    """The constants that a function takes from around it."""
    code = function.__code__
    seen = {name: function.__globals__.get(name) for name in code.co_names}
    seen |= {name: cell.cell_contents for name, cell in zip(code.co_freevars, function.__closure__ or ())}
    seen |= {"defaults": function.__defaults__, **(function.__kwdefaults__ or {})}
    return {name: v for name, v in seen.items() if isinstance(v, _CAPTURED) and v is not function}
