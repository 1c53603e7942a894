"""An integrand's output at points of one rod in stored frames, and its derivative in those frames."""

from collections.abc import Hashable, Iterator, Mapping
from typing import Any

import casadi as ca
import numpy as np

from rodfem import lie
from rodfem.basis import gauss, lagrange_derivative, lobatto
from rodfem.errors import InputError
from rodfem.fem.inputs import Key, profile_at
from rodfem.fem.layout import Layout
from rodfem.forms.integrand import Integrand, Role
from rodfem.kernels.derive import Symbols
from rodfem.kernels.emit import column
from rodfem.kernels.guards import guarded
from rodfem.kernels.lowering import Evaluator, identity
from rodfem.lie import Array, Indices
from rodfem.model.component import Input
from rodfem.model.values import Profile
from rodfem.results.sections import StoredPoints

_POINTS_AT_ONCE = 20_000
_AT_GAUSS_POINTS = ("strain", "stress")


class _Lowered:
    """An integrand's output "sample" from a cell's rows of a frame, with the `data` at the point."""

    def __init__(self, integrand: Integrand, degree: int, sizes: Mapping[str, int]) -> None:
        symbols, n = Symbols(False), degree + 1
        evaluate = Evaluator(integrand, symbols.__getitem__, ca.SX)
        sample = column(evaluate(list(integrand.outputs["sample"])))
        if symbols.read_by(sample, "acceleration"):
            raise InputError("a Functional cannot read an acceleration, as frames keep none")
        self._rows = {
            name: ca.SX.sym(name, size, degree if name in _AT_GAUSS_POINTS else n)
            for name, size in sizes.items()
        }
        self._bases, self._arms, nudge = (
            (ca.SX.sym("basis", n, 3), ca.SX.sym("basis", degree, 3)),
            ca.SX.sym("arms", 3, n),
            ca.SX.sym("nudge", 6, n),
        )
        pose, twist, nodal = self._rows["pose"], self._rows["twist"], []
        for k in range(n):
            arm, along = ca.vertsplit(self._arms[:, k]), ca.vertsplit(nudge[:, k])
            moved = ca.vertsplit(self._arms[:, k] + pose[4:, k] - pose[4:, 0] + nudge[3:, k])
            Q = lie.displacement(
                lie.product([1.0, *lie.scale(0.5, along[:3])], ca.vertsplit(pose[:4, k])), arm, moved
            )
            nodal.append(column(Q + lie.push(ca.vertsplit(twist[:, k]), moved, Q)))
        nodal_rows = ca.horzcat(*nodal)

        def slot(role: Role, rate: bool) -> ca.SX:
            _, _, order, entry = role
            row = (
                nodal_rows[entry + 8 * rate, :]
                if isinstance(entry, int)
                else self._rows[f"{'rate' if rate else 'field'} {entry[0]}"][entry[1], :]
            )
            return row @ self._bases[0][:, order]

        quantities = column(evaluate(integrand.quantities))
        slots = symbols.read_by(quantities, "slot")
        z, count = column(symbols[role] for role in slots), len(integrand.quantities)
        rates = ca.jtimes(quantities, z, column(slot(role, True) for role in slots)) if slots else quantities
        if integrand.strains:  # as the run found them; those of poses between two steps are not as good
            frame = ca.blockcat(
                [[symbols["data", 0, "frame", (i, j), (0, 0)] for j in range(3)] for i in range(3)]
            )
            first = min(integrand.strains)
            quantities[first : first + 6] = ca.vec(frame @ ca.reshape(self._stored("strain", 0), 3, 2))
        known = column(symbols.stack(kind, range(count)) for kind in ("value", "held value", "rate"))
        sample = ca.substitute(sample, known, column([quantities, quantities, rates]))
        kept = [role for role in symbols.read_by(sample, "data") if role[1] == 0 and role[2] in sizes]
        values = [
            self._stored(role[2], role[4][0])[sum(role[3])]
            / symbols["data", 0, "cell_length", (), (0, 0)] ** role[4][0]
            for role in kept
        ]
        home = ca.SX.sym("home", 3)
        old = column([z, symbols.stack("origin", range(3)), *(symbols[role] for role in kept)])
        sample = ca.substitute(
            sample, old, column([*(slot(role, False) for role in slots), home + pose[4:, 0], *values])
        )

        self.data = [role[1:] for role in symbols.read_by(sample, "data")]
        self.names = [name for name, rows in self._rows.items() if ca.depends_on(sample, ca.vec(rows))]
        fixed = column([*map(ca.vec, (*self._bases, self._arms)), home])
        inputs = [
            fixed,
            column(symbols["data", *role] for role in self.data),
            *(ca.vec(self._rows[name]) for name in self.names),
        ]
        bar = ca.SX.sym("bar", sample.numel())
        wanted = [ca.vec(nudge if name == "pose" else self._rows[name]) for name in self.names]
        results = ca.substitute(
            [sample, *(ca.gradient(ca.dot(sample, bar), x) for x in wanted)], [nudge], [ca.SX.zeros(6, n)]
        )
        self.value, self.slopes = (
            ca.Function("value", inputs, results[:1]),
            ca.Function("slopes", [*inputs, bar], [guarded(x) if integrand.laws else x for x in results[1:]]),
        )

    def _stored(self, name: str, order: int) -> ca.SX:
        return self._rows[name] @ self._bases[name in _AT_GAUSS_POINTS][:, order]


#: By the integrand's identity, the degree and the arrays' sizes.
_lowered: dict[Hashable, _Lowered] = {}


class Sampler:
    """`inputs` are those of the integrand's one member."""

    def __init__(
        self, layout: Layout, integrand: Integrand, inputs: Mapping[str, Input], points: StoredPoints
    ) -> None:
        sizes = {"pose": 7, "twist": 6, "strain": 6, "stress": 6}
        sizes |= {
            f"{kind} {name}": int(np.prod(field.shape))
            for name, field in layout.fields.items()
            for kind in ("field", "rate")
        }
        if (key := (identity(integrand), points.on.degree, *sizes.items())) not in _lowered:
            _lowered[key] = _Lowered(integrand, points.on.degree, sizes)
        self._code, self._points, on = _lowered[key], points, points.on
        home = layout.reference[on.nodes[points.cells]]
        bases = [
            lagrange_derivative(nodes, points.xi[:, 0], order)
            for nodes in (lobatto(on.degree + 1)[0], gauss(on.degree)[0])
            for order in range(3)
        ]
        self._fixed = np.hstack([*bases, (home - home[:, :1]).reshape(len(home), -1), home[:, 0]])
        self._data = [
            self._datum(Key.of(role, integrand.foreign), inputs, home[:, :1]) for role in self._code.data
        ]

    def _datum(self, key: Key, inputs: Mapping[str, Input], home: Array) -> Any:
        points = self._points
        if key.owner == "clock":
            return (
                (lambda times, _: times[..., None]) if key.name == "time" else float(key.name != "settling")
            )
        if key.member is not None:
            return profile_at(inputs[key.name], key, points)
        if key.foreign is not None:
            from rodfem.fem.coefficients import Coefficients

            copies = Coefficients(None)
            return points.derivative(lambda p: copies.at(key.foreign, key.index, p), key.in_s)
        values = points.derivative(lambda p: lie.entry(np.asarray(p[key.name]), key.index), key.in_s)
        return values - lie.entry(home, key.index) if key.name == "arm" and not key.in_s else values

    def _rows(self, name: str) -> Indices:
        on, cells = self._points.on, self._points.cells
        return (
            on.nodes[cells]
            if name in ("pose", "twist")
            else on.point_rows(cells)
            if name in _AT_GAUSS_POINTS
            else on.cell_node_rows(cells)
        )

    def _batches(self, frames: Mapping[str, Any]) -> Iterator[tuple[slice, list[Array]]]:
        """Some frames at a time, with CasADi's arguments: a column for each of their points."""
        times, points, count = np.asarray(frames["time"])[:, None], self._points, len(self._points.cells)
        size, span = max(1, _POINTS_AT_ONCE // count), 1e-3 * (times.max() or 1.0)
        for part in (slice(first, first + size) for first in range(0, len(times), size)):
            t = times[part]
            data = np.zeros((len(t), count, len(self._data)))
            for i, value in enumerate(self._data):
                if callable(value):
                    value = (
                        value(points.s, t[..., None], points.length)
                        if isinstance(value, Profile)
                        else value(t, span + 0 * t)
                    )
                data[..., i : i + 1] = value
            rows = [np.asarray(frames[name][part])[:, self._rows(name)] for name in self._code.names]
            yield (
                part,
                [
                    array.reshape(len(t) * count, -1).T
                    for array in (np.tile(self._fixed, (len(t), 1)), data, *rows)
                ],
            )

    def of(self, frames: Mapping[str, Any]) -> Array:
        """(frames, points, components)"""
        found = [
            self._code.value.map(arguments[0].shape[1])(*arguments).full().T
            for _, arguments in self._batches(frames)
        ]
        return np.concatenate(found).reshape(len(frames["time"]), len(self._points.cells), -1)

    def pull_back(self, frames: Mapping[str, Any], bar: Array, bars: dict[str, Array]) -> None:
        """Add the derivatives in the frames' arrays, given those (objectives, frames, points, components)."""
        for part, arguments in self._batches(frames):
            slopes = self._code.slopes.map(arguments[0].shape[1])
            for i, seed in enumerate(bar[:, part]):
                for name, found in zip(
                    self._code.names, slopes.call([*arguments, seed.reshape(-1, seed.shape[-1]).T])
                ):
                    values = found.full().T.reshape(len(seed), *self._rows(name).shape, -1)
                    whole = bars.setdefault(
                        name, np.zeros((*bar.shape[:2], frames[name].shape[1], values.shape[-1]))
                    )
                    np.add.at(
                        np.moveaxis(whole[i, part], 0, -2), self._rows(name), np.moveaxis(values, 0, -2)
                    )
