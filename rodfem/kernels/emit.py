"""Print CasADi expressions as C in which every number is a vector of lanes."""

from collections.abc import Iterator, Mapping
from typing import Any

import casadi as ca

_LIBM = "SIN COS TAN ASIN ACOS ATAN SINH COSH TANH EXP LOG ERF SQRT FABS".split()
_FORMATS = {
    **{getattr(ca, f"OP_{name}"): f"EACH({name.lower()}, {{0}})" for name in _LIBM},
    ca.OP_ASSIGN: "{0}",
    ca.OP_ADD: "{0} + {1}",
    ca.OP_SUB: "{0} - {1}",
    ca.OP_MUL: "{0} * {1}",
    ca.OP_DIV: "{0} / {1}",
    ca.OP_NEG: "-{0}",
    ca.OP_SQ: "{0} * {0}",
    ca.OP_TWICE: "{0} + {0}",
    ca.OP_INV: "1.0 / {0}",
    ca.OP_POW: "EACH2(pow, {0}, {1})",
    ca.OP_CONSTPOW: "EACH2(pow, {0}, {1})",
    ca.OP_ATAN2: "EACH2(atan2, {0}, {1})",
    ca.OP_FMIN: "PICK({1} < {0}, {1}, {0})",
    ca.OP_FMAX: "PICK({1} > {0}, {1}, {0})",
    ca.OP_SIGN: "TRUTH({0} > 0.0) - TRUTH({0} < 0.0)",
    ca.OP_LT: "TRUTH({0} < {1})",
    ca.OP_LE: "TRUTH({0} <= {1})",
    ca.OP_EQ: "TRUTH({0} == {1})",
    ca.OP_NE: "TRUTH({0} != {1})",
    ca.OP_NOT: "TRUTH({0} == 0.0)",
    ca.OP_AND: "TRUTH(({0} != 0.0) & ({1} != 0.0))",
    ca.OP_OR: "TRUTH(({0} != 0.0) | ({1} != 0.0))",
    ca.OP_IF_ELSE_ZERO: "PICK({0} != 0.0, {1}, ALL(0.0))",
}


def column(entries: Any) -> ca.SX:
    return ca.vertcat(ca.SX(0, 1), *entries)


def instructions(graph: ca.Function) -> Iterator[tuple[int, int, list[int], list[int]]]:
    """Each one's number, its operation, and the places that it reads and writes."""
    for k in range(graph.n_instructions()):
        yield k, graph.instruction_id(k), graph.instruction_input(k), graph.instruction_output(k)


def function(name: str, inputs: Mapping[str, ca.SX], outputs: Mapping[str, ca.SX]) -> str:
    """A C function with one array argument for each input, then each output (by columns)."""
    results = [ca.densify(ca.vec(ca.SX(value))) for value in outputs.values()]
    graph = ca.Function(name, list(inputs.values()), results, {"cse": True})
    given, wanted = list(inputs), list(outputs)
    arguments = [f"const V *restrict {key}" for key in given] + [f"V *restrict {key}" for key in wanted]
    lines = [f"static void {name}({', '.join(arguments)}) {{"]
    lines += [f"  V v{i};" for i in range(graph.sz_w())]
    for k, operation, read, write in instructions(graph):
        if operation == ca.OP_CONST:
            lines.append(f"  v{write[0]} = ALL({graph.instruction_constant(k)!r});")
        elif operation == ca.OP_INPUT:
            lines.append(f"  v{write[0]} = {given[read[0]]}[{read[1]}];")
        elif operation == ca.OP_OUTPUT:
            lines.append(f"  {wanted[write[0]]}[{write[1]}] = v{read[0]};")
        else:
            lines.append(f"  v{write[0]} = {_FORMATS[operation].format(*(f'v{i}' for i in read))};")
    return "\n".join([*lines, "}\n"])


def nonzeros(matrix: ca.SX) -> tuple[ca.SX, list[tuple[int, int]]]:
    """The entries of a matrix that are not identically zero, and their rows and columns."""
    sparse = ca.sparsify(matrix)
    return column(sparse.nonzeros()), list(zip(*sparse.sparsity().get_triplet()))


def entry_list(name: str, entries: list[tuple[int, int]], keep: range | None = None) -> str:
    """A macro that applies its argument to (number, row, column) of each entry in the columns kept."""
    calls = " ".join(f"X({k}, {r}, {c})" for k, (r, c) in enumerate(entries) if keep is None or c in keep)
    return f"#define {name}(X) {calls}\n"
