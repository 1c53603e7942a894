"""Formulas in text, read against a fixed list of names and never evaluated as Python."""

import ast
import keyword
import operator
import re
import unicodedata
import warnings
from collections.abc import Callable, Mapping
from fractions import Fraction
from typing import Any

import sympy as sp

from odecore.checks import brief
from odecore.errors import InputError, unknown_name

MAX_LENGTH = 20_000
MAX_EXPONENT = 100
MAX_BITS = 4096
MAX_MATRIX_SIDE = 200

_UNARY = "sin cos tan cot sec csc asin acos atan sinh cosh tanh asinh acosh atanh exp log sqrt sign Abs"
_FUNCTIONS: dict[str, Callable[..., Any]] = {name: getattr(sp, name) for name in _UNARY.split()} | {
    "abs": sp.Abs,
    "ln": sp.log,
    "atan2": sp.atan2,
    "min": sp.Min,
    "max": sp.Max,
    "Min": sp.Min,
    "Max": sp.Max,
    "Rational": lambda top, bottom=1: top / bottom,
}
_MATRICES = ("Matrix", "diag", "eye", "zeros", "ones")
_CONSTANTS = {"pi": sp.pi, "E": sp.E}
_OPERATORS = {ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv}
_KEYWORD_SUFFIX = "__keyword"


def parse(text: str, names: Mapping[str, Any], what: str) -> Any:
    """The SymPy expression or matrix that `text` spells. Decimals are exact, and `^` is a power."""
    if len(text) > MAX_LENGTH:
        raise InputError(f"{what} has {len(text)} characters; shorten it to at most {MAX_LENGTH}")
    source = " ".join(text.replace("^", "**").replace("\N{MINUS SIGN}", "-").split())
    if "#" in source:
        raise InputError(f"{what}: remove the '#' from {brief(text)}; formulas have no comments")
    # A parameter may be called lambda.
    source = re.sub(r"\w+", lambda word: word[0] + _KEYWORD_SUFFIX * keyword.iskeyword(word[0]), source)
    known = _CONSTANTS | {unicodedata.normalize("NFKC", name): value for name, value in names.items()}
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source, mode="eval")
        return _read(tree.body, known)
    except InputError as error:
        raise InputError(f"{what}: {error}") from None
    except (RecursionError, MemoryError):
        raise InputError(f"{what} is nested too deeply; group its terms in parentheses") from None
    except (
        SyntaxError,
        TypeError,
        ValueError,
        ArithmeticError,
        AttributeError,
        NotImplementedError,
    ) as error:
        reason = error.msg if isinstance(error, SyntaxError) else str(error)
        raise InputError(f"{what}: cannot read {brief(text)} as a formula ({reason})") from None


def _read(node: ast.expr, names: Mapping[str, Any]) -> Any:
    match node:
        case ast.Constant(value=int() | float() as number) if not isinstance(number, bool):
            return bounded(sp.Rational(Fraction(repr(number))))
        case ast.Name(id=name):
            name = name.removesuffix(_KEYWORD_SUFFIX)
            if name not in names:
                raise unknown_name("name", name, names)
            return names[name]
        case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=operand):
            return _read(operand, names) * (-1 if isinstance(sign, ast.USub) else 1)
        case ast.BinOp(op=ast.Pow(), left=base, right=exponent):
            return checked_power(_scalar(base, names), _scalar(exponent, names))
        case ast.BinOp(op=operation, left=left, right=right) if type(operation) in _OPERATORS:
            return bounded(_OPERATORS[type(operation)](_read(left, names), _read(right, names)))
        case ast.Attribute(value=matrix, attr="T"):
            return _read(matrix, names).T
        case ast.List(elts=rows):
            if rows and all(isinstance(row, ast.List) for row in rows):
                return sp.ImmutableMatrix([list(_read(row, names)) for row in rows])
            return sp.ImmutableMatrix([_scalar(entry, names) for entry in rows])
        case ast.Call(func=ast.Name(id=name), args=arguments, keywords=[]):
            if name in _MATRICES:
                return _matrix(name, [_read(argument, names) for argument in arguments])
            if name not in _FUNCTIONS:
                raise unknown_name("function", name, [*_FUNCTIONS, *_MATRICES])
            return _call(name, [_scalar(argument, names) for argument in arguments])
    raise InputError(
        f"{brief(ast.unparse(node))} is not allowed; use numbers, names, + - * / ** and functions"
    )


def _scalar(node: ast.expr, names: Mapping[str, Any]) -> Any:
    value = _read(node, names)
    if value.is_Matrix:
        raise InputError(f"expected a scalar where the matrix {brief(ast.unparse(node))} stands")
    return value


def _call(name: str, arguments: list[Any]) -> Any:
    if name in _UNARY.split() and name != "log" and len(arguments) != 1:
        raise InputError(f"{name} takes one argument, not {len(arguments)}")
    if name in ("exp", "sinh", "cosh"):
        _check_exponent(arguments[0], 700)
    return bounded(_FUNCTIONS[name](*arguments))


def checked_power(base: Any, exponent: Any) -> Any:
    _check_exponent(exponent, MAX_EXPONENT)
    power = bounded(base**exponent)
    for factor in sp.Mul.make_args(power):
        _check_exponent(factor.as_base_exp()[1], MAX_EXPONENT)
    return power


def _check_exponent(exponent: Any, limit: int) -> None:
    if exponent.is_number and exponent.is_finite and abs(complex(exponent)) > limit:
        raise InputError(f"the exponent {exponent.evalf(4)} is beyond the limit of {limit}")


def bounded(value: Any) -> Any:
    """Refuse exact numbers so long that arithmetic on them would not end."""
    if not value.is_Matrix:
        number = value.as_coeff_Mul()[0]
        if number.is_Rational and max(abs(number.p), number.q).bit_length() > MAX_BITS:
            raise InputError(f"a number has more than {MAX_BITS} bits; use a smaller one")
    return value


def _matrix(name: str, arguments: list[Any]) -> Any:
    if name == "Matrix":
        if len(arguments) != 1 or not arguments[0].is_Matrix:
            raise InputError("Matrix takes one list of rows")
        return arguments[0]
    sides = [sum(max(a.shape) if a.is_Matrix else 1 for a in arguments)] if name == "diag" else arguments
    if not all(sp.S(side).is_Integer and 0 <= side <= MAX_MATRIX_SIDE for side in sides):
        raise InputError(f"{name} needs whole sizes of at most {MAX_MATRIX_SIDE}, not {sides}")
    return sp.ImmutableMatrix(getattr(sp, name)(*arguments))
