"""The flow of many small spheres, as a direct sum that stores no matrix."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import ufl

from rodfem.forms import stokes
from rodfem.forms.integrand import Integrand
from rodfem.kernels.compiler import generator_digest, library
from rodfem.kernels.lowering import Evaluator, identity
from rodfem.lie import Array

_SIZES = {"target": 4, "source": 4, "load": 6}


@cache
def sum_pairs() -> Callable[..., Any]:
    """The C function of that name."""
    integrand = Integrand()
    given = [integrand.data(0, name, (size,)) for name, size in _SIZES.items()]
    parts = {
        "near": stokes.free_motion(given[0], given[1], given[2], True),
        "far": stokes.free_motion(given[0], given[1], given[2], False),
        "image": stokes.image_motion(*given),
    }
    for name, motion in parts.items():
        integrand.output(name, ufl.as_vector([entry * (1 / (8 * np.pi)) for entry in motion]))

    def generate() -> tuple[str, dict[str, Any]]:
        import casadi as ca

        from rodfem.kernels import emit

        symbols = {name: ca.SX.sym(name, size) for name, size in _SIZES.items()}
        evaluate = Evaluator(integrand, lambda role: symbols[role[2]][role[3][0]], ca.SX)
        functions = "".join(
            emit.function(name, symbols, {"motion": emit.column(evaluate(list(integrand.outputs[name])))})
            for name in parts
        )
        return f'#include "lanes.h"\n{functions}#include "pairs.c"\n', {}

    code = library(identity(integrand) + generator_digest("pairs.c"), generate, hot=True)
    return code.function("sum_pairs", "llllllpppp")


def motions(targets: Array, sources: Array, loads: Array, wall: bool) -> Array:
    """(sets, targets, 6), for spheres (sets, n, 4) as x, y, z and radius, in a fluid of viscosity one."""
    arrays = [np.ascontiguousarray(array, dtype=float) for array in (targets, sources, loads)]
    (sets, n, _), m, out = targets.shape, sources.shape[1], np.empty((*targets.shape[:2], 6))
    if [array.shape for array in arrays] != [(sets, n, 4), (sets, m, 4), (sets, m, 6)]:
        raise ValueError("the spheres and their loads do not match")
    sum_pairs()(sets, n, m, 0, n, wall, *(array.ctypes.data for array in (*arrays, out)))
    return out
