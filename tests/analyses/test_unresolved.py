"""What the mesh or Newton's method would miss along a rod is found, or warned of."""

import numpy as np
import pytest
import ufl
from pytest import approx

import rodfem as rf

STIFF = rf.Stiffness(1e4, 1e4, 1e4, 1, 1, 1)
ROD = rf.Rod.straight(1.0, stiffness=STIFF, elements=4)
pytestmark = pytest.mark.filterwarnings("error::rodfem.AccuracyWarning")


def cantilever(rod=ROD, **parts):
    return rf.Model(rod, supports=rf.Clamp(rod.start), planar=True, **parts)


def reacting(section, T, test, k, a, b):
    return (rf.Dt(T) - a * T + b * T**3) * test + k * rf.Ds(T) * rf.Ds(test)


def bending(section, T):
    return rf.wrench(moment=(0, 0, 0.01 * T))


def heated(k=1.0, a=0.0, b=0.0, **field):
    return cantilever(
        fields=rf.Field("T", reacting, {"k": k, "a": a, "b": b}, **field), actuators=rf.Actuator(bending)
    )


def test_a_narrow_load_is_warned_of_until_the_mesh_follows_it():
    load = rf.DistributedLoad((0, "0.01*exp(-((s - 0.37)/0.01)**2)/(0.01*sqrt(pi))", 0))
    with pytest.warns(rf.AccuracyWarning, match="along rod 'rod'.*about 64 elements"):
        rf.solve_static(cantilever(loads=load))
    fine = rf.Rod.straight(1.0, stiffness=STIFF, elements=64)
    tip = rf.solve_static(cantilever(fine, loads=load)).position(fine.end)[0, 1]
    assert tip == approx(0.01 * 0.37**2 * (3 - 0.37) / 6, rel=5e-3)


def test_a_switch_in_a_law_and_a_patch_that_is_set_are_warned_of():
    law = rf.Load(lambda section: rf.wrench(force=(0, ufl.conditional(section.s > 0.9, 0.01, 0.0), 0)))
    with pytest.warns(rf.AccuracyWarning, match="a law changes along rod"):
        rf.solve_static(cantilever(loads=law))
    run = rf.Simulation(cantilever(loads=[rf.Drag(1, 1), load := rf.DistributedLoad((0, 0.01, 0))]))
    with pytest.warns(rf.AccuracyWarning, match="breaks"):
        run.set(load, force=(0, "table(s, [0.7, 0.7, 0.8, 0.8], [0, 0.1, 0.1, 0])", 0))


def test_a_layer_thinner_than_an_element_is_warned_of():
    with pytest.warns(rf.AccuracyWarning, match="field 'T' has a front or a layer"):
        rf.solve_static(heated(k=1e-4, a=-1.0, fixed={ROD.start: 1.0}))


def test_an_initial_jump_keeps_its_total():
    settled = rf.solve_static(heated(initial="table(s, [0.37, 0.37], [1, 0])"))
    assert settled.rod().field("T") == approx(0.37, abs=1e-6)


def test_two_fixed_values_at_one_joint_are_refused():
    other = rf.Rod.straight(1.0, stiffness=STIFF, start=(1, 0, 0), name="other")
    field = rf.Field("T", reacting, {"k": 1, "a": 0, "b": 0}, fixed={ROD.end: 1, other.start: 0})
    with pytest.raises(rf.InputError, match="two values at one place"):
        rf.solve_static(rf.Model([ROD, other], joints=rf.Joint(ROD.end, other.start), fields=field))


@pytest.mark.parametrize("initial", [0.1, 0.5, -0.3])
def test_a_bistable_field_settles_in_its_own_basin(initial):
    settled = rf.solve_static(heated(0.01, 1.0, 1.0, initial=initial))
    assert settled.stable and settled.rod().field("T") == approx(np.sign(initial))


def test_a_field_on_its_unstable_rest_is_warned_of():
    with pytest.warns(rf.AccuracyWarning, match="unstable, in the rod or in a field"):
        assert not rf.solve_static(heated(0.01, 1.0, 1.0)).stable


def test_the_gradient_in_a_mean_that_a_field_keeps():
    found = rf.gradient(lambda p: heated(initial=p["mean"]), {"mean": 1.0}, "rod.end.y")
    assert found.gradient["mean"] == approx(-0.005, rel=1e-3)


@pytest.mark.filterwarnings("ignore::rodfem.AccuracyWarning")
@pytest.mark.parametrize(("elements", "planar"), [(6, True), (16, True), (6, False)])
def test_a_viscous_rod_has_its_modes(elements, planar):
    material = rf.Elastic(5e5, density=1100, viscosity=2e4)
    rod = rf.Rod.straight(0.2, rf.Circle(0.012), material, elements=elements)
    modes = rf.solve_modes(rf.Model(rod, supports=rf.Clamp(rod.start), planar=planar))
    first = 3.516 * 0.006 / 0.2**2 * (5e5 / 1100) ** 0.5
    rates = np.sort(np.hypot(modes.angular_frequencies, modes.growth_rates))
    assert rates[0] == approx(first, rel=0.02) and rates[-1] == approx(5e5 / 2e4, rel=0.05)


def switching(section, at):
    return rf.wrench(force=(0, ufl.conditional(section.t > at, 1.0, 0.0), 0))


@pytest.mark.parametrize(
    ("load", "slope"),
    [
        (lambda p: rf.DistributedLoad((0, rf.Formula("table(t, [at, at], [0, 1])", p), 0)), -0.7),
        (lambda p: rf.DistributedLoad((0, lambda t: 1.0 * (t > p["at"]), 0)), -0.7),
        (lambda p: rf.Load(switching, p), -0.7),
        (lambda p: rf.DistributedLoad((0, rf.Sampled([0, 1], t=[0, p["at"]], degree=1), 0)), -0.4),
    ],
)
def test_the_gradient_in_the_time_of_a_jump_or_a_kink(load, slope):
    rod = rf.Rod.straight(1.0, stiffness=STIFF, inertia=rf.Inertia(1.0), elements=2)
    found = rf.gradient(lambda p: rf.Model(rod, loads=load(p), planar=True), {"at": 0.3}, "rod.end.y", 1.0)
    assert found.gradient["at"] == approx(slope, rel=1e-4)
