"""Starts on the constraints, massless parts, forces, inputs of any form, and changing parameters."""

import dataclasses

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import odecore as oc

quick = settings(max_examples=25, deadline=None, derandomize=True, database=None)
sizes = st.floats(0.1, 2)
FORMS = [
    "(x - a)**2 + (y - b)**2 - l**2",
    "log(((x - a)**2 + (y - b)**2)/l**2)",
    "sin(sqrt((x - a)**2 + (y - b)**2)/l - 1)",
]
PENDULUMS = [
    oc.LagrangianSystem(
        "(u**2 + v**2)/2 - y", "x y", "u v", holonomic=[form], parameters={"a": 3, "b": 4, "l": 5}
    )
    for form in FORMS
]


@quick
@given(st.sampled_from(PENDULUMS), sizes, sizes, st.sampled_from([1e-9, 1, 1e9]))
def test_a_start_at_the_origin_is_judged_by_the_constraints_terms(pendulum, a, b, unit):
    hung = pendulum.with_parameters(a=a * unit, b=b * unit, l=np.hypot(a, b) * unit)
    assert not hung.checked_start([0, 0, 0, 0]).any()
    with pytest.raises(oc.ConstraintError, match="project"):
        hung.checked_start([1e-5 * unit, 0, 0, 0])


@quick
@given(sizes, sizes, sizes, st.sampled_from([1e-9, 1, 1e9]))
def test_projection_finds_the_nearest_point_and_velocity(x, y, speed, unit):
    circle = PENDULUMS[0].with_parameters(a=0, b=0, l=unit)
    radial = np.array([x, y]) / np.hypot(x, y)
    found = circle.project(unit * np.array([x, y, speed, 0])) / unit
    assert_allclose(found, [*radial, *(speed * (np.array([1, 0]) - radial[0] * radial))], atol=1e-12)


def test_projection_keeps_what_is_fixed_or_says_that_it_cannot():
    circle = PENDULUMS[0].with_parameters(a=0, b=0, l=5)
    assert_allclose(circle.project([3, 3, 4, 0], fixed="x u"), [3, 4, 4, -3])
    with pytest.raises(oc.ConstraintError, match="fix fewer"):
        circle.project([6, 1, 0, 0], fixed="x")
    assert_allclose(oc.catalogue.chaplygin_ball().project([0, 3, 4, 1, 1, 1]), [0, 0.6, 0.8, 1, 1, 1])


@pytest.mark.parametrize("radius", [1e-9, 1, 1e9])
def test_a_massless_wheel(radius):
    cart = oc.LagrangianSystem(
        "u**2/2 - x", "x phi", "u w", ["u - r*w"], forces=["0", "-r**2*w"], parameters={"r": radius}
    )
    for options in ({}, {"method": oc.LagrangeDAlembert(), "step": 1e-3}):
        run = oc.simulate(cart, [0, 0, 1, 1 / radius], 1, **options)
        assert run["u"][-1] == pytest.approx(2 / np.e - 1, abs=1e-6)
    assert float(cart.vector_field[2].subs({"u": 1, "w": 1 / radius, "r": radius})) == pytest.approx(-2)
    assert_allclose(run.reaction_forces[0], [-1, radius])
    with pytest.raises(oc.InputError, match="use LagrangeDAlembert"):
        oc.simulate(cart, [0, 0, 1, 1 / radius], 1, method=oc.Rattle(), step=0.1)
    with pytest.raises(oc.MetricError, match="singular"):
        oc.LagrangianSystem("u**2/2", "x y z", "u v w", ["v - w"])


def test_a_torque_passes_through_massless_gears():
    cart = oc.LagrangianSystem("u**2", "x phi psi", "u v w", ["u - v/2", "w - 3*v"], forces=[0, 0, 1])
    assert_allclose(cart.rate(np.zeros(6))[3:], [3, 6, 18])


@pytest.mark.parametrize(
    "method",
    [None, oc.Gauss(), oc.LagrangeDAlembert(), oc.DiscreteGradient(), oc.StormerVerlet()],
    ids=str,
)
def test_a_system_with_dissipation(method):
    cart = oc.System(
        "x phi", [[1, 0], [0, 0]], "x", [[1, -1]], velocities="v", forces=[0, "-c*v"], parameters={"c": 1}
    )
    run = oc.simulate(cart, [0, 0, 1], 1, method=method, step=method and 2e-3)
    assert run["v"][-1] == pytest.approx(2 / np.e - 1, abs=1e-6)


def test_the_ways_to_give_forces_agree(sleigh):
    start, loads = [0, 0, 0, 1.5, -1], ["-omega", "sin(t) - v"]
    wanted = oc.simulate(sleigh, start, 2, inputs=oc.Forces(), control=loads)
    for forces in (loads, [loads[1], 0, loads[0]]):
        run = oc.simulate(dataclasses.replace(sleigh, forces=forces), start, 2)
        assert_allclose(run.states[-1], wanted.states[-1], atol=1e-9)
        assert_allclose(run.reaction_forces[-1], wanted.reaction_forces[-1], atol=1e-8)
    rattled = oc.simulate(run.system, start, 2, method=oc.Rattle(), step=2e-3)
    assert_allclose(rattled.states[-1], wanted.states[-1], atol=1e-5)
    damped = oc.System.from_lagrangian("u**2/2", "x", "u", forces=["-3*u"])
    assert damped.vector_field[1] == -3 * damped.velocities[0]
    assert damped.velocity_subsystem().rate([2]) == pytest.approx([-6])


@pytest.mark.parametrize("build", [oc.catalogue.snakeboard, oc.catalogue.wheeled_snake])
def test_friction_takes_the_power_of_each_wheel(build):
    system, state = build(friction=0.3), np.array([0.4, -0.3, 0.7, 0.5, 0.2])
    state = state[: len(system.names)]
    run = oc.simulate(system.with_pose(), [0, 0, 0, *state], 1e-5, step=1e-5)
    if build is oc.catalogue.snakeboard:
        speeds = [0.7, 0.7]
    else:
        points = oc.catalogue.wheeled_snake_points(run.states)
        speeds = np.linalg.norm(np.diff(points[:, 1:] + points[:, :-1], axis=0)[0], axis=1) / 2e-5
    assert np.diff(run.energy)[0] / 1e-5 == pytest.approx(-0.3 * np.sum(np.square(speeds)), rel=1e-4)


def test_parameters_change_without_a_new_derivation(sleigh):
    sleigh.rate([0, 0, 0, 1, 3])
    heavier = sleigh.with_parameters({"m": 5}, a=0.1)
    assert heavier.parametric is sleigh.parametric and sleigh.parameters["m"] == 2
    rebuilt = oc.catalogue.chaplygin_sleigh(5, 0.7, (0.1, 0.2)).with_pose()
    for method in (oc.Gauss(), oc.Rattle(), oc.DiscreteGradient()):
        runs = [
            oc.simulate(system, [0, 0, 0, 1, 3], 1, method=method, step=0.1) for system in (heavier, rebuilt)
        ]
        assert_allclose(runs[0].states, runs[1].states, atol=1e-13)
    with pytest.raises(oc.InputError, match="unknown parameter 'mass'"):
        sleigh.with_parameters(mass=1)
    with pytest.raises(oc.MetricError):
        oc.simulate(sleigh.with_parameters(m=-1), [0, 0, 0, 1, 3], 1)
    skewed = oc.System("x y", np.eye(2), constraints=[["a", 1]], parameters={"a": 0})
    with pytest.raises(oc.FrameError, match="only at a = 0"):
        skewed.with_parameters(a=1)


def test_a_changed_metric_is_the_one_that_moves():
    spring = oc.System.from_lagrangian("u**2/2 - x", "x", "u")
    assert dataclasses.replace(spring, metric=[[4]]).rate([0, 0])[1] == -0.25


@pytest.mark.parametrize("offset", [0, 0.3])
def test_trailers_settle_on_concentric_circles(offset):
    car = oc.catalogue.car_with_trailers(2, wheelbase=2, trailer_length=1.5, hitch_offset=offset)
    for options in ({}, {"step": 0.1}):
        run = oc.simulate(car, [0, 0, 0, np.arctan(2 / 5), 0, 0], 60, control=[1, 0], **options)
        radii = np.sqrt(25 + np.arange(3) * (offset**2 - 1.5**2))
        assert_allclose(
            run.states[-1, 4:], -np.arctan(offset / radii[:2]) - np.arctan(1.5 / radii[1:]), atol=1e-9
        )
    with pytest.raises(oc.InputError, match=r"give Inputs\(\)"):
        oc.simulate(car, [0] * 6, 1, inputs=oc.Accelerations(), control=[0] * 6)
    with pytest.raises(oc.InputError, match="Forces"):
        oc.simulate(oc.catalogue.knife_edge(), [0] * 5, 1, inputs=oc.Inputs(), control=[0, 0])
