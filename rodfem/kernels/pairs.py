"""The flow of many small spheres, as a direct sum that stores no matrix."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from rodfem.forms import stokes
from rodfem.forms.integrand import Integrand
from rodfem.kernels.compiler import generator_digest, library
from rodfem.kernels.lowering import Evaluator, identity
from rodfem.lie import Array

_SIZES = {"target": 4, "source": 4, "force": 3}


@cache
def _compiled(wall: bool) -> Callable[..., Any]:
    integrand = Integrand()
    target, source, force = (integrand.data(0, name, (size,)) for name, size in _SIZES.items())
    integrand.output("flow", stokes.flow(target, source, force, wall))

    def generate() -> tuple[str, dict[str, Any]]:
        import casadi as ca

        from rodfem.kernels import emit

        given = {name: ca.SX.sym(name, size) for name, size in _SIZES.items()}
        value = Evaluator(integrand, lambda role: given[role[2]][role[3][0]], ca.SX)(
            list(integrand.outputs["flow"])
        )
        pair = emit.function("pair", given, {"flow": emit.column(value)})
        return f'#include "lanes.h"\n{pair}#include "pairs.c"\n', {}

    return library(identity(integrand) + generator_digest("pairs.c"), generate, hot=True).function(
        "sum_pairs", "lllpppp"
    )


def flows(targets: Array, sources: Array, forces: Array, wall: bool) -> Array:
    """(sets, targets, 3), for spheres (sets, n, 4) as x, y, z and radius; in units of 1/(8π viscosity)."""
    arrays = [np.ascontiguousarray(array, dtype=float) for array in (targets, sources, forces)]
    (sets, n, _), m, out = targets.shape, sources.shape[1], np.empty((*targets.shape[:2], 3))
    if [array.shape for array in arrays] != [(sets, n, 4), (sets, m, 4), (sets, m, 3)]:
        raise ValueError("the spheres and their forces do not match")
    _compiled(wall)(sets, n, m, *(array.ctypes.data for array in (*arrays, out)))
    return out
