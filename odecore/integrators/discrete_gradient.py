"""The energy-exact step."""

from dataclasses import dataclass
from typing import ClassVar

from odecore.checks import EPSILON
from odecore.errors import InputError
from odecore.integrators.scheme import Flow, Step
from odecore.numeric.evaluation import function
from odecore.numeric.graph import Graph, ca


@dataclass(frozen=True)
class DiscreteGradient:
    """Order 2: δ = h Π ḡ with Gonzalez's ḡ, for which ḡ·δ is exactly the change of energy."""

    order: ClassVar[int] = 2

    def step(self, flow: Flow, t: Graph, x: Graph, h: Graph) -> Step:
        model = flow.model
        if model.gradient_form is None:
            raise InputError(
                "DiscreteGradient needs a conserved energy: a System (see System.from_lagrangian), "
                "or a regular Birkhoffian that does not depend on time; otherwise use Gauss"
            )
        form = model.gradient_form(model.compiled)
        delta = ca.SX.sym("delta", model.size)
        energy_slope = function([delta], [ca.gradient(form.energy(delta), delta)])
        start = form.lift(x)
        middle = start + delta / 2
        slope, before, after = energy_slope(middle), form.energy(start), form.energy(start + delta)
        excess = after - before - ca.dot(slope, delta)
        # An excess at rounding level is noise, which division by a tiny δ would magnify.
        noise = EPSILON * (ca.fabs(before) + ca.fabs(after) + ca.dot(ca.fabs(slope), ca.fabs(middle)))
        correction = ca.if_else(ca.fabs(excess) > noise, excess / ca.sumsqr(delta), 0)
        lift_slope = function([model.x], [ca.jacobian(form.lift(model.x), model.x)])
        pushed = lift_slope(form.drop(middle)) @ flow.push(t + h / 2, form.drop(middle))
        residual = delta - h * (form.skew(middle, slope + correction * delta) + pushed)
        return Step(
            form.drop(start + delta), delta, h * form.skew(start, energy_slope(start)), residual, True
        )
