"""Small motions about an equilibrium: their frequencies and shapes."""

import time as clock
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from rodfem.analyses.equilibrium import Equilibrium
from rodfem.analyses.resolution import UNRESOLVED, refined, suspect
from rodfem.analyses.statics import raise_loads
from rodfem.errors import AccuracyWarning, InputError, SolveError
from rodfem.lie import Array, Flags
from rodfem.model import values
from rodfem.model.model import Model
from rodfem.parallel import Comm, summed
from rodfem.results.result import Result, check_resolution
from rodfem.solvers.eigen import Complex, Spectrum
from rodfem.storage.outcomes import Modes

MAX_MODES = 500
_MOST_ROOTS = 200


def settled(model: Model, start: Result | None, comm: Comm | None) -> tuple[Equilibrium, dict[str, Any]]:
    launched = clock.perf_counter()
    equilibrium = Equilibrium(model, start, comm)
    if equilibrium.system.flow:
        raise InputError("Stokes flow has no sparse linearisation; use Fluid or Drag, or simulate the motion")
    if equilibrium.slides:
        raise InputError("friction in a Tendon has no linearisation; set it to 0, or simulate the motion")
    facts: dict[str, Any] = {
        "setup_seconds": clock.perf_counter() - launched,
        "solve_seconds": -clock.perf_counter(),
    }
    facts["stable"] = not raise_loads(equilibrium, equilibrium.stage_count).unstable
    equilibrium.release()
    return equilibrium, facts


def finished(equilibrium: Equilibrium, facts: Mapping[str, Any]) -> Result:
    timed = {**facts, "solve_seconds": facts["solve_seconds"] + clock.perf_counter()}
    result = equilibrium.result([equilibrium.frame()], **timed)
    check_resolution(result)
    return result


def _one_per_mode(roots: Complex, products: Array, tiny: Array) -> list[int]:
    """A mode is a conjugate pair of roots, or the slower of the real roots that share a shape.

    The columns of `products` have the inner products of those shapes.
    """
    real = abs(roots.imag) <= tiny
    kept, span = np.flatnonzero(~real & (roots.imag > 0)).tolist(), np.zeros((len(products), 0))
    for i in np.flatnonzero(real)[np.argsort(abs(roots[real]))]:
        rest = (products[:, i] - span @ (span.T @ products[:, i])) / np.linalg.norm(products[:, i])
        if np.linalg.norm(rest) > 1e-3:
            kept.append(i)
            span = np.column_stack([span, rest / np.linalg.norm(rest)])
    return kept


def _roots(spectrum: Spectrum, count: int, slowest: float) -> tuple[Complex, Complex]:
    """`slowest` is about the rate at which the slowest field or state relaxes."""
    (rate, damped), mass, posed = (
        spectrum.typical_rate(slowest),
        spectrum.tangents.matrices[2],
        spectrum.soft > 0,
    )
    if not damped:
        squares, vectors = spectrum.undamped(mass, rate**2, count + 6)
        squares[abs(squares) < 1e-7 * rate**2] = 0.0
        squares = np.where(abs(squares.imag) < 1e-7 * abs(squares), squares.real, squares)
        roots = np.sqrt(-squares + 0j)
        return np.where(roots.imag < 0, -roots, roots), vectors
    # In a viscous material, the slow roots of all the overdamped modes crowd together, and are hard to part.
    asked, size = 2 * count + 12, 2 * spectrum.comm.allreduce(len(posed))
    while True:
        roots, vectors = _damped_roots(spectrum, asked, posed, rate, slowest)
        if len(roots) >= count or 3 * asked >= size:
            return roots, vectors
        if asked > _MOST_ROOTS:
            raise SolveError(
                f"only {len(roots)} modes stand out among the {asked} slowest roots; ask for no more than "
                "that, or leave out the material's viscosity"
            )
        asked *= 3


def _damped_roots(
    spectrum: Spectrum, count: int, posed: Flags, rate: float, slowest: float
) -> tuple[Complex, Complex]:
    comm = spectrum.comm
    roots, vectors = spectrum.damped(min(rate, max(slowest, 1e-3 * rate)), count)
    shapes = spectrum.scaled(vectors)
    # Rounding splits the double root of a free mass much further than a single one.
    moving, whole = summed(comm, np.array([(abs(part) ** 2).sum(axis=0) for part in (shapes[posed], shapes)]))
    tiny = np.where(moving > 0.999 * whole, 1e-3 * rate, 1e-6 * min(rate, slowest))
    real = shapes.real + np.copysign(1.0, roots.imag) * shapes.imag
    kept = _one_per_mode(roots, np.vstack(comm.allgather(np.linalg.qr(real, mode="r"))), tiny)
    return np.where(abs(roots) < tiny, 0.0, roots)[kept], vectors[:, kept]


def solve_modes(
    model: Model, count: int = 6, *, start: Result | None = None, comm: Comm | None = None
) -> Modes:
    """Collective: the `count` slowest modes, rigid ones included, about the static equilibrium."""
    modes = _modes(model, values.count(count, "count", 1, MAX_MODES), start, comm)
    layout = modes.equilibrium.layout
    if suspect(layout, modes.shapes).any():
        with warnings.catch_warnings(action="ignore", category=AccuracyWarning):
            finer = _modes(refined(model, layout), len(modes.shapes), start, comm)
        coarse, fine = (np.sort(np.hypot(m.angular_frequencies, m.growth_rates)) for m in (modes, finer))
        for mode in np.flatnonzero(abs(coarse - fine) > UNRESOLVED * fine + 1e-6 * fine.max())[:1]:
            warnings.warn(
                f"the mesh resolves only the first {mode} modes: the next has the rate {coarse[mode]:.4g}, "
                f"and {fine[mode]:.4g} on twice the elements. Use more elements or a higher degree",
                AccuracyWarning,
                stacklevel=2,
            )
    return modes


def _modes(model: Model, count: int, start: Result | None, comm: Comm | None) -> Modes:
    equilibrium, facts = settled(model, start, comm)
    system = equilibrium.system
    if system.assembler.inputs.delays.delays:
        raise InputError("a delayed feedback has no finite set of modes; remove the delay, or simulate it")
    spectrum = Spectrum(system)
    roots, vectors = _roots(spectrum, count, equilibrium.slowest_rate)
    if len(roots) < count:
        raise SolveError(f"the mesh has only {len(roots)} modes with mass, not {count}; use more elements")
    slowest = np.argsort(abs(roots), kind="stable")[:count]
    slowest = slowest[
        np.lexsort(
            (-roots[slowest].real, np.round(abs(roots[slowest].imag) / (abs(roots[slowest]).max() or 1), 9))
        )
    ]
    grid, vectors = system.grid, vectors[:, slowest]
    sizes = abs(spectrum.scaled(vectors)) ** 2
    moving, whole = summed(system.comm, np.array([sizes[spectrum.soft > 0].sum(axis=0), sizes.sum(axis=0)]))
    shapes = np.zeros((count, grid.node_count, 6 + grid.field_count), dtype=complex)
    shapes[..., system.freedoms] = system.state.node_map.gather(
        vectors[: system.shift.size].T.reshape(count, *system.shift.shape)
    )
    for shape, still in zip(shapes, moving < 1e-16 * whole):
        shape[:, :6] *= not still  # a field's own mode, which the rod does not feel
        scaled = (
            shape if still else shape[:, :6] / np.where(np.arange(6) < 3, 2 * np.pi, grid.length[:, None])
        )
        shape /= scaled.flat[abs(scaled).argmax()] or 1.0
    fields = {name: shapes[:, grid.field_rows, grid.span(name, 6)] for name in grid.columns}
    frequencies = np.maximum.accumulate(abs(roots[slowest].imag))
    return Modes(frequencies, roots[slowest].real, shapes[..., :6], finished(equilibrium, facts), fields)
