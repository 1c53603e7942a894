"""Rods that hardly stretch or shear, or not at all."""

import numpy as np
import pytest
from pytest import approx
from scipy.optimize import brentq
from scipy.special import ellipk, ellipkinc

import rodfem as rf


def cantilever(EA, force):
    rod = rf.Rod.straight(1.0, stiffness=rf.Stiffness(EA, EA, EA, 1, 1, 1), inertia=rf.Inertia(1.0))
    return rf.Model(rod, supports=rf.Clamp(rod.start), loads=rf.PointLoad(rod.end, force), planar=True)


@pytest.mark.parametrize("EA", [4e10, 1e16, np.inf])
def test_the_elastica_eulers_load_and_the_first_frequency(EA):
    m = brentq(lambda m: ellipk(m) - ellipkinc(np.arcsin((2 * m) ** -0.5), m) - 5**0.5, 0.51, 0.999)
    bent = rf.solve_static(cantilever(EA, (0, 5, 0)))
    assert bent.rod().position(1.0)[0, 0] == approx((2 * (2 * m - 1) / 5) ** 0.5, abs=1e-7)
    assert rf.solve_buckling(cantilever(EA, (-1, 0, 0))).critical_load_factor == approx(
        np.pi**2 / 4, rel=1e-6
    )
    assert rf.solve_modes(cantilever(EA, (0, 0, 0)), 1).angular_frequencies[0] == approx(
        3.5160152685, rel=1e-6
    )
    still = rf.simulate(cantilever(EA, (0, 5, 0)), 0.2, start=bent)
    assert abs(still.rod().stress(0.3) - bent.rod().stress(0.3)).max() < 1e-4


def test_it_swings_as_a_stiff_rod_does():
    stiff, rigid = (
        rf.simulate(cantilever(EA, (0, "3*t", 0)), 0.4, times=[0.4]).rod().position(1.0)
        for EA in (1e8, np.inf)
    )
    assert rigid == approx(stiff, abs=1e-5)


def test_the_least_stretch_still_makes_its_force():
    rod = rf.Rod.straight(1.0, stiffness=rf.Stiffness(1e12, 1e12, 1e12, 1, 1, 1))
    ends = [rf.Clamp(rod.start), rf.Clamp(rod.end, displacement=(1e-10, 0, 0))]
    assert rf.solve_static(rf.Model(rod, supports=ends, planar=True)).reaction(1)[0, 3] == approx(
        100, rel=1e-3
    )


def test_a_material_and_a_scenario_can_ask_for_it():
    text = """
        rod = [{ length = 1, stiffness = { EA = inf, GA2 = "inf", GA3 = inf, GJ = 1, EI2 = 1, EI3 = 1 } }]
        analysis = { kind = "static" }"""
    stout = rf.Rod.straight(1.0, rf.Circle(0.3), rf.Elastic(1e3, inextensible=True, unshearable=True))
    for rod in (stout, rf.Scenario(text).model.rods[0]):
        pulled = rf.Model(
            rod, supports=rf.Clamp(rod.start), loads=rf.PointLoad(rod.end, (50, 0, 0)), planar=True
        )
        assert rf.solve_static(pulled).position(rod.end)[0] == approx([1, 0, 0], abs=1e-12)
    with pytest.raises(rf.InputError, match="EI2 must be a finite number"):
        rf.Stiffness(1, 1, 1, 1, np.inf, 1)


def test_coupled_moments_are_slender_too_and_rounding_is_never_called_a_snap():
    def bent(EA, coupled):
        matrix = np.diag([1, 1, 1, EA, EA, EA])
        matrix[coupled, 2] = matrix[2, coupled] = 0.3
        rod = rf.Rod.straight(1.0, stiffness=rf.Stiffness.from_matrix(matrix), elements=6)
        model = rf.Model(rod, supports=rf.Clamp(rod.start), loads=rf.PointLoad(rod.end, (0, 5, 0)))
        return rf.solve_static(model).position(rod.end)

    assert bent(1e15, 0) == approx(bent(1e7, 0), abs=1e-5)
    with pytest.warns(rf.AccuracyWarning, match="rounding"), pytest.raises(rf.SolveError, match="rounding"):
        bent(1e15, 3)


def test_static_gradients_keep_their_digits_both_in_bending_and_when_taut():
    def curled(p):
        rod = rf.Rod.straight(1.0, stiffness=rf.Stiffness(np.inf, np.inf, np.inf, 1, 1, 1))
        return rf.Model(rod, supports=rf.Clamp(rod.start), actuators=rf.Tendon(p["T"], offset=(0.05, 0)))

    def taut(p):
        rod = rf.Rod.straight(1.0, stiffness=rf.Stiffness(1e9, 1e9, 1e9, 1, 1, 1), elements=32)
        ends = [rf.Clamp(rod.start), rf.Clamp(rod.end)]
        return rf.Model(rod, supports=ends, loads=rf.DistributedLoad((0, p["q"], 0)))

    found = rf.gradient(curled, {"T": 20.0}, "rod.end.y").gradient["T"]
    assert found == approx(0.05 * (np.sin(1) + np.cos(1) - 1), rel=3e-4)
    low, middle, high = (rf.gradient(taut, {"q": q}, "center_of_mass.y") for q in (0.999, 1.0, 1.001))
    assert middle.gradient["q"] == approx((high.value - low.value) / 0.002, rel=1e-4)


def catheter(**mesh):
    return rf.Rod.straight(1.0, stiffness=rf.Stiffness(np.inf, np.inf, np.inf, 1, 1, 1), **mesh)


@pytest.mark.parametrize("tension", [500.0, 1e5])
def test_a_strong_tendon_near_the_axis_bends_an_arc(tension):
    rod, tendon = catheter(), rf.Tendon(tension, offset=(1 / tension, 0))
    solver = rf.StaticSolver(
        rf.Model(rod, supports=rf.Clamp(rod.start), actuators=tendon), [(tendon, "tension")]
    )
    assert solver.position(rod.end)[1] == approx(1 - np.cos(1), rel=1e-6)
    assert solver.jacobian(rod.end)[2, 0] == approx(1 / tension, rel=1e-3)


@pytest.mark.parametrize("offset", [1e-2, 1e-3, 2e-4])
def test_a_pulled_tendon_turns_the_tip_by_its_pull_over_its_offset(offset):
    def pulled(p):
        rod = catheter(elements=8)
        return rf.Model(
            rod, supports=rf.Clamp(rod.start), actuators=rf.Tendon(pull=p["pull"], offset=(offset, 0))
        )

    model = pulled({"pull": offset})
    solver, end = rf.StaticSolver(model, [(model.actuators[0], "pull")]), model.rods[0].end
    assert solver.jacobian(end)[2, 0] == approx(1 / offset, rel=1e-5)
    assert abs(solver.compliance(end)[2, 2]) < 1e-4  # 1 without the tendon
    found = rf.gradient(pulled, {"pull": offset}, "rod.end.y").gradient["pull"]
    assert found == approx((np.sin(1) + np.cos(1) - 1) / offset, rel=2e-4)


def test_the_slopes_of_a_barely_taut_rod():
    rod = rf.Rod.straight(1.0, stiffness=rf.Stiffness(1e9, 1e9, 1e9, 1, 1, 1), elements=32)
    load = rf.DistributedLoad((0, 1.0, 0))
    model = rf.Model(rod, supports=[rf.Clamp(rod.start), rf.Clamp(rod.end)], loads=load)
    solver, sags = rf.StaticSolver(model, [(load, "force", 1)], tolerance=1e-12), []
    slope = solver.jacobian(rod.at(0.5))[4, 0]
    for q in (0.999, 1.001):
        solver.solve([q])
        sags.append(solver.position(rod.at(0.5))[1])
    assert slope == approx((sags[1] - sags[0]) / 0.002, rel=1e-4)


def test_a_pulled_tendon_has_its_gradient_in_motion():
    def pulled(p):
        rod, pull = catheter(elements=4), rf.Formula("2e-4 * turn * min(t, 1)", p)
        tendon = rf.Tendon(pull=pull, offset=(2e-4, 0))
        return rf.Model(rod, supports=rf.Clamp(rod.start), actuators=tendon, loads=rf.Drag(1e-4, 2e-4))

    found = rf.gradient(pulled, {"turn": 1.0}, "rod.end.y", 1.0).gradient["turn"]
    assert found == approx(np.sin(1) + np.cos(1) - 1, rel=1e-3)
