"""Formulas of s, t, L and parameters, parsed against a fixed list and never run as Python."""

import ast
import keyword
import math
import re
import unicodedata
import warnings
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Real
from typing import Any, cast

import numpy as np

from rodfem.errors import InputError, unknown_name
from rodfem.model.expressions import (
    UNARY,
    Compiled,
    Node,
    Tree,
    check_ascending,
    combine,
    compile_tree,
    in_time,
    kinks,
    outline,
    stacked,
)
from rodfem.model.frozen import FrozenDict
from rodfem.model.separation import separated
from rodfem.model.smoothness import resolved, varied_numbers

MAX_LENGTH = 200_000
MAX_DEPTH = 100
VARIABLES = ("s", "t", "L")
FUNCTIONS = (*UNARY, "min", "max", "table", "bspline")
RESERVED = frozenset((*VARIABLES, *FUNCTIONS, "pi"))

_MAX_CHOICES = 100
_OPERATORS = {ast.Mult: "*", ast.Div: "/", ast.Pow: "**"}
_KEYWORD = re.compile(rf"\b({'|'.join(keyword.kwlist)})\b")
_ESCAPE = "__keyword"  # lets a parameter be called lambda
_TOO_DEEP = f"it nests more than {MAX_DEPTH} operations or chains thousands; simplify it, or use a table"


def check_parameter(name: object, value: Any) -> float:
    """The value of a parameter that a formula can use."""
    if not isinstance(name, str) or not name.isidentifier():
        raise InputError(f"parameter name {name!r} must be letters, digits and _, and not start with a digit")
    if unicodedata.normalize("NFKC", name) in RESERVED:
        raise InputError(f"parameter name {name!r} is reserved in formulas; rename the parameter")
    if isinstance(value, bool) or not isinstance(value, Real) or not -1e308 < cast(float, value) < 1e308:
        raise InputError(f"parameter {name!r} must be a finite number, not {value!r}")
    return float(value)


class _Parser:
    """Turns text into a tree, noting the names it uses."""

    def __init__(self, parameters: Mapping[str, float]) -> None:
        self.parameters = {name: check_parameter(name, value) for name, value in parameters.items()}
        # Python's parser normalises names, so that a micro sign arrives as a mu.
        self.spellings = {unicodedata.normalize("NFKC", name): name for name in parameters}
        self.used: dict[str, float] = {}
        self.variables: set[str] = set()

    def parse(self, text: str) -> Tree:
        if len(text) > MAX_LENGTH:
            raise InputError(f"it has {len(text):,} characters; the limit is {MAX_LENGTH:,}")
        if "^" in text:
            raise InputError("write powers with **, not ^")
        if "#" in text:
            raise InputError("# is not allowed; put the comment outside the formula")
        try:
            with warnings.catch_warnings(action="ignore"):
                syntax = ast.parse(_KEYWORD.sub(rf"\1{_ESCAPE}", " ".join(text.split())), mode="eval")
        except (RecursionError, MemoryError):
            raise InputError(_TOO_DEEP) from None
        except (SyntaxError, ValueError):
            raise InputError("it cannot be read; check the brackets, and write products with *") from None
        return self.tree(syntax.body, 0)

    def tree(self, node: ast.expr, depth: int) -> Tree:
        if depth > MAX_DEPTH:
            raise InputError(_TOO_DEEP)
        match node:
            case ast.Constant(value=int() | float() as value):
                return float(value) if abs(value) < 1e308 else math.inf
            case ast.Name(id=name):
                return self.name(name.removesuffix(_ESCAPE))
            case ast.UnaryOp(op=ast.UAdd()):
                return self.tree(node.operand, depth + 1)
            case ast.UnaryOp(op=ast.USub()):
                return combine("-", [self.tree(node.operand, depth + 1)])
            case ast.BinOp(op=ast.Add() | ast.Sub()):
                return self.sum(node, depth + 1)
            case ast.BinOp(op=op) if type(op) in _OPERATORS:
                sides = [self.tree(side, depth + 1) for side in (node.left, node.right)]
                return combine(_OPERATORS[type(op)], sides)
            case ast.Call(func=ast.Name(id=name), keywords=[]):
                return self.call(name.removesuffix(_ESCAPE), node.args, depth + 1)
            case ast.Tuple():
                raise InputError("it must give one number; write decimals with a point, not a comma")
        raise InputError(f"only numbers, names, + - * / ** and {', '.join(FUNCTIONS)} are allowed")

    def sum(self, node: ast.expr, depth: int) -> Tree:
        """A whole chain of terms, so that a long series does not count as deep."""
        terms = []
        while isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub):
            term = self.tree(node.right, depth)
            terms.append(combine("-", [term]) if isinstance(node.op, ast.Sub) else term)
            node = node.left
        return combine("+", [self.tree(node, depth), *reversed(terms)])

    def name(self, name: str) -> Tree:
        if name in VARIABLES:
            self.variables.add(name)
            return Node(name)
        if name == "pi":
            return math.pi
        if name in FUNCTIONS:
            raise InputError(f"{name} is a function; write {name}(...)")
        if name not in self.spellings:
            raise unknown_name("name", name, [*self.parameters, *VARIABLES, "pi"])
        spelling = self.spellings[name]
        return self.used.setdefault(spelling, self.parameters[spelling])

    def call(self, name: str, arguments: list[ast.expr], depth: int) -> Tree:
        if name not in FUNCTIONS:
            raise unknown_name("function", name, FUNCTIONS)
        lists = [item.elts for item in arguments[1:] if isinstance(item, ast.List | ast.Tuple)]
        if name == "table":
            if len(arguments) != 3 or len(lists) != 2 or not 0 < len(lists[0]) == len(lists[1]):
                raise InputError("write table(x, [xs], [ys]), with as many ys as xs")
            arguments = [arguments[0], *lists[0], *lists[1]]
        elif name == "bspline":
            if len(arguments) != 2 or len(lists) != 1 or len(lists[0]) < 4:
                raise InputError("write bspline(x, [coefficients]), with at least 4 coefficients")
            arguments = [arguments[0], *lists[0]]
        elif name in UNARY and len(arguments) != 1:
            raise InputError(f"{name} takes one argument, not {len(arguments)}")
        elif name not in UNARY and not 2 <= len(arguments) <= _MAX_CHOICES:
            raise InputError(f"{name} takes 2 to {_MAX_CHOICES} arguments, not {len(arguments)}")
        trees = [self.tree(argument, depth) for argument in arguments]
        if name == "table":
            xs = [x for x in trees[1 : 1 + len(lists[0])] if not isinstance(x, Node)]
            check_ascending(xs[:-1], xs[1:])
        return combine(name, trees)


@dataclass(frozen=True, init=False)
class Formula:
    """A function of arc length `s`, time `t` and rod length `L`, written as text.

    `parameters` keeps only those that the text uses.
    """

    text: str
    parameters: Mapping[str, float] = field(hash=False)
    variables: frozenset[str] = field(init=False, repr=False, compare=False)
    _tree: Tree = field(init=False, repr=False, compare=False)
    _compiled: Compiled = field(init=False, repr=False, compare=False)

    def __init__(self, text: str, parameters: Mapping[str, float] | None = None) -> None:
        if not isinstance(text, str):
            raise InputError(f"a formula must be text, such as 'sin(t)', not {text!r}")
        if not isinstance(parameters, Mapping | None):
            raise InputError(f"parameters must map names to numbers, such as {{'a': 2}}, not {parameters!r}")
        parser = _Parser(parameters or {})
        try:
            tree = parser.parse(text)
            compiled = compile_tree(tree)
        except InputError as error:
            shown = text if len(text) <= 120 else text[:117] + "..."
            raise InputError(f"formula {shown!r}: {error}") from None
        vars(self).update(
            text=text,
            parameters=FrozenDict(parser.used),
            variables=frozenset(parser.variables),
            _tree=tree,
            _compiled=compiled,
        )

    def __call__(self, s: Any = None, t: Any = None, L: Any = None) -> Any:
        """The value, which broadcasts against the variables used and may not be finite."""
        values = []
        for name, value in zip(VARIABLES, (s, t, L)):
            if name in self.variables and value is None:
                raise InputError(f"formula {self.text!r} needs a value for {name}")
            values.append(np.asarray(value, dtype=float)[()] if name in self.variables else None)
        with np.errstate(all="ignore"):
            return self._compiled(*values)

    def traced(self, s: Any, t: Any, L: Any) -> Any:
        """The value for variables that are no arrays, but take NumPy's functions."""
        return self._compiled(s, t, L)

    @cached_property
    def _outline(self) -> Hashable:
        """Equal for formulas that `_together` can take."""
        return outline(self._tree)

    def at(self, s: Any, length: float) -> Callable[[Any], Any]:
        """A quicker function of t alone, for fixed arc lengths."""
        return self._together([self], 0, s, length)

    @staticmethod
    def _together(formulas: Sequence["Formula"], which: Any, s: Any, length: float) -> Callable[[Any], Any]:
        """The same for arc lengths that each have one of some formulas."""
        with np.errstate(all="ignore"):
            return np.errstate(all="ignore")(in_time(stacked([x._tree for x in formulas], which), s, length))

    @staticmethod
    def _separated(
        formulas: Sequence["Formula"], which: Any, s: Any, length: float
    ) -> Callable[[Any], Any] | None:
        """A still quicker one of a column of times, if there is any."""
        return separated(stacked([x._tree for x in formulas], which), s, length)

    @classmethod
    def _spline(cls, coefficients: Sequence[float]) -> "Formula":
        """Of s/L, with no parsing, as a controller may make one at each call."""
        self, tree = object.__new__(cls), Node("bspline", (Node("/", (Node("s"), Node("L"))), *coefficients))
        text, variables = f"bspline(s/L, {list(coefficients)})", frozenset("sL")
        vars(self).update(
            text=text,
            parameters=FrozenDict({}),
            variables=variables,
            _tree=tree,
            _compiled=compile_tree(tree),
        )
        return self

    @property
    def _knots(self) -> float:
        """Its coefficients' count if it is such a spline, or else infinity."""
        kind, arguments = self._tree if isinstance(self._tree, Node) else ("", ())
        plain = kind == "bspline" and arguments[0] == Node("/", (Node("s"), Node("L")))
        return (
            len(arguments) - 1 if plain and not any(isinstance(x, Node) for x in arguments[1:]) else math.inf
        )

    def _resolved(self, s: Any, times: Any, length: float) -> Any:
        return resolved(self._tree, s, times, length)

    @staticmethod
    def _typical(formulas: Sequence["Formula"]) -> list[int]:
        """Of formulas with one outline, the places of some that have all their features in time."""
        if (numbers := varied_numbers([x._tree for x in formulas])) is None:
            return list(range(len(formulas)))
        ends = {int(pick(own)) for x in numbers for own in (x, np.abs(x)) for pick in (np.argmin, np.argmax)}
        return sorted(ends | {int(len(formulas) * (0.618034 * i % 1)) for i in range(12)})

    def __reduce__(self) -> tuple[Any, ...]:
        return Formula, (self.text, dict(self.parameters))

    def with_parameters(self, parameters: Mapping[str, float]) -> "Formula":
        """The same text with some parameters changed; those it does not use are ignored."""
        return Formula(self.text, {**self.parameters, **parameters})

    def breaks(self, variable: str, length: float) -> tuple[float, ...]:
        """The values of `s` or `t` at which a kink or jump can be found."""
        return kinks(self._tree, variable, length) if variable in self.variables else ()
