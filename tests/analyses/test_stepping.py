import numpy as np
import pytest

import rodfem as rf
from rodfem.analyses.schemes import SCHEMES
from scripts.benchmarks import peer_models


def tumbling(elements=1, **more):
    rod = rf.Rod.straight(
        1.0,
        stiffness=rf.Stiffness(30, 30, 30, 1, 1, 1),
        inertia=rf.Inertia(1.0, (0.2, 0.1, 0.1)),
        elements=elements,
        degree=2,
        velocity=(0, "s*s", "1 - s"),
        angular_velocity=(2, 1, "2*s"),
    )
    return rf.Model(rod, **more)


@pytest.mark.parametrize("scheme", SCHEMES)
def test_fitted_order_in_time_is_the_declared_one(scheme):
    def tip(steps, scheme):
        return rf.simulate(tumbling(), 1.0, times=[1.0], step=1 / steps, scheme=scheme).rod().position(1.0)

    counts, exact = [80, 160, 320], tip(1280, "radau5")
    errors = [np.linalg.norm(tip(steps, scheme) - exact) for steps in counts]
    assert -np.polyfit(np.log(counts), np.log(errors), 1)[0] == pytest.approx(SCHEMES[scheme].order, abs=0.15)


def test_the_conserving_scheme_holds_energy_and_momenta_over_ten_thousand_steps():
    run = rf.simulate(tumbling(4), 100.0, step=0.01, scheme="conserving")
    assert run.facts["steps"] == 10_000
    for series in (run.energy.kinetic + run.energy.elastic, run.momentum, run.angular_momentum):
        assert np.ptp(series, axis=0).max() < 1e-10 * abs(series).max()


@pytest.mark.parametrize("case", "BCD")
@pytest.mark.parametrize("tolerance", [1e-3, 1e-5])
def test_the_error_stays_near_the_tolerance(case, tolerance):
    assert peer_models.run_benchmark(case, 6, 6, tolerance=tolerance)[1] < 2 * tolerance


def test_frames_between_steps_are_as_accurate_as_those_on_them():
    model, times = tumbling(4), np.arange(31) / 30
    dense, landed = (
        rf.simulate(model, 1.0, frame_rate=30),
        rf.simulate(model, 1.0, times=times, tolerance=1e-8),
    )
    assert np.allclose(dense.times, times)
    assert abs(dense.rod().position() - landed.rod().position()).max() < 2e-4


@pytest.mark.parametrize(
    ("force", "impulse"),
    [
        ("exp(-((t - 7.3)/0.01)**2)", 0.01 * np.pi**0.5),
        ("table(t, [7.3, 7.3, 7.301, 7.301], [0, 1, 1, 0])", 1e-3),
        ("max(0, 1 - abs(s - 0.75)/0.25) * exp(-((t - 4.1)/0.05)**2)", 0.25 * 0.05 * np.pi**0.5),
        ("10*cos(2*pi*t/10) + exp(-((t - 3)/0.01)**2)", 0.01 * np.pi**0.5),
    ],
)
def test_a_brief_late_pulse_is_not_stepped_over(force, impulse):
    rod = rf.Rod.straight(
        1.0, stiffness=rf.Stiffness(30, 30, 30, 1, 1, 1), inertia=rf.Inertia(1.0), elements=2
    )
    run = rf.simulate(rf.Model(rod, loads=rf.DistributedLoad((0, force, 0))), 10.0, times=[10.0])
    assert run.momentum[-1, 1] == pytest.approx(impulse, rel=2e-3)


@pytest.mark.parametrize(
    ("force", "impulse"),
    [
        (lambda t: (t >= 0.2137) * (t < 0.3137), 0.1),
        (lambda t: 1.0 if t > 0 else 0.0, 1.0),
        (lambda t: 100 * t - (t > 0.3137), 50 - 0.6863),
        ("table(sin(9*t), [0, 0], [0, 1])", 1 - np.pi / 9),
        ("min(1, max(0, 0.5 + 1e6*sin(9*t)))", 1 - np.pi / 9),
        (lambda t: (t + 0.1 / 1500) * 1500 % 1 < 0.25, 0.25),
    ],
)
def test_steps_land_on_jumps_that_no_formula_declares(force, impulse):
    rod = rf.Rod.straight(
        1.0, stiffness=rf.Stiffness(30, 30, 30, 1, 1, 1), inertia=rf.Inertia(1.0), elements=2
    )
    run = rf.simulate(rf.Model(rod, loads=rf.DistributedLoad((0, force, 0))), 1.0, times=[1.0])
    assert run.momentum[-1, 1] == pytest.approx(impulse, rel=1e-6)


def test_an_input_that_stops_being_finite_is_named():
    with pytest.raises(rf.InputError, match=r"force\[1\] is nan"):
        rf.simulate(tumbling(loads=rf.DistributedLoad((0, "sqrt(1 - t)", 0))), 2.0)


def test_a_load_that_nothing_resists_is_refused():
    rod = rf.Rod.straight(1.0, stiffness=rf.Stiffness(30, 30, 30, 1, 1, 1), elements=2)
    with pytest.raises(rf.InputError, match="no mass"):
        rf.simulate(rf.Model(rod, loads=rf.DistributedLoad((0, 1, 0))), 1.0)
