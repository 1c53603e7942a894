"""Derivatives in which a zero stays zero, whatever it meets.

The chain rule gives 0 · ∞ where a law is smooth but a part of it is not, as |v| v is at rest.
"""

import casadi as ca

from rodfem.kernels.emit import instructions

_MAY_BLOW_UP = {
    *(ca.OP_DIV, ca.OP_INV, ca.OP_POW, ca.OP_CONSTPOW, ca.OP_SQRT, ca.OP_LOG),
    *(ca.OP_EXP, ca.OP_SINH, ca.OP_COSH, ca.OP_ASIN, ca.OP_ACOS),
}


def guarded(expression: ca.SX, quotients: bool = True) -> ca.SX:
    """0/0 is zero only with `quotients`: in a law's own value it has no meaning."""
    if not expression.nnz():
        return expression
    symbols = ca.symvar(expression)
    graph = ca.Function("graph", symbols, [expression])
    result = ca.SX(expression.sparsity())
    work: dict[int, tuple[ca.SX, bool]] = {}
    for k, operation, read, write in instructions(graph):
        if operation == ca.OP_CONST:
            work[write[0]] = ca.SX(graph.instruction_constant(k)), False
        elif operation == ca.OP_INPUT:
            work[write[0]] = symbols[read[0]], False
        elif operation == ca.OP_OUTPUT:
            result.nz[write[1]] = work[read[0]][0]
        else:
            parts, wild = zip(*(work[i] for i in read))
            value = (ca.SX.unary if len(parts) == 1 else ca.SX.binary)(operation, *parts)
            absorbing = [parts[0]] if operation == ca.OP_DIV and quotients else []
            if operation == ca.OP_MUL:
                absorbing = [part for part, other in zip(parts, wild[::-1]) if other]
            for part in absorbing:
                value = ca.SX.binary(ca.OP_IF_ELSE_ZERO, part, value)
            work[write[0]] = value, any(wild) or operation in _MAY_BLOW_UP
    return result
