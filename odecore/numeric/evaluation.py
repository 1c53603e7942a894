"""Calling CasADi functions on NumPy arrays without the cost of conversion."""

import threading
from collections.abc import Sequence
from typing import Any

import numpy as np

from odecore.checks import Array
from odecore.numeric.graph import Graph, ca

_BLOCK = 256
_BLOCK_ENTRIES = 50_000


def function(inputs: Sequence[Graph], outputs: Sequence[Graph]) -> Any:
    """A CasADi function with dense outputs and repeated work removed."""
    return ca.Function("f", list(inputs), [ca.densify(ca.SX(o)) for o in outputs], {"cse": True})


class Kernel:
    """A function with dense arguments, applied to `count` points at once.

    Arguments have shape (count, size) or broadcast to it. Results have shape (count, rows, columns).
    """

    def __init__(self, compiled: Any, count: int = 1) -> None:
        self._function = compiled if count == 1 else compiled.map(count)
        self._buffer, self._run = self._function.buffer()
        self._lock = threading.Lock()
        self._inputs = [np.zeros((count, compiled.numel_in(i))) for i in range(compiled.n_in())]
        self._outputs = [np.zeros((count, *compiled.size_out(i)[::-1])) for i in range(compiled.n_out())]
        for index, array in enumerate(self._inputs):
            if array.size:
                self._buffer.set_arg(index, array.data)
        for index, array in enumerate(self._outputs):
            if array.size:
                self._buffer.set_res(index, array.data)

    def __call__(self, *arguments: Any) -> list[Array]:
        with self._lock:
            for array, argument in zip(self._inputs, arguments, strict=True):
                array[...] = argument
            self._run()
            if self._buffer.ret():
                return [np.full_like(output, np.nan).transpose(0, 2, 1) for output in self._outputs]
            return [output.copy().transpose(0, 2, 1) for output in self._outputs]


class Batched:
    """A function applied to any number of points; the first argument's length is their number."""

    def __init__(self, compiled: Any) -> None:
        self.function = compiled
        self._kernels: dict[int, Kernel] = {}
        # A kernel takes time to build in proportion to its results, and each count needs its own.
        self._block = min(_BLOCK, 1 + _BLOCK_ENTRIES // max(compiled.nnz_out(), 1))

    def __call__(self, *arguments: Any) -> list[Array]:
        count = len(arguments[0])
        arrays = [np.asarray(argument, dtype=float) for argument in arguments]
        arrays[0] = arrays[0][:, None] if arrays[0].ndim == 1 else arrays[0]
        if count == 0:
            return [np.zeros((0, *self.function.size_out(i))) for i in range(self.function.n_out())]
        if count > (block := self._block):
            blocks = [
                self(*(a[start : start + block] if a.ndim == 2 else a for a in arrays))
                for start in range(0, count, block)
            ]
            return [np.concatenate(parts) for parts in zip(*blocks)]
        if count not in self._kernels:
            self._kernels[count] = Kernel(self.function, count)
        return self._kernels[count](*arrays)


def evaluate(inputs: Sequence[Graph], outputs: Sequence[Graph], *arguments: Any) -> list[Array]:
    """Graphs at many points, for one-off use."""
    return Batched(function(inputs, outputs))(*arguments)
