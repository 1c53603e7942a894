"""Small motions about an equilibrium: their matrices, frequencies and shapes."""

import time as clock
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from rodfem.analyses.eigen import Spectrum
from rodfem.analyses.equilibrium import Equilibrium
from rodfem.analyses.statics import raise_loads
from rodfem.discrete.tangents import Matrix, tangents, unbalanced
from rodfem.errors import InputError, SolveError, unknown_name
from rodfem.lie import Array
from rodfem.model import values
from rodfem.model.component import Component
from rodfem.model.model import Model
from rodfem.parallel import Comm
from rodfem.results.result import Result, check_resolution
from rodfem.storage.outcomes import Modes

MAX_MODES = 500


@dataclass(frozen=True, eq=False)
class Linearization:
    """mass ẍ + damping ẋ + stiffness x = inputs u, as SciPy sparse arrays.

    x holds each node's small rotation and shift in world axes (rz, x, y in a planar model), then
    any internal states. Node numbers are those of `equilibrium.layout`. Supports and joints are
    springs at least 10⁵ times as stiff as an element.
    """

    mass: Matrix
    damping: Matrix
    stiffness: Matrix
    inputs: Matrix
    equilibrium: Result


def _settled(model: Model, start: Result | None, comm: Comm) -> tuple[Equilibrium, dict[str, Any]]:
    launched = clock.perf_counter()
    equilibrium = Equilibrium(model, start, comm)
    facts: dict[str, Any] = {
        "setup_seconds": clock.perf_counter() - launched,
        "solve_seconds": -clock.perf_counter(),
    }
    facts["stable"] = not raise_loads(equilibrium, equilibrium.stage_count).unstable
    equilibrium.release()
    return equilibrium, facts


def _finished(equilibrium: Equilibrium, facts: Mapping[str, Any]) -> Result:
    timed = {**facts, "solve_seconds": facts["solve_seconds"] + clock.perf_counter()}
    result = equilibrium.result([equilibrium.frame()], **timed)
    check_resolution(result)
    return result


def _one_per_mode(roots: Any, vectors: Any, units: Array, tiny: float) -> list[int]:
    """A mode is a conjugate pair of roots, or the slower of the real roots that share a shape."""
    real = abs(roots.imag) <= tiny
    kept, span = np.flatnonzero(~real & (roots.imag > 0)).tolist(), np.zeros((len(units), 0))
    for i in np.flatnonzero(real)[np.argsort(abs(roots[real]))]:
        shape = (vectors[:, i].real + np.copysign(1.0, roots[i].imag) * vectors[:, i].imag) / units
        rest = (shape - span @ (span.T @ shape)) / np.linalg.norm(shape)
        if np.linalg.norm(rest) > 1e-3:
            kept.append(i)
            span = np.column_stack([span, rest / np.linalg.norm(rest)])
    return kept


def _roots(spectrum: Spectrum, count: int) -> tuple[Any, Any]:
    _, damping, mass = spectrum.tangents.matrices
    softness, inertia = spectrum.soft.astype(bool).sum(), (abs(mass.diagonal()) * spectrum.units**2).sum()
    resistance = (abs(damping.diagonal()) * spectrum.units**2).sum()
    if not inertia and not resistance:
        raise InputError("a model with no mass has no modes; give its rods a density or an inertia")
    rate = (softness / inertia) ** 0.5 if inertia else softness / resistance
    if not damping.nnz:
        squares, vectors = spectrum.undamped(mass, rate**2, count + 6)
        squares[abs(squares) < 1e-7 * rate**2] = 0.0
        squares = np.where(abs(squares.imag) < 1e-7 * abs(squares), squares.real, squares)
        roots = np.sqrt(-squares + 0j)
        return np.where(roots.imag < 0, -roots, roots), vectors
    roots, vectors = spectrum.damped(rate, 2 * count + 12)
    kept = _one_per_mode(roots, vectors, spectrum.units, 1e-3 * rate)
    roots = np.where(abs(roots) < 1e-3 * rate, 0.0, roots)
    return roots[kept], vectors[:, kept]


def solve_modes(model: Model, count: int = 6, *, start: Result | None = None, comm: Comm = None) -> Modes:
    """Collective: the `count` slowest modes, rigid ones included, about the static equilibrium."""
    count = values.count(count, "count", 1, MAX_MODES)
    equilibrium, facts = _settled(model, start, comm)
    system = equilibrium.system
    if system.delays.delays:
        raise InputError("a delayed feedback has no finite set of modes; remove the delay, or simulate it")
    roots, vectors = _roots(Spectrum(system), count)
    if len(roots) < count:
        raise SolveError(f"the mesh has only {len(roots)} modes with mass, not {count}; use more elements")
    slowest = np.argsort(abs(roots), kind="stable")[:count]
    slowest = slowest[
        np.lexsort(
            (-roots[slowest].real, np.round(abs(roots[slowest].imag) / (abs(roots[slowest]).max() or 1), 9))
        )
    ]
    shapes = np.zeros((count, system.mesh.node_count, 6), dtype=complex)
    shapes[..., system.freedoms] = vectors[: shapes[0, :, system.freedoms].size, slowest].T.reshape(
        count, len(shapes[0]), -1
    )
    for shape in shapes:
        scaled = shape / np.where(np.arange(6) < 3, 2 * np.pi, system.mesh.length[:, None])
        shape /= scaled.flat[abs(scaled).argmax()] or 1.0
    frequencies = np.maximum.accumulate(abs(roots[slowest].imag))
    return Modes(frequencies, roots[slowest].real, shapes, _finished(equilibrium, facts))


def _nudged(component: Component, name: str, index: int | None, by: float) -> Component:
    if name not in component.inputs:
        raise unknown_name(f"input of {type(component).__name__}", name, component.inputs)
    whole = component.inputs[name]
    if isinstance(whole, tuple) != (index is not None):
        raise InputError(f"give the input {name!r} an index if it is a vector, and only then")
    old = whole[index or 0] if isinstance(whole, tuple) else whole
    new: Any = old.constant + by if old.constant is not None else (lambda s, t, L: old(s, t, L) + by)
    changed = new if not isinstance(whole, tuple) else [new if i == index else v for i, v in enumerate(whole)]
    return component.with_values(**{name: changed})


def linearize(
    model: Model, inputs: Sequence[tuple[Any, ...]] = (), *, start: Result | None = None, comm: Comm = None
) -> Linearization:
    """Collective: the matrices of small motions about the static equilibrium.

    Each of `inputs` is (component, name) or (component, name, index), and gives one column.
    """
    equilibrium, facts = _settled(model, start, comm)
    system = equilibrium.system
    linear = tangents(system)
    stiffness, damping, mass = linear.matrices
    columns = np.zeros((stiffness.shape[0], len(inputs)))

    def forces(original: Component, variant: Component) -> Array:
        system.replace(system.model.number_of(original), variant)
        equilibrium.load(equilibrium.progress)
        return linear.B.T @ unbalanced(system)

    visible = 1e-9 * abs(equilibrium.frame()["stress"]).max()
    for column, (component, name, *index) in zip(columns.T, inputs):
        number = model.number_of(component)
        original, at = model.components[number], index[0] if index else None
        value: Any = _nudged(original, name, at, 0.0).inputs[name]
        step = 1e-6 * abs((value if at is None else value[at]).constant or 1.0)
        base = forces(original, original)
        # A step that is lost in the rounding of the stress is lengthened, but not across a dead zone.
        for longer in (step * 100.0**power for power in range(13)):
            try:
                variant = _nudged(original, name, at, longer)
            except InputError:
                if longer == step:
                    raise
                break
            change = base - forces(original, variant)
            if longer == step or visible < abs(change).max() < 1e3 * visible:
                column[:] = change / longer
            if not abs(change).max() < visible:
                break
        forces(original, original)
    return Linearization(mass, damping, stiffness, sparse.csr_array(columns), _finished(equilibrium, facts))
