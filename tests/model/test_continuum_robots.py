"""Concentric tubes, friction in tendons, and magnets."""

import numpy as np
import pytest
from pytest import approx

import rodfem as rf

ROD = rf.Rod.straight(1.0, stiffness=rf.Stiffness(1e7, 1e7, 1e7, 1, 1, 1), elements=6)


def pair(bend):
    return rf.Model(
        rf.Concentric([rf.CurvedTube(1, 1, 0.64, 0.8 * bend, rotation=a) for a in (0, 2 * np.pi)], elements=4)
    )


def test_two_equal_tubes_snap_from_half_pi_on():
    turned, k = rf.solve_static(pair(1.55)), 0.8 * 1.55
    assert np.linalg.norm(turned.rod().position(1.0)[0]) == approx(2 * np.sin(k / 2) / k, rel=1e-6)
    with pytest.raises(rf.SolveError, match="load factor 0.50.*snaps"):
        rf.solve_static(pair(1.6))
    assert sum(rf.follow_path(pair(1.8), until=1.0).limit_load_factors) == approx(1.0, abs=1e-5)


def test_tube_ends_pass_each_other_as_they_are_retracted():
    scenario = rf.Scenario("""
        [[concentric]]
        name = "needle"
        elements = 4
        tubes = [
            { length = 2.0, EI = 1, GJ = 1, curvature = 2, retraction = "1 + 0.7*t" },
            { length = 0.6, EI = 3, GJ = 1, retraction = 0.1 },
        ]
        [analysis]
        kind = "static"
        times = [0, 1]
        [report]
        times = [0, 1]""")

    def tip(*arcs):
        z, angle = 0, 0
        for length, k in arcs:
            z, angle = (
                z
                + np.exp(1j * angle) * length * np.sinc(k * length / (2 * np.pi)) * np.exp(0.5j * k * length),
                angle + k * length,
            )
        return [z.real, z.imag, 0]

    tips = [
        sample["rods"]["needle"]["positions"][1] for sample in scenario.summary(scenario.run())["samples"]
    ]
    np.testing.assert_allclose(tips, [tip((0.5, 0.5), (0.5, 2)), tip((0.3, 0.5), (0.2, 0))], atol=1e-5)


def test_a_tendon_with_friction_obeys_the_capstan_law_and_lags_on_release():
    tendon = rf.Tendon("table(t, [0, 1, 2], [0, 40, 0])", offset=(0.05, 0), friction=0.3)
    model = rf.Model(ROD, supports=rf.Clamp(ROD.start), actuators=tendon, planar=True)
    tangent = rf.solve_static(model, times=[0, 0.1, 1.9]).rod().frame(1.0)[1:, 0]
    # On the way back, friction holds the tension up along the whole channel.
    assert np.arctan2(tangent[:, 1], tangent[:, 0]) == approx(
        [np.log(1.06) / 0.3, -np.log(0.94) / 0.3], rel=1e-5
    )
    with pytest.raises(rf.InputError, match="friction in a Tendon"):
        rf.solve_modes(model)


def test_a_dipole_pulls_and_turns_a_magnet():
    source = {"position": (1.0, 0.5, 0), "moment": (0, 2.0, 0)}
    magnet = rf.Magnetic((3.0, 4.0, 0), dipoles=[source], at=ROD.end)
    found = -rf.solve_static(rf.Model(ROD, supports=rf.Clamp(ROD.end), loads=magnet, planar=True)).reaction()[
        0
    ]
    axial = 2e-7 * 2.0 / 0.5**3
    assert found == approx(
        [0, 0, 3 * axial, -1.5 * 3 * axial / 0.5, 3 * 4 * axial / 0.5, 0], rel=1e-4, abs=1e-10
    )
