"""Whether the points at which the mesh reads its inputs stand for the whole of each rod."""

import warnings
from collections.abc import Iterable, Sequence

import numpy as np

from rodfem.basis import gauss
from rodfem.errors import AccuracyWarning, InputError
from rodfem.fem.grid import Grid
from rodfem.lie import Array
from rodfem.model.component import Component
from rodfem.model.rod import Rod
from rodfem.model.sampled import Sampled
from rodfem.model.values import Profile
from rodfem.solvers.watches import Watch

_SAMPLES = 4096
_MOST_MISSED = 0.02  # of the integral of an input's size
_MOST_ELEMENTS = 2048
_MOST_CHECKS = 64  # a large network repeats itself


def _missed(value: Profile, edges: Array, degree: int, times: Array) -> float:
    """How far the mesh's running integral is from that of fine samples, at the worst of the times."""
    (xi, weights), h = gauss(degree), np.diff(edges)[:, None]
    count = max(4 * degree, _SAMPLES // (len(h) * len(times)))
    s = edges[:-1, None] + h * np.r_[xi, (np.arange(count) + 0.5) / count]
    values = value(s, times[:, None, None], edges[-1]) * h + np.zeros((len(times), *s.shape))
    read, fine = values[..., :degree] @ weights, values[..., degree:]
    size = max(abs(fine).mean(axis=-1).sum(axis=-1).max(), 1e-300)
    return float(abs(np.cumsum(read - fine.mean(axis=-1), axis=-1)).max() / size)


def _check_ranges(components: Sequence[Component], length: float, end: float) -> None:
    """Samples that lie mostly off the rods, or wholly after the run, are often in other units."""
    for value in (value for component in components for value in component.varying_inputs):
        if isinstance(data := value.function, Sampled):
            if data.s is not None and data.s[-1] > 2 * length:
                words = f"reach s = {data.s[-1]:g}, but no rod is over {length:g} long; check their units"
            elif data.t is not None and 0 < end < data.t[0]:
                words = f"begin at t = {data.t[0]:g}, after the end at {end:g}; a run starts at t = 0"
            else:
                continue
            warnings.warn(f"the samples of {value.name} {words}", AccuracyWarning, stacklevel=5)


def check_sampling(
    grid: Grid,
    components: Iterable[Component],
    watched: Sequence[tuple[int, Rod, Watch]],
    times: Array,
) -> None:
    """Warn of the first input, or part of a law, that is too narrow along a rod for its elements."""
    model, components = grid.model, list(components)
    _check_ranges(components, max(rod.length for rod in model.rods), times[-1])
    found = [
        (value, rod)
        for component in components
        for value in component.varying_inputs
        if value.uses_arc_length and not value.held
        for rod in model.rods_of(component)
    ]
    found += [
        (value, rod)
        for number, rod, watch in watched
        if model.rods_of(model.components[number])
        for value in watch.shapes(model.components[number], rod)
    ]
    cases = {(value, grid.rods[rod.name].edges.tobytes(), rod.degree): rod for value, rod in found}
    for (value, *_), rod in list(cases.items())[:_MOST_CHECKS]:
        edges, at = grid.rods[rod.name].edges, times if value.uses_time else times[:1]
        if getattr(value.function, "_knots", np.inf) - 3 <= rod.elements * rod.degree / 3:
            continue  # a spline with three points to a span
        try:
            missed, enough = _missed(value, edges, rod.degree, at), 2 * (len(edges) - 1)
        except InputError:  # it has no value somewhere; the run says so if it ever reads that
            continue
        if missed > _MOST_MISSED:
            while enough < _MOST_ELEMENTS and (
                _missed(value, np.linspace(0, rod.length, enough + 1), rod.degree, at) > _MOST_MISSED / 4
            ):
                enough *= 2
            warnings.warn(
                f"{value.name} changes along rod {rod.name!r} faster than the mesh can follow, and its "
                f"integral is off by {100 * missed:.0f} %; give the rod `breaks` at its jumps and around "
                f"what is narrow, or use about {enough} elements",
                AccuracyWarning,
                stacklevel=4,
            )
            return
