"""On default settings, `converged` means that the minimum was reached."""

import numpy as np
import pytest
from releases.programs import cantilever

import rodfem as rf

TIP = rf.Place("rod", 0.3)


def reaching(build, truth, start, **settings):
    goal = rf.solve_static(build(truth)).position(TIP)[0]
    return rf.optimize(build, start, lambda trace: np.sum((trace.position(TIP)[-1] - goal) ** 2), **settings)


@pytest.mark.parametrize(("start", "bounds"), [(3e6, None), (2e6, {"E": (1e6, 1e9)})])
def test_a_modulus_is_fitted_to_exact_data(start, bounds):
    best = reaching(cantilever, {"E": 1e7}, {"E": start}, bounds=bounds)
    assert best.converged and best.parameters["E"] == pytest.approx(1e7, rel=1e-6)


def test_tendons_reach_a_target_along_a_flat_valley():
    def arm(p):
        rod = rf.Rod.straight(0.3, rf.Circle(0.01), rf.Elastic(1e6), elements=4)
        offsets = {name: (0.008 * np.cos(a), 0.008 * np.sin(a)) for name, a in zip("abc", (0, 2.1, 4.2))}
        tendons = [rf.Tendon(p[name], offset=offset) for name, offset in offsets.items()]
        return rf.Model(rod, supports=rf.Clamp(rod.start), actuators=tendons)

    start, bounds = dict.fromkeys("abc", 5.0), dict.fromkeys("abc", (0, 10))
    best = reaching(arm, {"a": 9, "b": 1, "c": 4}, start, bounds=bounds)
    assert best.converged and best.value**0.5 < 1e-6 * 0.3
    assert not reaching(arm, {"a": 9, "b": 1, "c": 4}, start, bounds=bounds, simulations=10).converged
