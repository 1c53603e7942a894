"""Laws drawn from UFL's operators, against NumPy and finite differences.

    python -m scripts.validation.random_laws [COUNT]

Six laws make the wrench of a load on a driven clamp, whose reaction is then their value. Its gradient in the
clamp's place goes through their tangent, and that in their parameter through their adjoint.
"""

import sys
from types import SimpleNamespace

import numpy as np
import ufl
from scipy.special import erf

import rodfem as rf

ROD = rf.Rod.straight(1.0, stiffness=rf.Stiffness(*[30.0] * 6), elements=1, degree=1)
NUMPY = SimpleNamespace(
    **{name: getattr(np, name) for name in "sin cos tanh exp sqrt atan sinh sign".split()},
    **{"ln": np.log, "erf": erf, "max_value": np.maximum, "min_value": np.minimum, "conditional": np.where},
)
#: Each is finite everywhere, with finite one-sided slopes.
OPERATORS = [
    lambda m, a, b: a + b,
    lambda m, a, b: a - 0.7 * b,
    lambda m, a, b: a * b,
    lambda m, a, b: a / (1 + b**2),
    lambda m, a, b: m.sqrt(a**2 + b**2) * a,
    lambda m, a, b: m.sqrt(a**2) ** 3,
    lambda m, a, b: abs(a) ** 1.5,
    lambda m, a, b: m.max_value(a, 0) ** (2.2 + m.sin(b)),
    lambda m, a, b: m.min_value(a, b + 0.1),
    lambda m, a, b: m.conditional(a > 0, m.sqrt(abs(a)) ** 5, a**2),
    lambda m, a, b: m.sign(a) * a**2,
    lambda m, a, b: 1 / (1 + m.exp(-900 * (a - 2 - m.cos(b)))),
    lambda m, a, b: m.tanh(400 * (a + 1.234)),
    lambda m, a, b: m.ln(1 + a**2),
    lambda m, a, b: m.exp(-(a**2)),
    lambda m, a, b: m.sinh(m.atan(a)),
    lambda m, a, b: m.erf(a) * m.cos(b),
]


def drawn(random, depth=3):
    """A function of (module, y, p)."""
    if not depth or random.random() < 0.15:
        which = random.integers(2)
        return lambda m, *given: given[which]
    operator, parts = OPERATORS[random.integers(len(OPERATORS))], [drawn(random, depth - 1) for _ in range(2)]
    return lambda m, y, p: operator(m, *(part(m, y, p) for part in parts))


def faults(seed):
    """Of six laws, each at four points."""
    random = np.random.default_rng(seed)
    laws, found = [drawn(random) for _ in range(6)], []

    def load(section, p):
        return ufl.as_vector([law(ufl, section.position[1], p) for law in laws])

    def build(values):
        clamp = rf.Clamp(ROD.start, displacement=(0, values["y"], 0))
        return rf.Model(ROD, supports=clamp, loads=rf.Load(load, {"p": values["p"]}, at=ROD.start))

    def reference(point):
        with np.errstate(all="ignore"):
            return np.array([law(NUMPY, *point) for law in laws], dtype=float)

    for point in random.uniform(-1, 1, (4, 2)) * [[1, 1], [0, 1], [1, 0], [0, 0]]:
        ours = rf.gradient(build, dict(zip("yp", point)), lambda trace: -trace.reaction()[-1])
        value = reference(point)
        if not np.allclose(ours.value, value, rtol=1e-8, atol=1e-9):
            found.append(f"seed {seed} at {point}: the values {ours.value} should be {value}")
        for name, nudge in zip("yp", 1e-7 * np.eye(2)):
            sides = np.array([value - reference(point - nudge), reference(point + nudge) - value]) / 1e-7
            # At a kink, any slope between the two sides' will do. A power under 2 differences slowly.
            room = 1e-5 * (1 + abs(sides).max(axis=0)) + (0.0 if point.all() else 2e-3)
            if not (abs(ours.gradient[name] - sides.mean(axis=0)) <= np.ptp(sides, axis=0) / 2 + room).all():
                found.append(
                    f"seed {seed} at {point}: the slopes in {name}, {ours.gradient[name]}, should be {sides}"
                )
    return found


if __name__ == "__main__":
    seeds = range(-(-int(sys.argv[1] if sys.argv[1:] else 500) // 6))
    found = []
    for seed in seeds:
        found += (own := faults(seed))
        print(*own, sep="\n", end="\n" * bool(own), flush=True)
    print(f"{6 * len(seeds)} laws, {len(found)} faults")
    sys.exit(bool(found))
