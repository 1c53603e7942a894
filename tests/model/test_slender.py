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
