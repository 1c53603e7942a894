"""Differentiate a term, and write the pointwise functions that `patches.c` assembles."""

from typing import Any

import casadi as ca

from rodfem import lie
from rodfem.discrete import emit
from rodfem.discrete.emit import column
from rodfem.discrete.lowering import Evaluator, Secant
from rodfem.forms.term import TOTALS, Expr, Role, Term

_PLANAR_FREEDOMS, _PLANAR_COMPONENTS = [2, 3, 4], [0, 3, 5, 6]


def _spread(values: ca.SX, places: list[int], size: int) -> list[ca.SX]:
    return [values[places.index(i)] if i in places else ca.SX(0.0) for i in range(size)]


def _nodal_functions(freedoms: list[int], components: list[int], conserving: bool) -> str:
    """A node's dual quaternion, and its tangent maps from a twist in world axes."""
    node, start, arm = ca.SX.sym("node", 7), ca.SX.sym("start", 7), ca.SX.sym("arm", 3)
    twist, force = ca.SX.sym("twist", len(freedoms)), ca.SX.sym("force", len(components))
    planar = len(freedoms) == 3

    def flat(vector: ca.SX, dropped: tuple[int, ...]) -> list[ca.SX]:
        return [ca.SX(0.0) if planar and i in dropped else vector[i] for i in range(vector.numel())]

    def tangent(about: list[ca.SX], Q: list[ca.SX]) -> ca.SX:
        return ca.jacobian(column(lie.push(_spread(twist, freedoms, 6), about, Q))[components], twist)

    now, before = flat(node, (1, 2, 6)), flat(start, (1, 2, 6))
    Q, Q0 = (lie.displacement(pose[:4], flat(arm, (2,)), pose[4:]) for pose in (now, before))
    trial = tangent(now[4:], Q)
    test = tangent(before[4:], lie.scale(0.5, lie.add(Q, Q0))) if conserving else trial
    spread = _spread(twist, freedoms, 6)
    moved = column(lie.scale(0.5, lie.product(lie.pure(spread[:3]), now[:4])) + spread[3:])
    pulled = ca.mtimes(test.T, force)
    turning = ca.mtimes(ca.jacobian(pulled, node), ca.jacobian(moved, twist))
    given = {"node": node, "start": start, "arm": arm}
    return (
        emit.function("embed", given, {"Q": column(Q)[components]})
        + emit.function("pull", given | {"force": force}, {"wrench": pulled})
        + emit.function(
            "node_tangents", given | {"force": force}, {"T": trial, "U": test, "turning": turning}
        )
    )


class _Symbols:
    """A CasADi symbol for each of a term's UFL symbols, made on first use."""

    def __init__(self, term: Term, components: list[int]) -> None:
        self.term, self.components = term, components
        self.made: dict[Role, ca.SX] = {}

    def __getitem__(self, role: Role) -> ca.SX:
        if role[0] == "slot" and role[2] not in self.components:
            return ca.SX(0.0)
        if role not in self.made:
            self.made[role] = ca.SX.sym("x")
        return self.made[role]

    def of(self, symbol: Expr) -> ca.SX:
        return self[self.term.roles[symbol]]

    def stack(self, kind: str, indices: Any) -> ca.SX:
        return column(self[kind, i] for i in indices)

    def slots(self, kind: str, slots: Any) -> ca.SX:
        return column(self[kind, slot, i] for slot in slots for i in self.components)

    def secant(self, symbol: Expr) -> Secant:
        kind, *place = self.term.roles[symbol]
        if kind != "slot" or place[1] not in self.components:
            return Secant.of(self.of(symbol))
        return Secant(self["start", *place], self.of(symbol), self["variation", *place])


def _depends(expression: ca.SX, symbols: ca.SX) -> bool:
    return bool(symbols.numel() and expression.numel() and ca.depends_on(expression, symbols))


def _transposed(name: str, inputs: dict[str, ca.SX], value: ca.SX, wanted: list[str]) -> str:
    """A function that takes the bar of a value to the bars of some inputs."""
    bar = ca.SX.sym("bar", value.numel())
    weighted = ca.dot(value, bar) if value.numel() else ca.SX(0.0)
    return emit.function(
        name, inputs | {"bar": bar}, {f"{key}_bar": ca.gradient(weighted, inputs[key]) for key in wanted}
    )


def derive(term: Term, adjoint: bool) -> tuple[str, dict[str, Any]]:
    """The C functions of a term, and the sizes and orders that the caller needs to feed them."""
    freedoms, components = (
        (_PLANAR_FREEDOMS, _PLANAR_COMPONENTS) if term.planar else ([*range(6)], [*range(8)])
    )
    symbols = _Symbols(term, components)
    measures = Evaluator(symbols.of, ca.SX)(term.measures)
    moving = [i for i, e in enumerate(measures) if _depends(e, symbols.slots("slot", range(term.slots)))]
    for i in set(range(len(measures))) - set(moving):
        symbols.made |= {(kind, i): ca.SX(0.0) for kind in ("rate", "acceleration", "conjugate")}
        symbols.made["measure", i] = measures[i]

    evaluate = Evaluator(symbols.of, ca.SX)
    conjugates, equations = evaluate(term.conjugates), column(evaluate(term.equations))
    totals = {name: [d] if TOTALS[name] == 1 else list(d) for name, d in term.totals.items()}
    reported = [*totals.values(), *(list(vector) for vector in term.outputs.values())]
    report = column(evaluate([entry for vector in reported for entry in vector]))
    projections, weights = column(evaluate(term.projections)), column(evaluate(term.scales))
    everything = column([*(conjugates[i] for i in moving), equations, report, projections, weights])
    kinds = ("measure", "rate", "acceleration", "conjugate")
    kept = [
        i
        for i in moving
        if not conjugates[i].is_zero() or _depends(everything, column(symbols[kind, i] for kind in kinds))
    ]
    e = column(measures[i] for i in kept)
    slots = [slot for slot in range(term.slots) if _depends(e, symbols.slots("slot", [slot]))]
    z, z0, y = symbols.slots("slot", slots), symbols.slots("start", slots), symbols.stack("conjugate", kept)
    trial = test = ca.jacobian(e, z)
    if term.conserving:
        secants = Evaluator(symbols.secant, Secant.of)([term.measures[i] for i in kept])
        test = ca.jacobian(column(s.variation for s in secants), symbols.slots("variation", slots))
        force = ca.mtimes(test.T, y)
    else:
        force = ca.jtimes(e, z, y, True) if kept else ca.SX(0, 1)

    unknowns = range(len(term.equations))
    a, changes, held = (symbols.stack(kind, unknowns) for kind in ("unknown", "change", "held"))
    w = column([*(symbols.stack(kind, kept) for kind in kinds[:3]), a, changes])
    law = column([*(conjugates[i] for i in kept), equations])
    slope, entries = emit.nonzeros(ca.jacobian(law, w))
    law, slope, report = (
        ca.substitute([law, slope, report], [held], [a]) if unknowns else (law, slope, report)
    )

    used = column([e, everything])
    fields = [role for role, symbol in symbols.made.items() if role[0] == "field" and _depends(used, symbol)]
    fields.sort(key=lambda role: not _depends(e, symbols[role]))
    data = column([symbols.stack("origin", range(3)), *(symbols[role] for role in fields)])
    hessian, pairs = emit.nonzeros(ca.jacobian(force, z))
    (trial_values, trial_entries), (test_values, test_entries) = emit.nonzeros(trial), emit.nonzeros(test)
    rate = ca.SX.sym("rate", z.numel())
    rates = 3 * len(kept)
    sizes = {
        "NF": len(freedoms),
        "FIRST_FREEDOM": freedoms[0],
        "NQ": len(components),
        "NS": len(slots),
        "NM": len(kept),
        "NA": len(unknowns),
        "NJ": len(entries),
        "NH": len(pairs),
        "ND": len(fields),
        "GEOMETRY": sum(_depends(e, symbols[role]) for role in fields),
        "NT": sum(map(len, totals.values())),
        "NO": report.numel(),
        "CONSERVING": int(term.conserving),
        "COUPLED": int(any(c >= len(kept) for _, c in entries)),
    }
    point = {"z": z, "z0": z0, "y": y, "data": data}
    given = {"w": w, "data": data}
    source = [
        *(f"#define {name} {size}\n" for name, size in sizes.items()),
        emit.entry_list("LAW_MEASURES", entries, range(rates)),
        emit.entry_list("LAW_UNKNOWNS", entries, range(rates, w.numel())),
        emit.entry_list("HESSIAN", pairs),
        emit.entry_list("TRIAL", trial_entries),
        emit.entry_list("TEST", test_entries),
        _nodal_functions(freedoms, components, term.conserving),
        emit.function("measure", point, {"e": e, "force": force}),
        emit.function("measure_tangents", point, {"trial": trial_values, "test": test_values, "H": hessian}),
        emit.function("measure_rate", {"z": z, "rate": rate, "data": data}, {"e": e, "de": trial @ rate}),
        emit.function("law", given, {"value": law}),
        emit.function("law_slope", given, {"J": slope}),
        emit.function("settle", given, {"projected": projections, "weight": weights}),
        emit.function("report", given | {"y": y}, {"out": report}),
    ]
    if adjoint:
        motion, sums = column([e, trial @ rate]), column(report[i] for i in range(sizes["NT"]))
        source += [
            _transposed("law_bars", given, law, ["data"]),
            _transposed("report_bars", given, sums, ["w", "data"]),
            _transposed("measure_rate_bars", {"z": z, "rate": rate, "data": data}, motion, ["z", "rate"]),
        ]
    return "".join(source), {
        "sizes": sizes,
        "slots": slots,
        "measures": kept,
        "fields": [role[1:] for role in fields],
        "entries": entries,
        "evolving": [_depends(law, changes[i]) for i in unknowns],
        "initial": term.initial,
        "totals": list(totals),
        "outputs": {name: len(vector) for name, vector in term.outputs.items()},
    }
