"""Compiling a CasADi function to machine code, where a C compiler exists and it pays."""

import hashlib
import logging
import os
import platform
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from odecore.numeric.graph import ca

CACHE_FORMAT = 1
_FLAGS = ("-O1", "-shared", "-fPIC", "-ffp-contract=off")
_SAVED_PER_OPERATION = 2e-9
_COMPILE_PER_OPERATION = 3e-4
_COMPILE_START = 0.5
_MAX_OPERATIONS = 50_000

log = logging.getLogger(__name__)


def accelerated(function: Any, calls: float) -> Any:
    """The function, compiled if `calls` evaluations would repay the compiler's time."""
    operations = function.n_instructions()
    saved = calls * operations * _SAVED_PER_OPERATION
    if operations > _MAX_OPERATIONS or saved < _COMPILE_START + operations * _COMPILE_PER_OPERATION:
        return function
    return compiled(function)


def compiled(function: Any) -> Any:
    """The function as machine code, or unchanged if that fails for any reason."""
    compiler = _compiler()
    if compiler is None:
        return function
    generator = ca.CodeGenerator("kernel")
    generator.add(function)
    source = generator.dump()
    key = hashlib.sha256(repr((source, compiler, _FLAGS, platform.machine())).encode()).hexdigest()[:32]
    try:
        folder = _cache_folder()
        library = _intact(folder, key) or _build(compiler, source, folder, key)
        return ca.external(function.name(), str(library))
    except (OSError, RuntimeError, subprocess.SubprocessError) as error:
        log.info("running without machine code: %s", error)
        return function


def _compiler() -> str | None:
    chosen = os.environ.get("ODECORE_CC")
    names = ("cc", "gcc", "clang") if chosen is None else (chosen,)
    return next(filter(None, map(shutil.which, filter(None, names))), None)


def _cache_folder() -> Path:
    base = os.environ.get("ODECORE_CACHE")
    root = (
        Path(base) if base else Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "odecore"
    )
    folder = root / f"format-{CACHE_FORMAT}"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def _name(key: str, library: Path) -> str:
    return f"{key}-{hashlib.sha256(library.read_bytes()).hexdigest()[:16]}.so"


def _intact(folder: Path, key: str) -> Path | None:
    """A library's name holds its checksum, since loading a truncated one would crash the process."""
    return next((path for path in folder.glob(f"{key}-*.so") if path.name == _name(key, path)), None)


def _build(compiler: str, source: str, folder: Path, key: str) -> Path:
    """Build in private and publish by one rename, so that no reader sees half a file."""
    log.info("compiling %d bytes of C with %s into %s", len(source), compiler, folder)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        code, library = Path(scratch, "kernel.c"), Path(scratch, "kernel.so")
        code.write_text(source)
        command = [compiler, *_FLAGS, str(code), "-o", str(library), "-lm"]
        subprocess.run(command, check=True, capture_output=True, timeout=300)
        return library.replace(folder / _name(key, library))
