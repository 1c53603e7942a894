"""Where a result came from: a model in words, or a scenario with the files that it names."""

import dataclasses
import functools
import hashlib
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import CodeType, FunctionType, MethodType
from typing import TYPE_CHECKING, Any

import numpy as np

from rodfem.errors import InputError

if TYPE_CHECKING:
    from rodfem.io.scenario import Scenario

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
        return f"{type(value).__name__}({', '.join(f'{n}={inner(getattr(value, n))}' for n in names)})"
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


def _named_files(value: Any) -> Iterator[str]:
    from rodfem.io.scenario_tables import _FILES

    if isinstance(value, list):
        for entry in value:
            yield from _named_files(entry)
    elif isinstance(value, dict):
        for key, entry in value.items():
            if key in _FILES and isinstance(entry, str):
                yield entry
            elif key != "parameters":
                yield from _named_files(entry)


def scenario_source(scenario: "Scenario") -> dict[str, Any]:
    from rodfem.io.scenario_tables import parse_toml

    files = {
        name: np.frombuffer((scenario.directory / name).read_bytes(), np.uint8)
        for name in _named_files(parse_toml(scenario.text))
    }
    values = {"overrides": dict(scenario.overrides), "parameters": dict(scenario.parameters)}
    return {"text": scenario.text, **values, "files": files}


def stored_scenario(source: Mapping[str, Any]) -> "Scenario":
    """The scenario of `scenario_source`, built from the stored copies of its files."""
    from rodfem.io.scenario import Scenario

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
