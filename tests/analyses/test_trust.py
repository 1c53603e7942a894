"""What the mesh or the steps do not resolve is said, or else is right."""

import re
import warnings

import numpy as np
import pytest
from pytest import approx

import rodfem as rf

COLUMN = rf.Rod.straight(
    1.0, stiffness=rf.Stiffness(1e8, 1e8, 1e8, 1, 1, 1), inertia=rf.Inertia(1.0), elements=8, degree=5
)


def test_a_coil_says_how_many_elements_it_needs():
    coil = rf.Shape.from_curve(
        lambda u: (0.01 * np.cos(u), 0.01 * np.sin(u), 0.003 * u / (2 * np.pi)), (0, 96 * np.pi)
    )

    def stretch(elements):
        rod = rf.Rod(coil, rf.Circle(0.0005), rf.Elastic(2e11, poisson_ratio=0.3), elements=elements)
        held = [rf.Clamp(rod.start), rf.Support(rod.end, ("rx", "ry", "rz"))]
        return (
            rf.solve_static(rf.Model(rod, supports=held, loads=rf.PointLoad(rod.end, (0, 0, 1.0)))).position(
                rod.end
            )[0, 2]
            - 0.144
        )

    with pytest.warns(rf.AccuracyWarning, match="too coarse") as said:
        stretch(16)
    with warnings.catch_warnings(action="error"):
        found = stretch(int(re.search(r"about (\d+) elements", str(said[0].message))[1]))
    assert found == approx(64 * 0.01**3 * 48 / (2e11 / 2.6 * 0.001**4), rel=0.01)


def test_a_follower_thrust_has_no_buckling_load():
    thrust = rf.PointLoad(COLUMN.end, (-1, 0, 0), frame="section")
    with pytest.raises(rf.SolveError, match="too coarse to tell|is not singular"):
        rf.solve_buckling(rf.Model(COLUMN, supports=rf.Clamp(COLUMN.start), loads=thrust, planar=True))


def test_the_modes_that_are_said_to_be_resolved_are():
    with pytest.warns(rf.AccuracyWarning, match="resolves only") as said:
        modes = rf.solve_modes(rf.Model(COLUMN, supports=rf.Clamp(COLUMN.start), planar=True), 24)
    good = int(re.search(r"first (\d+)", str(said[0].message))[1])
    errors = abs(modes.angular_frequencies / ((np.arange(24) + 0.5) * np.pi) ** 2 - 1)
    assert errors[1:good].max() < 0.011 < errors[good:].max()


def test_energy_that_the_scheme_takes_is_warned_of():
    curled = rf.Shape.from_curvature(1.0, (0, 0, np.pi))
    rod = rf.Rod.straight(
        1.0,
        stiffness=rf.Stiffness(1e4, 1e4, 1e4, 1, 1, 1),
        inertia=rf.Inertia(1.0),
        elements=6,
        initial=curled,
    )
    with pytest.warns(rf.AccuracyWarning, match="% of the energy.*conserving"):
        rf.simulate(rf.Model(rod, planar=True), 0.5, step=0.01)


def test_a_fixed_step_throws_a_rod_as_fine_steps_do():
    body = rf.Circle(0.005), rf.Elastic(1e9, density=1e3, viscosity=1e5)
    rod = rf.Rod.straight(0.2, *body, elements=1, start=(-0.1, 0, 0.02))
    model = rf.Model(rod, loads=rf.Box((0, 0, 0), (1, 1, 0.01), path=(0, 0, "0.4*t")))
    fine, *fixed = (
        rf.simulate(model, 0.05, **steps) for steps in ({"tolerance": 1e-6}, {"step": 0.01}, {"step": 0.002})
    )
    for run in fixed:
        assert run.momentum[-1, 2] == approx(fine.momentum[-1, 2], rel=0.02) and run.energy.contact[-1] > 0


@pytest.mark.parametrize("pieces", [1, 10])
def test_a_filament_sinks_alike_however_it_is_cut(pieces):
    body = rf.Circle(0.01), rf.Elastic(1e10, density=1e3)
    rods = [
        rf.Rod.straight(1 / pieces, *body, start=(i / pieces, 0, 0), name=f"r{i}", elements=1)
        for i in range(pieces)
    ]
    joints = [rf.Joint(a.end, b.start) for a, b in zip(rods, rods[1:])]
    run = rf.simulate(rf.Model(rods, joints=joints, loads=[rf.Gravity(), rf.Fluid(viscosity=10.0)]), 1.0)
    assert -run.momentum[-1, 2] / run.mass == approx(0.1 * 9.81 * np.log(100) / 40, rel=1e-6)


@pytest.mark.parametrize("shift", [0.13, -0.29])
def test_feedback_with_any_shift_sums_its_series(shift):
    rod = rf.Rod.straight(1.0, stiffness=rf.Stiffness(1e6, 1e6, 1e6, 1, 1, 1))
    actuators = [rf.Curvature((0, 0, 0.5)), rf.Proprioception(0.8, shift=shift)]
    d1 = (
        rf.solve_static(rf.Model(rod, actuators=actuators, supports=rf.Clamp(rod.start), planar=True))
        .rod()
        .frame(1.0)[0, 0]
    )
    assert np.arctan2(d1[1], d1[0]) == approx(
        sum(0.5 * 0.8**n * max(0, 1 - n * abs(shift)) for n in range(9)), rel=1e-6
    )


def test_what_cannot_end_or_fit_is_refused_at_once():
    with pytest.raises(rf.InputError, match="delay = 1e-12"):
        rf.simulate(rf.Model(COLUMN, actuators=rf.Proprioception(0.5, delay=1e-12), planar=True), 1.0)
    huge = rf.Rod.straight(
        1.0, stiffness=COLUMN.stiffness, inertia=COLUMN.inertia, elements=2_000_000, degree=10
    )
    with pytest.raises(rf.InputError, match="needs about .* GB on each rank"):
        rf.simulate(rf.Model(huge), 1.0)
