import math
import pickle
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from rodfem.errors import InputError
from rodfem.model.materials import Elastic, Inertia, Stiffness
from rodfem.model.rod import Place, Rod
from rodfem.model.sections import Circle, Rectangle, Tube
from rodfem.model.shapes import Shape

RUBBER = Elastic(1e6, density=1e3)
UNIT = Stiffness(1, 1, 1, 1, 1, 1)
SCALES = np.array([1e-12, 1e-12, 1e-12, 1, 1, 1])
COUPLED = (np.eye(6) + 0.3) * np.outer(SCALES, SCALES)


@pytest.mark.parametrize("r", [1e-7, 10.0])
def test_round_rod(r):
    rod = Rod.straight(100 * r, Circle(r), Elastic(6.0, density=2.0, viscosity=3.0))
    A, I = np.pi * r**2, np.pi * r**4 / 4
    assert_allclose(rod.stiffness_at(0.0), np.diag([4 * I, 6 * I, 6 * I, 6 * A, 1.8 * A, 1.8 * A]))
    mass, first, rotary = rod.inertia_at(np.zeros((2, 4)))
    assert_allclose(mass, np.full((2, 4), 2 * A), strict=True)
    assert_allclose(first, np.zeros((2, 4, 3)), strict=True)
    assert_allclose(rotary[1, 3], np.diag([4 * I, 2 * I, 2 * I]))
    assert (rod.viscous, rod.retardation_at(0.0), rod.radius_at(0.0)) == (True, 0.5, r)


def test_a_wide_strip_bends_easily_about_d2():
    rod = Rod.straight(1, Rectangle(6, 1), Elastic(12, 8, shear_factor=0.5))
    assert_allclose(np.diag(rod.stiffness_at(0.5))[1:], [6, 216, 72, 24, 24])
    assert not rod.viscous and rod.inertia_at(0.5)[0] == 0


def test_stiffness_order():
    rod = Rod.straight(1, stiffness=Stiffness(EA=4, GA2=5, GA3=6, GJ=1, EI2=2, EI3="3 * (1 + s)"))
    assert_allclose(rod.stiffness_at([0, 1]), [np.diag([1, 2, 3, 4, 5, 6]), np.diag([1, 2, 6, 4, 5, 6])])


def test_full_matrices():
    constant = Rod.straight(1, stiffness=Stiffness.from_matrix(COUPLED))
    assert_allclose(constant.stiffness_at(0.2), COUPLED)
    s = np.linspace(0, 1, 6)
    rod = Rod.straight(
        1,
        stiffness=replace(Stiffness.from_matrix(lambda s: COUPLED * (1 + s))),
        inertia=replace(Inertia(2, lambda s: (np.eye(3) + 0.1) * (1 + s), center=(0.1, "s / 5"))),
    )
    assert_allclose(rod.stiffness_at(s), COUPLED * (1 + s)[:, None, None])
    _, first, rotary = rod.inertia_at(s)
    assert_allclose(first[-1], (0, 0.2, 0.4))
    assert_allclose(rotary[-1], 2 * np.eye(3) + 0.2)


def test_breaks_places_and_copies():
    rod = Rod(
        Shape.from_curvature(2, (0, 0, "max(0, s - 1.5)")),
        replace(Circle("table(s/L, [0, 0.25, 0.25, 1], [2, 2, 1, 1])")),
        replace(Elastic("1 + abs(s - 1)", poisson_ratio=0.3), density=5),
        breaks=[1, "L / 10"],
        velocity=(0, "s", 0),
    )
    copy = pickle.loads(pickle.dumps(replace(rod, name="arm")))
    assert copy.all_breaks == (0.2, 0.5, 1, 1.5)
    assert {copy.start, copy.at("L"), copy.at(2 + 1e-12)} == {Place("arm", 0), copy.end}
    assert copy.velocity[1](0.3, 0, 2) == 0.3
    assert_allclose(copy.stiffness_at([0.1, 1.9]), rod.stiffness_at([0.1, 1.9]))


def test_a_sampled_initial_shape_may_be_slightly_short():
    u = np.linspace(0, 1, 12)
    arc = Shape.from_points(np.stack([np.sin(u), 1 - np.cos(u)], axis=1))
    rod = Rod.straight(1, stiffness=UNIT, initial=arc)
    assert_allclose(rod.initial.poses(1.0)[0], (np.sin(1), 1 - np.cos(1), 0), atol=1e-13)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Elastic(-1), "youngs_modulus"),
        (lambda: Elastic(1, 1, poisson_ratio=0.3), "only one"),
        (lambda: Elastic(1, poisson_ratio=0.6), "poisson_ratio"),
        (lambda: Elastic(1, density=math.nan), "density"),
        (lambda: Stiffness.from_matrix(COUPLED + np.eye(6, k=1) * 1e-25), "symmetric"),
        (lambda: Stiffness.from_matrix((2 - np.eye(6)) * np.outer(SCALES, SCALES)), "positive definite"),
        (lambda: Inertia(1, center=(0.1, 0)), "centre line"),
        (lambda: Rod.straight(1, Circle("1 - s"), RUBBER), "radius.*at s = 1"),
        (lambda: Rod.straight(1, Circle("table(s, [.3, .30001, .30002], [1, -1, 1])"), RUBBER), "radius"),
        (lambda: Rod.straight(1, Tube(1, "2 * s"), stiffness=UNIT), "inner_radius"),
        (lambda: Rod.straight(1, Circle(1), Elastic(1, density="0.5 - s")), "density"),
        (lambda: Rod.straight(1, Circle(1e-100), RUBBER), "stiffness"),
        (lambda: Rod.straight(1, Circle(1)), "material"),
        (lambda: Rod.straight(1, RUBBER, Circle(1)), "section must be"),
        (lambda: Rod.straight(1, Circle(1), RUBBER, stiffness=UNIT), "not both"),
        (lambda: Rod(1.0, Circle(1), RUBBER), "Shape"),
        (lambda: Rod.straight(1, stiffness=UNIT, degree=11), "degree"),
        (lambda: Rod.straight(1, stiffness=UNIT, elements=10**9), "elements"),
        (lambda: Rod.straight(1, stiffness=UNIT, breaks=[2]), "breaks"),
        (lambda: Rod.straight(1, stiffness=UNIT, velocity=("log(s)", 0, 0)), "velocity"),
        (lambda: Rod.straight(1, stiffness=UNIT, initial=Shape.straight(1.1)), "initial"),
        (lambda: Rod.straight(1, stiffness=UNIT).at(-0.1), "from 0 to 1"),
        (lambda: Rod.straight(1, stiffness=UNIT).radius_at(0), "section"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(InputError, match=message):
        call()
