"""A SymPy model's own equations, in plain symbols."""

import copy
from collections.abc import Mapping
from typing import Any

import sympy as sp
from sympy.core.function import AppliedUndef

from odecore.checks import brief
from odecore.errors import InputError
from odecore.symbolic.expressions import Symbolic, column, gradient, jacobian


class Source:
    """A `KanesMethod` or `LagrangesMethod` with its equations formed. The user's object is left as it was.

    `potential` is that part of the bodies' potential energy which acts though it is no load.
    """

    def __init__(self, model: Any) -> None:
        from sympy.physics import mechanics

        self.time, self.potential = mechanics.dynamicsymbols._t, sp.S.Zero
        if isinstance(model, mechanics.System):
            model = self._method_of(model)
        if not isinstance(model, mechanics.KanesMethod | mechanics.LagrangesMethod):
            raise InputError(
                f"expected a LagrangesMethod, a KanesMethod or a mechanics System, not {brief(model)}"
            )
        self.method = method = copy.copy(model)
        self.is_kane = isinstance(method, mechanics.KanesMethod)
        if not self.is_kane:
            method.form_lagranges_equations()
        elif not method.bodies:
            raise InputError("the model has no bodies; pass `bodies` to it, or form its equations first")
        elif not method._qdot_u_map:
            raise InputError("the model has no kinematic equations; pass `kd_eqs` to it")
        elif method._frstar is None:
            method.kanes_equations(method.bodies, method.loads or None)
        self.coordinates = tuple(sp.Symbol(q.name) for q in method.q)
        self.rates = tuple(sp.Symbol(f"{q.name}_dot") for q in method.q)
        self.speeds = tuple(sp.Symbol(u.name) for u in method.u) if self.is_kane else self.rates
        self._known = {q.diff(self.time): rate for q, rate in zip(method.q, self.rates)}
        for auxiliary in method._uaux if self.is_kane else ():
            self._known |= {auxiliary: sp.S.Zero, auxiliary.diff(self.time): sp.S.Zero}

    def plain(self, item: Symbolic, replaced: Mapping[Symbolic, Symbolic] | None = None) -> Symbolic:
        """A matrix with a symbol for each function of time, and with some symbols `replaced`."""
        done = dict(replaced or {})
        done |= {node: done.get(value, value) for node, value in self._known.items()}

        def convert(node: Symbolic) -> Symbolic:
            if node not in done:
                if isinstance(node, sp.Derivative):
                    raise InputError(
                        f"the model holds {node}, which has no value; substitute a formula for it"
                    )
                if isinstance(node, AppliedUndef):
                    if node.args != (self.time,):
                        raise InputError(
                            f"the model holds the undefined function {node}; substitute a formula"
                        )
                    done[node] = convert(sp.Symbol(node.name))
                else:
                    arguments = tuple(map(convert, node.args))
                    done[node] = node if arguments == node.args else node.func(*arguments)
            return done[node]

        matrix = sp.ImmutableMatrix(item) if len(item) else column([])
        return sp.ImmutableMatrix(*matrix.shape, [convert(entry) for entry in matrix])

    def kane_equations(self) -> dict[str, Symbolic]:
        """The formulas of a `KaneSystem`."""
        method = self.method
        kinematics = self.plain([method.kindiffdict()[q.diff(self.time)] for q in method.q])
        in_speeds = dict(zip(self.rates, kinematics))
        forcing = self.plain(method.forcing, in_speeds)
        if self.potential != 0:
            slope = gradient(self.plain([self.potential])[0], self.coordinates)
            force, free = -jacobian(kinematics, self.speeds).T * slope, len(method.u) - len(method._udep)
            work = force[:free, :] + self.plain(method._Ars).T * force[free:, :] if method._udep else force
            forcing += column([*work, *[0] * len(method._udep)])
        energy = sum(body.kinetic_energy(method._inertial) + body.potential_energy for body in method.bodies)
        return {
            "kinematics": kinematics,
            "mass_matrix": self.plain(method.mass_matrix, in_speeds),
            "forcing": forcing,
            "holonomic": self.plain(method._f_h),
            "constraints": self.plain(method._k_nh * method.u + method._f_nh if method._udep else []),
            "energy": self.plain([energy], in_speeds)[0],
        }

    def _method_of(self, system: Any) -> Any:
        """The method that formed a mechanics `System`'s equations, or else the one that suits it."""
        from sympy.physics import mechanics

        if system.eom_method is not None:
            return system.eom_method
        if not system.bodies:
            raise InputError("the model has no bodies; add them to it")
        potential = sum(body.potential_energy for body in system.bodies)
        if system.u and potential != 0 and (system.loads or system.actuators):
            raise InputError(
                f"the model has both loads and the potential energy {potential}, which Kane's method "
                "ignores and Lagrange's counts; call its form_eoms() with the method that you mean"
            )
        formed = copy.copy(system)
        formed.form_eoms(mechanics.KanesMethod if system.u else mechanics.LagrangesMethod)
        self.potential = potential if system.u else sp.S.Zero
        return formed.eom_method
