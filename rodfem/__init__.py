"""Implicit Cosserat rods for snake robots and soft robots.

Names load on first use, so reading a result starts neither MPI nor the compiler.
"""

from importlib import import_module
from typing import Any

import lazy_loader

__version__ = "0.1.0"

_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> Any:
    try:
        globals()[name] = _load(name)
    except ModuleNotFoundError as error:
        from rodfem.parallel import MISSING_STACK, STACK

        if error.name not in STACK:
            raise
        raise ImportError(f"{error.name} is missing. {MISSING_STACK}") from None
    return globals()[name]


import_module("rodfem.learning.registry").register()
