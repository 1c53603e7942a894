import numpy as np
import pytest

import odecore as oc
import rodfem as rf
from scripts.benchmarks import peer_models
from scripts.experiments import best_snake, best_swimmer, bridge, fit_material, inverse_statics


def test_the_best_swimmers_beat_the_first():
    numbers = best_swimmer.experiment()[1]
    assert numbers["first speed"] == pytest.approx(0.1821172, rel=2e-3)
    assert numbers["best speed"] > 1.05 * numbers["first speed"]
    # Lighthill's sawtooth on an endless filament is the bound for a drag ratio of two.
    assert numbers["first efficiency"] < numbers["best efficiency"] < (2**0.5 - 1) ** 2 / 2


def test_cma_finds_the_swimmer_that_gradients_find():
    problem = (best_swimmer.build, {"amplitude": 6.0, "waves": 1.0}, lambda trace: -best_swimmer.speed(trace))
    settings = {"bounds": {"amplitude": (4, 9), "waves": (0.6, 1.4)}, **best_swimmer.RUN}
    evolved = rf.optimize(*problem, method="cma", simulations=60, **settings)
    assert evolved.value == pytest.approx(rf.optimize(*problem, **settings).value, rel=5e-3)


def test_a_few_gradients_make_the_snake_faster_on_the_same_power():
    numbers = best_snake.experiment(simulations=12, evolution=0, starts=0, confirm=False)[1]
    assert numbers["best speed"] > 1.04 * numbers["published speed"]  # the best that is known is 4.4 % faster
    assert numbers["peak torque over the published"] <= 1 + 1e-9


def test_material_is_recovered_from_noisy_tracks():
    assert max(map(abs, fit_material.experiment()[1].values())) < 0.01


def test_inverse_statics_reaches_its_target():
    assert inverse_statics.experiment()[1]["miss (m)"] < 1e-6


def test_a_stiff_rod_on_a_knife_edge_is_a_free_sleigh():
    expected = oc.simulate(bridge.SLEIGH, [0, 0, 0, 1.5, 0.2], 3.0).state_at(3.0)[:2]
    runs = [
        rf.simulate(bridge.sleigh_rod(EI, spin=1.5, speed=0.2), 3.0, tolerance=1e-7) for EI in (1e1, 1e2, 1e4)
    ]
    gaps = [np.linalg.norm(run.rod().position(0.0)[-1, :2] - expected) for run in runs]
    assert gaps[0] > gaps[1] > gaps[2] and gaps[2] < 1e-4


def test_a_sleigh_plan_carries_over_and_the_adjoint_closes_the_gap():
    gaps, closed = bridge.cross(bridge.VEHICLES["sleigh"])
    assert gaps == sorted(gaps) and gaps[0] < 1e-4 and closed < 1e-3 * gaps[-1]


def test_the_periodic_snake_has_the_published_speed():
    cycle = rf.solve_periodic(peer_models.snake(8, 4), 2.0, after=2.0)
    assert np.linalg.norm(cycle.advance) / 2.0 == pytest.approx(0.0278116, rel=1e-3)
    assert cycle.stable


def test_the_multiplier_of_a_forced_beam_is_the_decay_of_its_first_mode():
    rod = rf.Rod.straight(
        1.0, stiffness=rf.Stiffness(1e6, 1e6, 1e6, 1, 1, 1, 0.02), inertia=rf.Inertia(1.0), elements=4
    )
    model = rf.Model(
        rod, supports=rf.Clamp(rod.start), actuators=rf.TravelingWave(0.01, 3.0, 1.0, ramp=0), planar=True
    )
    cycle = rf.solve_periodic(model, 1.0, tolerance=1e-7)
    assert abs(cycle.multipliers[0]) == pytest.approx(np.exp(-0.02 * 3.516015**2 / 2), rel=1e-3)
