"""A linearisation reduced to a few states, with sensors as outputs.

The matrices are projected on a Krylov space of the inputs. Of the poles that this leaves, those that count
most are kept. The others follow the inputs at once, so the steady gain stays that of the whole model.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np
from scipy import linalg
from scipy.sparse import csgraph

from rodfem.analyses.equilibrium import Equilibrium
from rodfem.analyses.probing import frame_beside
from rodfem.errors import InputError
from rodfem.lie import Array
from rodfem.parallel import largest, summed
from rodfem.results.result import Frame
from rodfem.solvers.eigen import Spectrum
from rodfem.solvers.tangents import firmly

MAX_ORDER = 200
_TWINS = 1e-6  # poles that are this near cannot be told apart
_FAINT = 1e-7
_PROBE = 1e-5  # radians, rod lengths, or a field's own size


class StateSpace(NamedTuple):
    """ż = A z + B u and y = C z + D u, for changes u of the inputs and y of the readings."""

    A: Array
    B: Array
    C: Array
    D: Array


@runtime_checkable
class Sensing(Protocol):
    @property
    def delay(self) -> float: ...

    def reader(self, stepper: Equilibrium) -> Callable[[Frame], Array]: ...


class Outputs:
    """Collective: the readings of some sensors, end to end, beside an equilibrium."""

    def __init__(self, equilibrium: Equilibrium, sensors: Sequence[Sensing]) -> None:
        if equilibrium.system.assembler.inputs.delays.delays or any(sensor.delay for sensor in sensors):
            raise InputError("a delay has no finite set of states; remove it, or simulate the motion")
        self.equilibrium, self._readers = equilibrium, [sensor.reader(equilibrium) for sensor in sensors]

    def read(self, move: Array, rate: float = 0.0, accelerating: bool = False) -> Array:
        """After a move, with `rate` times that as the velocity or else as the acceleration."""
        with firmly(self.equilibrium.system):
            frame = frame_beside(self.equilibrium, move, 0.0 if accelerating else rate)
            speed = frame_beside(self.equilibrium, move, rate)["twist"] if accelerating else None
        frame["acceleration"] = 0 * frame["twist"] if speed is None else speed
        return np.concatenate([np.ravel(read(frame)) for read in self._readers])

    def _step(self, move: Array) -> float:
        system = self.equilibrium.system
        vector, posed = system.solver.vector, system.assembler.step.pose_freedoms
        vector[:] = move[: vector.size].reshape(vector.shape)
        others = np.r_[vector[:, posed:].ravel(), move[vector.size :]]
        sizes = np.array([abs(x).max(initial=0.0) for x in (others, system.state.start[:, 7:])])
        change, size = largest(system.comm, sizes)
        return _PROBE / (max(self.equilibrium.newton.measure()[0], change / (size or 1.0)) or 1.0)

    def slopes(self, basis: Array, rate: float) -> Array:
        """(3, readings, columns): in each of some moves, in its velocity and in its acceleration."""
        found = []
        for move in basis.T:
            step = self._step(move)
            still, moving, accelerating = (
                (self.read(step * move, *how) - self.read(-step * move, *how)) / (2 * step)
                for how in ((), (rate,), (rate**2, True))
            )
            found.append([still, (moving - still) / rate, (accelerating - still) / rate**2])
        return np.transpose(found, (1, 2, 0))


def _dominant(
    inverse: Array, driven: Array, kinds: list[Array], order: int
) -> Callable[[float, float], bool]:
    """Tells the eigenvalues whose loss would change the response most, in any kind of unknown."""
    values, vectors = linalg.eig(inverse)
    shares, folded = np.linalg.solve(vectors, driven), values.real + 1j * abs(values.imag)
    # Twins are weighed together, since their shares may be huge and cancel.
    near = abs(folded - folded[:, None]) <= _TWINS * abs(folded)
    labels = csgraph.connected_components(near, directed=False)[1]
    groups, weights = [labels == label for label in range(labels.max() + 1)], np.zeros(labels.max() + 1)
    for kind in kinds:
        shapes, whole = (
            kind @ vectors[: kind.shape[1]],
            np.linalg.norm(kind @ driven[: kind.shape[1]], axis=0),
        )
        felt = whole > 1e-6 * whole.max()
        for i, own in enumerate(groups):
            share = np.linalg.norm(shapes[:, own] @ shares[own][:, felt], axis=0) / whole[felt]
            weights[i] = max(weights[i], abs(values[own]).max() * min(1.0, share.max(initial=0.0)))
    kept, count = np.zeros(len(values), bool), 0
    for i in np.argsort(-weights):
        if count < order and weights[i] > _FAINT * max(weights.max(), 0.1):
            kept, count = kept | groups[i], count + min(groups[i].sum(), 4)
    return lambda re, im: bool(kept[abs(values - complex(re, im)).argmin()])


def _parted(inverse: Array, keeps: Callable[[float, float], bool]) -> tuple[Array, Array, Array]:
    """Two diagonal blocks, the first with the eigenvalues to keep, and the basis in which it has those."""
    triangle, turn, n = linalg.schur(inverse, sort=keeps)
    kept, rest, apart = triangle[:n, :n], triangle[n:, n:], np.eye(len(inverse))
    if 0 < n < len(inverse):
        apart[:n, n:] = linalg.solve_sylvester(kept, -rest, -triangle[:n, n:])
    return kept, rest, turn @ apart


def reduced(outputs: Outputs, forces: Array, direct: Array, order: int) -> StateSpace:
    """Collective. The columns of `forces` are this rank's shares, and `direct` is what the inputs do to the
    readings while nothing moves.
    """
    spectrum, slowest = Spectrum(outputs.equilibrium.system), outputs.equilibrium.slowest_rate
    rate, comm = spectrum.typical_rate(slowest)[0], spectrum.comm
    shift = 0.83 * min(rate, max(slowest, 1e-3 * rate))  # no round number, lest a pole lie there
    if not (bases := spectrum.bases(spectrum.responses(forces, shift, 2 * order + 8))):
        raise InputError("none of these inputs moves the model from its equilibrium; choose others")
    basis, mix = np.hstack([*bases.values()]), np.eye(sum(widths := [x.shape[1] for x in bases.values()]))
    for _ in range(2):  # part the stiff directions from the soft ones, whose digits they would take
        K, C, M = summed(comm, spectrum.tangents.projected(basis))
        sizes, turn = np.linalg.svd(K + shift * C + shift**2 * M)[1:]
        turn = turn.T / np.maximum(sizes, 1e-14 * sizes[0]) ** 0.5
        basis, mix = basis @ turn, mix @ turn
    (K, C, M), size = summed(comm, spectrum.tangents.projected(basis)), len(mix)

    # The mass may be singular, so with w = (x, ẋ / shift): (1 + (s / shift − 1) inverse) w = driven u.
    pushed = np.hstack([shift * (C + shift * M), shift**2 * M, summed(comm, basis.T @ forces)])
    top = np.linalg.solve(K + shift * C + shift**2 * M, pushed)
    inverse, driven = np.hsplit(np.vstack([top, top - np.eye(*top.shape)]), [2 * size])
    # Internal states count only by what they move.
    kinds = np.split(mix, np.cumsum(widths)[:-1])[-1 in bases and len(bases) > 1 :]
    kept, rest, shapes = _parted(inverse, _dominant(inverse, driven, kinds, order))
    n, driven = len(kept), np.linalg.solve(shapes, driven)
    A, B = shift * (np.eye(n) - np.linalg.inv(kept)), shift * np.linalg.solve(kept, driven[:n])
    at_once = shapes[:, n:] @ np.linalg.solve(np.eye(len(rest)) - rest, driven[n:])
    x, v = (basis @ part for part in np.split(np.hstack([shapes[:, :n], at_once]), 2))
    seen, felt = outputs.slopes(x, shift)[0], shift * outputs.slopes(v, shift)[1:]
    seen, accelerated = seen + felt[0], felt[1, :, :n]
    return StateSpace(A, B, seen[:, :n] + accelerated @ A, seen[:, n:] + accelerated @ B + direct)
