"""Derivatives along the rod and in time, by the chain rule over an integrand's symbols."""

from collections.abc import Callable, Iterator

import ufl
from ufl import classes
from ufl.algorithms import expand_derivatives
from ufl.corealg.traversal import unique_post_traversal, unique_pre_traversal

from rodfem.errors import InputError
from rodfem.forms.integrand import Integrand, Role, Symbol, being_written
from rodfem.forms.wrenches import Expr, Symbolic

USE_DS = "write rf.Ds(f) for ∂f/∂s and rf.Dt(f) for ∂f/∂t"
Rule = Callable[[Integrand, Role], Expr]
_OF_QUANTITY = ("value", "rate", "acceleration", "held value")
_OF_UNKNOWN = ("unknown", "change", "held")
_UNIFORM = ("level", "length", "cell_length")


def roles_in(expression: Expr) -> set[Role]:
    return set(being_written.get().coefficients_in([expression])[0])


def slope_of(integrand: Integrand, index: int) -> int:
    """The quantity that is the derivative in s of another."""
    if index not in integrand.slopes:
        kind = integrand.kinds[index]
        if isinstance(kind, tuple) and kind[2]:
            raise InputError(
                f"Ds(Ds({kind[0]})) cannot be taken, since a field's slope jumps between elements; "
                "integrate by parts, or make the slope a field of its own"
            )
        if index in integrand.strains and kind == 0:
            raise InputError(
                "Ds of stretch or shear cannot be taken, since they hold only at the Gauss points; "
                "take Ds(section.curvature), or copy the strain into a Field"
            )
        lowered = (kind[0], kind[1], 1) if isinstance(kind, tuple) else kind - 1
        integrand.slopes[index] = integrand.quantity([Ds(integrand.quantities[index])], [lowered]).first
        if index in integrand.strains:
            integrand.strains.add(integrand.slopes[index])
    return integrand.slopes[index]


def _along_rod(integrand: Integrand, role: Role) -> Expr:
    match role:
        case ("slot", side, order, entry):
            if order == 2:
                raise InputError("Ds can be taken twice of a pose, and once of a curvature, but no more")
            return integrand.symbol("slot", side, order + 1, entry) / integrand.data(side, "cell_length")
        case ("data", _, "s", _, _):
            return 1.0
        case ("data", owner, name, index, (in_s, in_t)) if owner != "clock" and name not in _UNIFORM:
            return integrand.symbol("data", owner, name, index, (in_s + 1, in_t))
        case ("test", entry, 0):
            return integrand.symbol("test", entry, 1)
        case ("test", *_):
            raise InputError("Ds(Ds(test)) cannot be taken; write the equation as two of second order")
        case (name, index) if name in _OF_QUANTITY:
            return integrand.symbol(name, slope_of(integrand, index))
        case (name, _) if name in _OF_UNKNOWN:
            raise InputError("Ds of an InternalState cannot be taken, as it lives at points; make it a Field")
    return 0.0


def _in_time(integrand: Integrand, role: Role) -> Expr:
    def settling(name: str, held: str, index: int) -> Expr:
        # Zero, but its slope keeps Newton's matrix regular in statics, where only Dt holds an unknown.
        return (
            integrand.clock("settling")
            / integrand.clock("firmness")
            * (integrand.symbol(name, index) - integrand.symbol(held, index))
        )

    match role:
        case ("value" | "held value", index):
            nodal = isinstance(integrand.kinds[index], tuple)
            return integrand.symbol("rate", index) + (
                settling("value", "held value", index) if nodal else 0.0
            )
        case ("rate", index):
            return integrand.symbol("acceleration", index)
        case ("unknown", index):
            return integrand.symbol("change", index) + settling("unknown", "held", index)
        case ("data", "clock", "time", _, _):
            return integrand.clock("flowing")
        case ("data", ("member", _) as owner, name, index, (in_s, in_t)) if name != "level":
            return integrand.clock("flowing") * integrand.symbol("data", owner, name, index, (in_s, in_t + 1))
        case ("data", _, name, _, _) if name in ("delayed_strain", "stress") or name.startswith("field "):
            raise InputError(f"Dt of the {name.replace('_', ' ')} cannot be taken here, as it is not kept")
        case ("acceleration" | "change" | "test" as name, *_):
            what = {"acceleration": "an acceleration", "change": "an InternalState's rate"}.get(name, name)
            raise InputError(f"Dt of {what} cannot be taken; give it an unknown of its own")
    return 0.0


def derivative(expression: Expr, rule: Rule) -> Symbolic:
    """`rule` gives the derivative of each symbol."""
    if (integrand := being_written.get(None)) is None:
        raise InputError("Ds and Dt work only inside a law, on what it is given")
    expression = ufl.as_vector(expression) if isinstance(expression, list | tuple) else ufl.as_ufl(expression)
    expression = checked_derivatives(expression)
    nodes = [node for node in unique_pre_traversal(expression) if isinstance(node, ufl.Coefficient)]
    adopted = {node: integrand.foreign_data(node) for node in nodes if not isinstance(node, Symbol)}
    if adopted:
        return derivative(ufl.replace(expression, adopted), rule)
    pairs = [(node, ufl.as_ufl(rule(integrand, integrand.roles[node]))) for node in nodes]
    if not (pairs := [pair for pair in pairs if not isinstance(pair[1], classes.Zero)]):
        return ufl.zero(*expression.ufl_shape)
    symbols, directions = (classes.ExprList(*part) for part in zip(*pairs))
    return expand_derivatives(
        classes.CoefficientDerivative(expression, symbols, directions, classes.ExprMapping())
    )


def Ds(f: Expr) -> Symbolic:
    """∂f/∂s, along the reference arc length, of an expression in a law."""
    return derivative(f, _along_rod)


def Dt(f: Expr) -> Symbolic:
    """∂f/∂t, at a fixed section, of an expression in a law. It is zero in statics."""
    return derivative(f, _in_time)


def rate_through(f: Expr, chosen: Callable[[Role], bool]) -> Symbolic:
    """The part of Dt(f) that comes through some of its symbols."""
    return derivative(f, lambda integrand, role: _in_time(integrand, role) if chosen(role) else 0.0)


def _outside_variables(node: Expr, seen: set[int]) -> Iterator[Symbol]:
    """The symbols that are not wrapped in a variable of the law's own making."""
    if id(node) not in seen:
        seen.add(id(node))
        if not isinstance(node, classes.Variable):
            for operand in node.ufl_operands:
                yield from _outside_variables(operand, seen)
        elif isinstance(node.ufl_operands[0], Symbol):
            yield node.ufl_operands[0]


def _resolved(node: classes.Derivative) -> Expr:
    """`diff` in s or t holds all else fixed, which is what its writer means only if nothing else varies."""
    integrand, (f, variable) = being_written.get(), node.ufl_operands
    inner = variable
    while isinstance(inner, classes.Variable):
        inner = inner.ufl_operands[0]
    role = integrand.roles[inner] if isinstance(inner, Symbol) else ()
    of_state = {found for found in roles_in(f) if found[0] != "data"}
    if role[:1] == ("data",) and role[2] == "s" or role[1:3] == ("clock", "time"):
        if not of_state:
            rule = _along_rod if role[2] == "s" else _in_time
            return derivative(f, lambda _, found: 1.0 if found == role else rule(integrand, found))
        if any(integrand.roles[symbol] in of_state for symbol in _outside_variables(f, set())):
            raise InputError(f"ufl.diff in s or t would miss how the section's state varies; {USE_DS}")
    if of_state & roles_in(variable) and not any(part is variable for part in unique_pre_traversal(f)):
        raise InputError(
            "ufl.diff is taken in a variable that the expression is not written with, which would give zero; "
            f"build the expression from that variable, or {USE_DS}"
        )
    return node


def checked_derivatives(expression: Symbolic) -> Symbolic:
    """The expression, with UFL's own derivatives made right or else refused."""
    found = [node for node in unique_pre_traversal(expression) if isinstance(node, classes.Derivative)]
    for node in found:
        if not isinstance(node, classes.VariableDerivative):
            raise InputError(f"a law cannot use .dx, grad or their like ({type(node).__name__}); {USE_DS}")
    changes = {node: new for node in found if (new := _resolved(node)) is not node}
    return ufl.replace(expression, changes) if changes else expression


def without_overflow(expression: Symbolic) -> Symbolic:
    """Steep steps, as tanh or as a quotient by c + exp, whose slopes would overflow where they are long
    flat.
    """
    changes: dict[Symbolic, Symbolic] = {}
    for node in unique_post_traversal(expression):
        if isinstance(node, classes.Tanh):
            changes[node] = ufl.tanh(
                ufl.max_value(ufl.min_value(ufl.replace(node.ufl_operands[0], changes), 100.0), -100.0)
            )
        elif isinstance(node, classes.Division) and isinstance(node.ufl_operands[1], classes.Sum):
            terms = node.ufl_operands[1].ufl_operands
            steep = {
                x: ufl.exp(ufl.min_value(x.ufl_operands[0], 100.0))
                for x in terms
                if isinstance(x, classes.Exp)
            }
            if steep and any(isinstance(x, classes.ScalarValue) for x in terms):
                changes[node] = ufl.replace(node, changes | steep)
    return ufl.replace(expression, changes) if changes else expression


def tested(form: Symbolic, label: str) -> dict[Role, Symbolic]:
    """What each test symbol multiplies, in a weak form that must be linear in them."""
    integrand, form = being_written.get(), expand_derivatives(form)
    tests = {role: integrand.symbol(*role) for role in sorted(r for r in roles_in(form) if r[0] == "test")}
    factors = {role: expand_derivatives(ufl.diff(form, test)) for role, test in tests.items()}
    rest = ufl.replace(form, {test: ufl.zero() for test in tests.values()})
    if (
        not tests
        or not isinstance(rest, classes.Zero)
        or any(roles_in(y) & tests.keys() for y in factors.values())
    ):
        raise InputError(
            f"{label} must be linear in `test`: multiply each of its terms by test or Ds(test), once"
        )
    return factors
