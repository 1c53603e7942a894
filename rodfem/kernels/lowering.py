"""Evaluate UFL expressions on CasADi symbols, and give them a stable signature."""

import hashlib
import math
import operator
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import ufl
from ufl import classes
from ufl.algorithms.apply_algebra_lowering import apply_algebra_lowering
from ufl.algorithms.apply_derivatives import apply_derivatives
from ufl.corealg.traversal import unique_post_traversal

from rodfem.errors import InputError
from rodfem.forms.calculus import USE_DS
from rodfem.forms.integrand import Integrand, Role, Symbol
from rodfem.forms.wrenches import Expr


def identity(integrand: Integrand) -> str:
    """Equal, in any process, for integrands that compile to the same code."""
    i = integrand
    parts = [i.quantities, i.conjugates, i.equations, i.projections, i.weights, [*i.totals.values()]]
    parts.append([*i.outputs.values()])
    digest = _signature((expression for part in parts for expression in part), i)
    facts = [*map(len, parts), *i.totals, *i.outputs, i.initial, i.kinds, i.planar, i.conserving]
    return f"{digest}{facts}{bool(i.laws)}"


def _signature(expressions: Iterable[Expr], integrand: Integrand) -> str:
    numbers: dict[int, int] = {}
    counters: dict[Any, int] = {}
    lines: list[str] = []
    alive: list[Expr] = []  # so that no id is reused

    def visit(node: Expr) -> int:
        if id(node) not in numbers:
            alive.append(node)
            text: list[Any]
            if isinstance(node, classes.MultiIndex):
                text = [i if isinstance(i, classes.FixedIndex) else -1 - _count(counters, i) for i in node]
            elif isinstance(node, classes.Label):
                text = [_count(counters, node)]
            elif isinstance(node, classes.Zero):
                text = list(node.ufl_shape)
            elif isinstance(node, Symbol):
                if node not in integrand.roles:
                    raise InputError(
                        "a law keeps an expression from an earlier call; build it afresh each time"
                    )
                text = [integrand.roles[node]]
            elif isinstance(node, classes.Coefficient | classes.Constant):
                return numbers.setdefault(id(node), visit(integrand.foreign_data(node)))
            elif isinstance(node, classes.Terminal):
                text = [repr(node)]
            else:
                text = [visit(operand) for operand in node.ufl_operands]
            numbers[id(node)] = _count(counters, f"{type(node).__name__}{text}", lines)
        return numbers[id(node)]

    roots = [visit(expression) for expression in expressions]
    return hashlib.sha256(f"{lines}{roots}".encode()).hexdigest()


def _count(counters: dict[Any, int], key: Any, log: list[str] | None = None) -> int:
    if key not in counters:
        counters[key] = len(counters)
        if log is not None:
            log.append(key)
    return counters[key]


class Secant:
    """A value at both ends of a step, with a variation that obeys the discrete chain rule.

    If the variation of each input is its increment, then so is that of every result, exactly.
    """

    def __init__(self, start: Any, end: Any, variation: Any) -> None:
        self.start, self.end, self.variation = start, end, variation

    @staticmethod
    def of(value: Any) -> "Secant":
        return value if isinstance(value, Secant) else Secant(value, value, 0.0)

    @property
    def mean(self) -> Any:
        return 0.5 * (self.start + self.end)

    def __add__(self, other: "Secant") -> "Secant":
        return Secant(self.start + other.start, self.end + other.end, self.variation + other.variation)

    def __mul__(self, other: "Secant") -> "Secant":
        variation = self.mean * other.variation + other.mean * self.variation
        return Secant(self.start * other.start, self.end * other.end, variation)

    def __truediv__(self, other: "Secant") -> "Secant":
        ratio = Secant(self.start / other.start, self.end / other.end, 0.0)
        ratio.variation = (self.variation - ratio.mean * other.variation) / other.mean
        return ratio


def _operations() -> dict[type, Callable[..., Any]]:
    import casadi as ca

    names = "Sqrt Exp Cos Sin Tan Cosh Sinh Tanh Acos Asin Atan Atan2 Erf".split()
    return {
        **{getattr(classes, name): getattr(ca, name.lower()) for name in names},
        **{getattr(classes, name): getattr(operator, name.lower()) for name in "EQ NE LE GE LT GT".split()},
        classes.Sum: operator.add,
        classes.Product: operator.mul,
        classes.Division: operator.truediv,
        classes.Power: operator.pow,
        classes.Ln: ca.log,
        classes.Abs: ca.fabs,
        classes.MinValue: ca.fmin,
        classes.MaxValue: ca.fmax,
        classes.AndCondition: ca.logic_and,
        classes.OrCondition: ca.logic_or,
        classes.NotCondition: ca.logic_not,
        classes.Conditional: ca.if_else,
    }


class Evaluator:
    """Evaluates scalar UFL expressions, given the value of each role and a type for numbers.

    The `operations` are CasADi's unless given.
    """

    def __init__(
        self,
        integrand: Integrand,
        value_of: Callable[[Role], Any],
        number: Callable[[float], Any],
        operations: Mapping[type, Callable[..., Any]] | None = None,
    ) -> None:
        self._integrand, self._value_of, self._number = integrand, value_of, number
        self._operations = operations or _operations()
        self._known: dict[Any, Any] = {}
        self._alive: list[Expr] = []

    def __call__(self, expressions: list[Expr]) -> list[Any]:
        if not expressions:
            return []
        lowered = apply_derivatives(apply_algebra_lowering(ufl.as_vector(expressions)))
        for node in unique_post_traversal(lowered):
            # Bottom up, so that a long expression does not exhaust the stack.
            if isinstance(node, classes.Sum | classes.Product) and not node.ufl_shape + node.ufl_free_indices:
                self._entry(node, (), {})
        return [self._entry(lowered, (i,), {}) for i in range(len(expressions))]

    def _entry(self, node: Expr, component: tuple[int, ...], indices: dict[int, int]) -> Any:
        free = () if isinstance(node, classes.Condition) else node.ufl_free_indices
        key = (id(node), component, tuple(indices[i] for i in free))
        if key not in self._known:
            # Comparing two UFL expressions may swap one's operands; a freed node's id would be reused.
            self._alive.append(node)
            self._known[key] = self._evaluate(node, component, indices)
        return self._known[key]

    def _evaluate(self, node: Expr, component: tuple[int, ...], indices: dict[int, int]) -> Any:
        operands = node.ufl_operands
        match node:
            case classes.Zero():
                return self._number(0.0)
            case classes.ScalarValue():
                if not math.isfinite(node.value()):
                    raise InputError(f"a law holds the number {node.value()}; use finite numbers")
                return self._number(float(node.value()))
            case classes.Identity():
                return self._number(float(component[0] == component[1]))
            case Symbol():
                return self._value_of(self._integrand.roles[node])
            case classes.Coefficient() | classes.Constant():
                return self._entry(self._integrand.foreign_data(node), component, {})
            case classes.Variable() | classes.Conj() | classes.Real():
                return self._entry(operands[0], component, indices)
            case classes.ListTensor():
                return self._entry(operands[component[0]], component[1:], indices)
            case classes.Indexed():
                at = (
                    int(i) if isinstance(i, classes.FixedIndex) else indices[i.count()] for i in operands[1]
                )
                return self._entry(operands[0], tuple(at), indices)
            case classes.ComponentTensor():
                bound = {i.count(): value for i, value in zip(operands[1], component)}
                return self._entry(operands[0], (), indices | bound)
            case classes.IndexSum():
                index = operands[1][0].count()
                parts = [
                    self._entry(operands[0], component, indices | {index: i}) for i in range(node.dimension())
                ]
                return sum(parts[1:], parts[0])
        if type(node) not in self._operations:
            raise InputError(
                f"a law uses the UFL operation {type(node).__name__}, which has no meaning at a single "
                f"section; use algebra, elementary functions and conditionals, and {USE_DS}"
            )
        shaped = (not isinstance(part, classes.Condition) and part.ufl_shape for part in operands)
        values = [self._entry(part, component if has else (), indices) for part, has in zip(operands, shaped)]
        return self._operations[type(node)](*values)
