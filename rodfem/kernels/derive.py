"""Differentiate an integrand, and write the pointwise functions that `patches.c` assembles."""

from collections.abc import Iterable
from typing import Any

import casadi as ca

from rodfem import lie
from rodfem.forms.accounts import TOTALS
from rodfem.forms.integrand import PLANAR_ENTRIES, Integrand, Role
from rodfem.kernels import emit
from rodfem.kernels.emit import column
from rodfem.kernels.guards import guarded
from rodfem.kernels.lowering import Evaluator, Secant

_PLANAR_FREEDOMS = [2, 3, 4]


def _spread(values: ca.SX, places: list[int], size: int) -> list[ca.SX]:
    return [values[places.index(i)] if i in places else ca.SX(0.0) for i in range(size)]


def _nodal_functions(freedoms: list[int], entries: list[int], fields: int, conserving: bool) -> str:
    """A node's dual quaternion and fields, and their tangent maps from a twist in world axes."""
    node, start, arm = ca.SX.sym("node", 7 + fields), ca.SX.sym("start", 7 + fields), ca.SX.sym("arm", 3)
    twist, force = ca.SX.sym("twist", len(freedoms) + fields), ca.SX.sym("force", len(entries) + fields)
    planar, spread = len(freedoms) == 3, _spread(twist, freedoms, 6)
    changes = [twist[len(freedoms) + i] for i in range(fields)]

    def flat(vector: ca.SX, dropped: tuple[int, ...]) -> list[ca.SX]:
        return [ca.SX(0.0) if planar and i in dropped else vector[i] for i in range(vector.numel())]

    def kept(Q: list[ca.SX], values: list[ca.SX]) -> ca.SX:
        return column([Q[i] for i in entries] + values)

    now, before = flat(node, (1, 2, 6)), flat(start, (1, 2, 6))
    Q, Q0 = (lie.displacement(pose[:4], flat(arm, (2,)), pose[4:7]) for pose in (now, before))
    trial = test = ca.jacobian(kept(lie.push(spread, now[4:7], Q), changes), twist)
    if conserving:
        test = ca.jacobian(
            kept(lie.push(spread, before[4:7], lie.scale(0.5, lie.add(Q, Q0))), changes), twist
        )
    moved = column(lie.scale(0.5, lie.product(lie.pure(spread[:3]), now[:4])) + spread[3:] + changes)
    pulled = ca.mtimes(test.T, force)
    turning = ca.mtimes(ca.jacobian(pulled, node), ca.jacobian(moved, twist))
    given = {"node": node, "start": start, "arm": arm}
    return (
        emit.function("embed", given, {"Q": kept(Q, now[7:])})
        + emit.function("pull", given | {"force": force}, {"wrench": pulled})
        + emit.function(
            "node_tangents", given | {"force": force}, {"T": trial, "U": test, "turning": turning}
        )
    )


class Symbols:
    """A CasADi symbol for each role, made on first use. A planar pose has only some entries."""

    def __init__(self, planar: bool) -> None:
        self.pose_entries = PLANAR_ENTRIES if planar else [*range(8)]
        self.made: dict[Role, ca.SX] = {}

    def __getitem__(self, role: Role) -> ca.SX:
        if role[0] == "slot" and isinstance(role[3], int) and role[3] not in self.pose_entries:
            return ca.SX(0.0)
        if role not in self.made:
            self.made[role] = ca.SX.sym("x")
        return self.made[role]

    def stack(self, kind: str, indices: Iterable[int]) -> ca.SX:
        return column(self[kind, i] for i in indices)

    def read_by(self, expression: ca.SX, kind: str) -> list[Role]:
        """The roles of one kind that an expression holds."""
        held = {symbol.element_hash() for symbol in ca.symvar(expression)}
        return [role for role, x in self.made.items() if role[0] == kind and x.element_hash() in held]

    def secant(self, role: Role) -> Secant:
        if role[0] != "slot" or self[role].is_zero():
            return Secant.of(self[role])
        return Secant(self["start", *role[1:]], self[role], self["variation", *role[1:]])


def _depends(expression: ca.SX, symbols: ca.SX) -> bool:
    return bool(symbols.numel() and expression.numel() and ca.depends_on(expression, symbols))


def _transposed(
    name: str, inputs: dict[str, ca.SX], value: ca.SX, wanted: list[str], guard: bool = False
) -> str:
    """A function that takes the bar of a value to the bars of some inputs."""
    bar = ca.SX.sym("bar", value.numel())
    weighted = ca.dot(value, bar) if value.numel() else ca.SX(0.0)
    bars = {f"{key}_bar": ca.gradient(weighted, inputs[key]) for key in wanted}
    return emit.function(
        name, inputs | {"bar": bar}, {key: guarded(x) if guard else x for key, x in bars.items()}
    )


def derive(integrand: Integrand, adjoint: bool) -> tuple[str, dict[str, Any]]:
    """The C functions of an integrand, and the sizes and orders that the caller needs to feed them."""
    symbols = Symbols(integrand.planar)
    quantities = Evaluator(integrand, symbols.__getitem__, ca.SX)(integrand.quantities)
    moving = [i for i, e in enumerate(quantities) if symbols.read_by(e, "slot")]
    for i in set(range(len(quantities))) - set(moving):
        symbols.made |= {(kind, i): ca.SX(0.0) for kind in ("rate", "acceleration", "conjugate")}
        symbols.made["value", i] = quantities[i]

    evaluate = Evaluator(integrand, symbols.__getitem__, ca.SX)
    conjugates, equations = evaluate(integrand.conjugates), column(evaluate(integrand.equations))
    totals = {name: [d] if TOTALS[name] == 1 else list(d) for name, d in integrand.totals.items()}
    reported = [*totals.values(), *(list(vector) for vector in integrand.outputs.values())]
    report = column(evaluate([entry for vector in reported for entry in vector]))
    projections, weights = column(evaluate(integrand.projections)), column(evaluate(integrand.weights))
    everything = column([*(conjugates[i] for i in moving), equations, report, projections, weights])
    kinds = ("value", "rate", "acceleration", "conjugate")
    kept = [
        i
        for i in moving
        if not conjugates[i].is_zero() or _depends(everything, column(symbols[kind, i] for kind in kinds))
    ]
    e = column(quantities[i] for i in kept)
    read = symbols.read_by(e, "slot")
    slots = sorted({role[1:3] for role in read})
    fields = sorted({role[3] for role in read if isinstance(role[3], tuple)})
    posed = not fields or any(isinstance(role[3], int) for role in read)
    pose_entries = symbols.pose_entries if posed else []
    freedoms = [] if not posed else _PLANAR_FREEDOMS if integrand.planar else [*range(6)]
    z, z0, variation = (
        column(symbols[kind, *slot, entry] for slot in slots for entry in (*pose_entries, *fields))
        for kind in ("slot", "start", "variation")
    )
    y = symbols.stack("conjugate", kept)
    trial = test = ca.jacobian(e, z)
    if integrand.conserving:
        secants = Evaluator(integrand, symbols.secant, Secant.of)([integrand.quantities[i] for i in kept])
        test = ca.jacobian(column(s.variation for s in secants), variation)
        force = ca.mtimes(test.T, y)
    else:
        force = ca.jtimes(e, z, y, True) if kept else ca.SX(0, 1)

    unknowns = range(len(integrand.equations))
    a, changes = symbols.stack("unknown", unknowns), symbols.stack("change", unknowns)
    w = column([*(symbols.stack(kind, kept) for kind in kinds[:3]), a, changes])
    law = column([*(conjugates[i] for i in kept), equations])
    slope, entries = emit.nonzeros(ca.jacobian(law, w))
    held = column([symbols.stack("held value", kept), symbols.stack("held", unknowns)])
    twins = column([symbols.stack("value", kept), a])
    law, slope, report = (
        ca.substitute([law, slope, report], [held], [twins]) if kept else (law, slope, report)
    )

    geometry = symbols.read_by(e, "data")
    given_data = geometry + [role for role in symbols.read_by(everything, "data") if role not in geometry]
    data = column([symbols.stack("origin", range(3)), *(symbols[role] for role in given_data)])
    hessian, pairs = emit.nonzeros(ca.jacobian(force, z))
    (trial_values, trial_entries), (test_values, test_entries) = emit.nonzeros(trial), emit.nonzeros(test)
    rate = ca.SX.sym("rate", z.numel())
    rates = 3 * len(kept)
    sizes = {
        "NP": len(freedoms),
        "NX": len(fields),
        "FIRST_FREEDOM": min(freedoms, default=0),
        "NQ": len(pose_entries) + len(fields),
        "NS": len(slots),
        "NM": len(kept),
        "NA": len(unknowns),
        "NJ": len(entries),
        "NH": len(pairs),
        "ND": len(given_data),
        "GEOMETRY": len(geometry),
        "NT": sum(map(len, totals.values())),
        "NO": report.numel(),
        "CONSERVING": int(integrand.conserving),
        "COUPLED": int(any(c >= len(kept) for _, c in entries)),
    }
    point = {"z": z, "z0": z0, "y": y, "data": data}
    given, guard = {"w": w, "data": data}, bool(integrand.laws)
    source = [
        *(f"#define {name} {size}\n" for name, size in sizes.items()),
        emit.entry_list("LAW_QUANTITIES", entries, range(rates)),
        emit.entry_list("LAW_UNKNOWNS", entries, range(rates, w.numel())),
        emit.entry_list("HESSIAN", pairs),
        emit.entry_list("TRIAL", trial_entries),
        emit.entry_list("TEST", test_entries),
        _nodal_functions(freedoms, pose_entries, len(fields), integrand.conserving),
        emit.function("quantity", point, {"e": e, "force": force}),
        emit.function("quantity_tangents", point, {"trial": trial_values, "test": test_values, "H": hessian}),
        emit.function("quantity_rate", {"z": z, "rate": rate, "data": data}, {"e": e, "de": trial @ rate}),
        emit.function("law", given, {"value": guarded(law, quotients=False) if guard else law}),
        emit.function("law_slope", given, {"J": guarded(slope) if guard else slope}),
        emit.function("settle", given, {"projected": projections, "weight": weights}),
        emit.function(
            "report", given | {"y": y}, {"out": guarded(report, quotients=False) if guard else report}
        ),
    ]
    if adjoint:
        motion, reported_at_solution = column([e, trial @ rate]), ca.substitute(report, y, law[: len(kept)])
        source += [
            _transposed("law_bars", given, law, ["data"], guard),
            _transposed("report_bars", given, reported_at_solution, ["w", "data"], guard),
            _transposed("quantity_rate_bars", {"z": z, "rate": rate, "data": data}, motion, ["z", "rate"]),
        ]
    return "".join(source), {
        "sizes": sizes,
        "slots": slots,
        "fields": fields,
        "kinds": [integrand.kinds[i] for i in kept],
        "data": [role[1:] for role in given_data],
        "states": [[*key, [a.index for a in found]] for key, found in integrand.states.items()],
        "forces": [a.index for a in integrand.forces],
        "angles": [a.index for a in integrand.angles],
        "entries": entries,
        "evolving": [_depends(law, changes[i]) for i in unknowns],
        "initial": integrand.initial,
        "totals": list(totals),
        "outputs": {name: len(vector) for name, vector in integrand.outputs.items()},
    }
