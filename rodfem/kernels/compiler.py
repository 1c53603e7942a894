"""Compile generated C for this processor, through a cache that any process may share or abandon."""

import contextlib
import ctypes
import fcntl
import hashlib
import json
import logging
import os
import platform
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from rodfem.errors import RodfemError
from rodfem.forms.integrand import Integrand
from rodfem.kernels.lowering import identity
from rodfem.kernels.processor import FEATURES, LANES

_HERE = Path(__file__).parent
_FORMAT = 2
_log = logging.getLogger(__name__)
_FLAGS = [
    "-shared",
    "-fPIC",
    "-march=native",
    "-fno-math-errno",
    "-ffp-contract=fast",
    "-w",
    f"-DLANES={LANES}",
]
if platform.machine() == "x86_64":
    _FLAGS.append("-mprefer-vector-width=512")


@dataclass(frozen=True)
class Library:
    """Loaded code, and what its generator said about it."""

    code: ctypes.CDLL
    facts: dict[str, Any]

    def function(self, name: str, arguments: str, returns: Any = None) -> Callable[..., Any]:
        """A C function whose arguments are pointers (p), longs (l) and doubles (d)."""
        kinds: dict[str, Any] = {"p": ctypes.c_void_p, "l": ctypes.c_long, "d": ctypes.c_double}
        function = self.code[name]
        function.argtypes, function.restype = [kinds[letter] for letter in arguments], returns
        return function


_loaded: dict[str, Library] = {}


def cache_directory() -> Path:
    home = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(os.environ.get("RODFEM_CACHE") or Path(home) / "rodfem").expanduser().absolute()


def find_compiler() -> list[str]:
    beside_python = Path(sys.executable).with_name("gcc")
    for command in (shlex.split(os.environ.get("CC", "")), [str(beside_python)], ["gcc"], ["cc"]):
        if command and (found := shutil.which(os.path.expanduser(command[0]))):
            return [os.path.abspath(found), *command[1:]]  # it runs in another directory
    raise RodfemError("no C compiler was found; put gcc on PATH or name one in CC")


@cache
def _digest(*names: str) -> str:
    """Of some of this folder's files."""
    return hashlib.sha256(b"".join((_HERE / name).read_bytes() for name in names)).hexdigest()


def _open(stem: Path) -> Library | None:
    try:
        facts = json.loads(stem.with_suffix(".json").read_text())
        # A truncated library can crash the loader, so check it first.
        if hashlib.sha256(stem.with_suffix(".so").read_bytes()).hexdigest() != facts["digest"]:
            return None
        return Library(ctypes.CDLL(str(stem.with_suffix(".so"))), facts)
    except (OSError, ValueError, KeyError):
        return None


def _build(stem: Path, source: str, facts: dict[str, Any], level: list[str]) -> None:
    with tempfile.TemporaryDirectory(dir=stem.parent) as name:
        scratch = Path(name)
        (scratch / "code.c").write_text(source)
        flags = [
            "-O2",
            *_FLAGS,
            *shlex.split(os.environ.get("RODFEM_CFLAGS", "")),
            *level,
            f"-I{_HERE / 'c'}",
        ]
        command = [*find_compiler(), *flags, "code.c", "-o", "code.so", "-lm"]
        done = subprocess.run(command, cwd=scratch, capture_output=True, text=True, check=False)
        if done.returncode:
            raise RodfemError(f"{command[0]} failed; check it with `rodfem doctor`:\n{done.stderr[-2000:]}")
        digest = hashlib.sha256((scratch / "code.so").read_bytes()).hexdigest()
        (scratch / "code.json").write_text(json.dumps(facts | {"format": _FORMAT, "digest": digest}))
        for suffix in (".so", ".json"):
            (scratch / f"code{suffix}").replace(stem.with_suffix(suffix))


def library(identity: str, generate: Callable[[], tuple[str, dict[str, Any]]], hot: bool = False) -> Library:
    """Code that is `hot` is small and shared by many models, so it is always optimised in full."""
    key = hashlib.sha256(
        f"{identity}{_FLAGS}{FEATURES}{platform.libc_ver()}{os.environ.get('RODFEM_CFLAGS', '')}".encode()
    ).hexdigest()[:32]
    if key in _loaded:
        return _loaded[key]
    stem = cache_directory() / key
    found = _open(stem)
    if found is None:
        try:
            stem.parent.mkdir(parents=True, exist_ok=True)
            with open(stem.with_suffix(".lock"), "w") as lock:
                with contextlib.suppress(OSError):  # with no locks, two builds only waste time
                    fcntl.flock(lock, fcntl.LOCK_EX)  # the kernel frees it however this process ends
                if _open(stem) is None:
                    _log.info("compiling %s.so", stem)
                    _build(stem, *generate(), ["-O3"] * hot)
        except OSError as error:
            raise RodfemError(
                f"cannot write compiled code to {stem.parent}: {error}; set RODFEM_CACHE to a writable folder"
            ) from None
        found = _open(stem)
    if found is None:
        raise RodfemError(f"cannot load {stem}.so; set RODFEM_CACHE to a folder that allows executables")
    _log.debug("loaded %s.so", stem)
    return _loaded.setdefault(key, found)


def generator_digest(*loops: str) -> str:
    """Of all that generated code depends on besides its term, given the C files around it."""
    return _digest(
        "derive.py",
        "emit.py",
        "guards.py",
        "lowering.py",
        "../lie.py",
        *(f"c/{x}" for x in ("lanes.h", *loops)),
    )


def compile_integrand(integrand: Integrand, adjoint: bool = False) -> Library:
    return compile_identified(identity(integrand), lambda: integrand, adjoint)


def compile_identified(name: str, written: Callable[[], Integrand], adjoint: bool = False) -> Library:
    """The assembly loops of `patches.c` around the pointwise functions of the integrand of this name."""

    def generate() -> tuple[str, dict[str, Any]]:
        from rodfem.kernels.derive import derive

        functions, facts = derive(written(), adjoint)
        loops = '#include "patches.c"\n' + ('#include "adjoint.c"\n' if adjoint else "")
        return f'#include "lanes.h"\n{functions}{loops}', facts

    return library(f"{name}{adjoint}{generator_digest('patches.c', 'adjoint.c')}", generate)


def compile_files(*names: str, **sizes: int) -> Library:
    """The last of some C files, which includes the others."""
    source = "".join(f"#define {name} {size}\n" for name, size in sizes.items()) + f'#include "{names[-1]}"\n'
    return library(source + _digest(*(f"c/{name}" for name in names)), lambda: (source, {}), hot=True)


def compile_nodes(pose_freedoms: int, fields: int, stages: int, past: int) -> Library:
    """Block elimination and the Lie-group update for nodes with this many unknowns, and rows of history."""
    return compile_files("elimination.c", "nodes.c", NP=pose_freedoms, NX=fields, STAGES=stages, PAST=past)
