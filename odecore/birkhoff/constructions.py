"""Ways to find R and B. Each returns the pair as SymPy."""

import sympy as sp

from odecore.errors import InputError
from odecore.symbolic.expressions import Symbolic, column, gradient, jacobian, tidy

Pair = tuple[Symbolic, Symbolic]


def exterior_derivative(R: Symbolic, state: Symbolic) -> Symbolic:
    """Ω = DRᵀ − DR."""
    slopes = jacobian(R, state)
    return slopes.T - slopes


def by_homotopy(state: Symbolic, omega: Symbolic, delta: Symbolic, time: Symbolic, center: Symbolic) -> Pair:
    """R_J = ∫₀¹ τ a^I Ω_IJ(τa) dτ and B = −∫₀¹ a^I (Δ_I + ∂R_I/∂t)(τa) dτ, with a measured from `center`."""
    R = column(_radial_integral(omega[:, j], state, center, power=1) for j in range(len(state)))
    return R, potential(state, -delta - jacobian(R, [time]), center)


def potential(state: Symbolic, slope: Symbolic, center: Symbolic) -> Symbolic:
    """The function, zero at `center`, whose gradient is the curl-free `slope`."""
    return _radial_integral(slope, state, center, power=0)


def by_first_integrals(state: Symbolic, integrals: Symbolic, weights: Symbolic, time: Symbolic) -> Pair:
    """Hojman's R·da − B dt = G_α dI_α."""
    return tidy(jacobian(integrals, state).T * weights), tidy(-weights.dot(jacobian(integrals, [time])))


def by_series(
    state: Symbolic, field: Symbolic, B: Symbolic, initial: Symbolic, time: Symbolic, order: int
) -> Pair:
    """Solve ∂R/∂t = Ω X − ∇B in powers of t, from R = `initial` at t = 0."""
    R, slope = initial, gradient(B, state)
    for power in range(order):
        rate = exterior_derivative(R, state) * field - slope
        coefficient = rate.diff(time, power).subs(time, 0) if power else rate.subs(time, 0)
        if coefficient.has(sp.nan, sp.zoo, sp.oo):
            raise InputError(f"the data are not analytic at {time} = 0; shift the origin of time")
        R = R + coefficient.applyfunc(sp.expand) * time ** (power + 1) / sp.factorial(power + 1)
    return R, B


def _radial_integral(covector: Symbolic, state: Symbolic, center: Symbolic, power: int) -> Symbolic:
    tau = sp.Dummy("tau", positive=True)
    offsets = column(sp.Dummy(real=True, nonzero=True) for _ in state)
    along_ray = covector.xreplace(dict(zip(state, center + tau * offsets)))
    integrand = tau**power * offsets.dot(along_ray)
    total = sp.S.Zero
    for term in sp.Add.make_args(sp.expand_mul(integrand)):
        constant, varying = term.as_independent(tau, as_Add=False)
        primitive = sp.integrate(varying, tau, conds="none", meijerg=False, heurisch=False)
        total += constant * (primitive.subs(tau, 1) - primitive.subs(tau, 0))
    if total.has(sp.Integral, sp.nan, sp.zoo, sp.oo, -sp.oo, sp.I, sp.RootSum):
        raise InputError(
            f"found no closed form for the homotopy integral of {list(covector)} from {list(center)}; "
            "choose a `center` where the system is regular, or use first integrals or doubling"
        )
    return tidy(total.xreplace(dict(zip(offsets, column(state) - center))))
