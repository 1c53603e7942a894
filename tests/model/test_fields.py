"""A user's own PDE along the rod, against closed forms."""

import copy
import signal

import numpy as np
import pytest
import ufl
from hypothesis import given, settings
from hypothesis import strategies as st
from jobs import on_ranks
from pytest import approx

import rodfem as rf

PI, S = np.pi, np.linspace(0, 1, 9)
STIFF = rf.Stiffness(1e4, 1e4, 1e4, 1, 1, 1)


def heat(section, temperature, test, c, k, source=0.0):
    return (c * rf.Dt(temperature) - source) * test + k * rf.Ds(temperature) * rf.Ds(test)


def memory(section, temperature, gain):
    return rf.wrench(moment=(0, 0, gain * temperature))


def arm(c=2.0, k=0.3, gain=0.5, source=0.0, initial="sin(pi*s/(2*L))", base=0.0, **rod):
    rod = rf.Rod.straight(1.0, stiffness=STIFF, **{"elements": 6, **rod})
    field = rf.Field(
        "temperature", heat, {"c": c, "k": k, "source": source}, initial=initial, fixed={rod.start: base}
    )
    return rf.Model(
        rod,
        fields=field,
        actuators=rf.Actuator(memory, {"gain": gain}),
        supports=rf.Clamp(rod.start),
        planar=True,
    )


def cooled(t):
    return np.exp(-0.15 * (PI / 2) ** 2 * np.asarray(t))[..., None] * np.sin(PI * S / 2)


@pytest.mark.parametrize("scheme", ["radau5", "radau3", "conserving"])
def test_conduction_bends_the_rod(scheme):
    run = rf.simulate(
        arm(
            inertia=rf.Inertia(1e-7) if scheme == "conserving" else None, gain=0.5 * (scheme != "conserving")
        ),
        3.0,
        frame_rate=2,
        scheme=scheme,
    )
    assert run.rod().field("temperature", S) == approx(cooled(run.times), abs=1e-4)
    if scheme != "conserving":
        assert run.rod().strain(S)[-1, :, 2] == approx(-0.5 * cooled(3.0), abs=1e-4)


@pytest.mark.parametrize("degree", [1, 2, 3])
def test_the_error_at_the_nodes_falls_at_twice_the_degree(degree):
    errors = []
    for elements in (2, 4):
        model = arm(k=1.0, gain=0.0, source="exp(2*s)", degree=degree, elements=elements)
        exact = (1 - np.exp(2.0)) / 4 + np.exp(2.0) / 2
        errors.append(abs(rf.solve_static(model).rod().field("temperature", 1.0)[0] - exact))
    assert np.log2(errors[0] / errors[1]) > 2 * degree - 0.2


@settings(max_examples=5, derandomize=True, deadline=None)
@given(st.integers(-9, 9), st.integers(-6, 6))
def test_the_tolerance_holds_in_any_units_with_a_rod_at_rest(size, pace):
    unit, period = 10.0**size, 10.0**pace
    model = arm(
        c=period, k=0.0, gain=0.0, initial=0.0, source=rf.Formula("a*sin(20*t/p)*s", {"a": unit, "p": period})
    )
    run = rf.simulate(model, period, frame_rate=13 / period)
    assert run.rod().field("temperature", 1.0) / unit == approx(
        (1 - np.cos(20 * run.times / period)) / 20, abs=2e-5
    )


def test_a_fixed_value_follows_time_and_can_be_set():
    sim = rf.Simulation(
        arm(k=50.0, initial=0.0, base="t"),
        sensors={"tip": rf.FieldSensor(rf.Place("rod", 1.0), "temperature")},
    )
    sim.advance(1.0)
    assert sim.observe()["tip"] == approx(1 - 2 / 50 / 2, abs=1e-6)
    saved = sim.snapshot()
    sim.set("temperature", fixed={rf.Place("rod", 0.0): 3.0}, source=10.0)
    sim.advance(1.0)
    assert sim.observe()["tip"] == approx(3 + 10 / 50 / 2, abs=1e-6)
    sim.restore(saved)
    assert sim.observe()["tip"] == approx(0.98, abs=1e-6)
    with pytest.raises(rf.InputError, match="can be set"):
        sim.set("temperature", initial=1.0)


def test_an_insulated_field_keeps_its_heat_in_statics():
    rod = rf.Rod.straight(1.0, stiffness=STIFF, elements=4)
    field = rf.Field("temperature", heat, {"c": "1 + s", "k": 1.0}, initial="s")
    found = rf.solve_static(rf.Model(rod, fields=field)).rod().field("temperature", S)
    assert found == approx(5 / 9, rel=1e-7)
    with pytest.raises(rf.SolveError, match="the field temperature does not settle"):
        rf.solve_static(
            rf.Model(rod, fields=field.with_values(parameters={"c": 1.0, "k": 1.0, "source": 1.0}))
        )


def thermoelastic(section, temperature, test, beta):
    return (rf.Dt(temperature) + beta * section.strain_rate[3]) * test


def expansion(section, temperature, beta):
    return rf.wrench(force=(-beta * temperature, 0, 0))


def test_coupling_both_ways_stiffens_a_bar_adiabatically():
    rod = rf.Rod.straight(
        1.0,
        stiffness=rf.Stiffness(4, 1e3, 1e3, 1e3, 1e3, 1e3),
        inertia=rf.Inertia(1.0),
        elements=4,
        velocity=("1e-3*sin(pi*s/2)", 0, 0),
    )
    field, actuator = (
        rf.Field("temperature", thermoelastic, {"beta": 1.5}),
        rf.Actuator(expansion, {"beta": 1.5}),
    )
    run = rf.simulate(
        rf.Model(rod, fields=field, actuators=actuator, supports=rf.Clamp(rod.start), planar=True),
        2.0,
        frame_rate=10,
        tolerance=1e-8,
    )
    frequency = PI / 2 * (4 + 1.5**2) ** 0.5
    assert run.position(rod.end)[:, 0] - 1 == approx(
        1e-3 * np.sin(frequency * run.times) / frequency, abs=2e-8
    )


def turning(section, z, test, w):
    return ufl.dot(rf.Dt(z) - w * ufl.as_vector([-z[1], z[0]]), test) + 0.1 * ufl.dot(rf.Ds(z), rf.Ds(test))


def wave(section, u, z, test):
    return rf.Dt(rf.Dt(u)) * test + 4 * rf.Ds(u) * rf.Ds(test) + 0 * z[0] * test


@pytest.mark.parametrize("scheme", ["radau5", "conserving"])
def test_vectors_and_second_derivatives_in_time(scheme):
    rod = rf.Rod.straight(1.0, stiffness=STIFF, inertia=rf.Inertia(1.0), elements=6)
    fields = [
        rf.Field("z", turning, {"w": 3.0}, initial=("cos(pi*s)", 0)),
        rf.Field("u", wave, initial="cos(pi*s)"),
    ]
    run = rf.simulate(rf.Model(rod, fields=fields, planar=True), 0.8, times=[0.8], scheme=scheme)
    assert run.rod().field("z", 0.0)[0] == approx(
        np.exp(-0.08 * PI**2) * np.array([np.cos(2.4), np.sin(2.4)]), abs=2e-4
    )
    assert run.rod().field("u", S)[0] == approx(np.cos(1.6 * PI) * np.cos(PI * S), abs=4e-4)


def network():
    """Three arms meet, by a rigid joint and a ball; a fourth has no field."""
    body = {"stiffness": STIFF, "elements": 2}
    trunk = rf.Rod.straight(1.0, name="trunk", **body)
    left = rf.Rod.straight(2.0, name="left", start=(1, 2, 0), tangent=(0, -1, 0), degree=2, **body)
    right = rf.Rod.straight(0.5, name="right", start=(1, 0, 0), **body)
    spur = rf.Rod.straight(0.5, name="spur", start=(1, 0, 0), tangent=(0, -1, 0), **body)
    joints = [
        rf.Joint(trunk.end, left.end, "ball"),
        rf.Joint(trunk.end, right.start),
        rf.Joint(trunk.end, spur.start),
    ]
    fixed = {trunk.start: 1.0, left.start: 4.0, right.end: 0.0}
    field = rf.Field("temperature", heat, {"c": 1.0, "k": 1.0}, fixed=fixed, rod=[trunk, left, right])
    actuator = rf.Actuator(memory, {"gain": 0.1}, rod=right)
    return rf.Model(
        [trunk, left, right, spur],
        joints=joints,
        fields=field,
        actuators=actuator,
        supports=[rf.Clamp(trunk.start), rf.Clamp(left.start)],
    )


def test_a_field_is_continuous_across_joints():
    found = rf.solve_static(network())
    middle = (1 + 4 / 2) / (1 + 1 / 2 + 2)
    assert [
        found.rod(name).field("temperature", s)[0] for name, s in (("trunk", 1), ("left", 2), ("right", 0))
    ] == approx([middle] * 3)
    assert found.rod("left").field("temperature", 1.0)[0] == approx((middle + 4) / 2)
    with pytest.raises(rf.InputError, match="unknown field or internal state 'temperature'"):
        found.rod("spur").field("temperature")


def on_any_ranks():
    run, modes = rf.simulate(network(), 0.3, times=[0.1, 0.3]), rf.solve_modes(arm(), 3)
    hot = rf.Functional(lambda section, temperature: temperature**2 + section.curvature[2], over_time=True)
    found = rf.gradient(lambda p: arm(**p), {"k": 0.3, "base": 0.1}, hot, 1.0)
    values = (
        run.rod("left").field("temperature"),
        run.rod("right").position(),
        modes.growth_rates,
        list(found.gradient.values()),
    )
    return [np.asarray(part).tolist() for part in values]


def test_ranks_do_not_matter():
    for found, expected in zip(on_ranks(3, on_any_ranks), on_any_ranks()):
        np.testing.assert_allclose(found, expected, rtol=1e-7, atol=1e-9)


@pytest.mark.parametrize("inertia", [None, rf.Inertia(1e-4)])
def test_modes_are_the_fields_own_and_the_rods(inertia):
    modes = rf.solve_modes(arm(inertia=inertia), 3)
    assert modes.growth_rates == approx(-0.15 * (PI / 2 * np.array([1, 3, 5])) ** 2, rel=1e-4)
    swing = modes.animation(0, frames=4).rod()
    assert swing.strain(S).shape == (4, 9, 6)
    assert swing.field("temperature", S)[0] / swing.field("temperature", 1.0)[0] == approx(
        np.sin(PI * S / 2), abs=1e-4
    )


def test_linearized_matrices_give_the_static_response():
    model = arm(source=0.2, base=0.3)
    linear = rf.linearize(model, [("temperature", "source")])
    response = np.linalg.solve(linear.stiffness.toarray(), linear.inputs.toarray())[:, 0]
    assert response[3 * 19 :][[0, -1]] == approx([0, 0.5 / 0.3], abs=1e-5)
    up, down = (
        rf.solve_static(arm(source=0.2 + h, base=0.3)).rod().position(1.0)[0, 1] for h in (1e-5, -1e-5)
    )
    assert response[3 * 18 + 2] == approx((up - down) / 2e-5, rel=1e-4)


def thermal_strain(section, temperature):
    return rf.wrench(force=(-temperature, 0, 0))


def test_a_heated_column_buckles_at_eulers_load():
    rod = rf.Rod.straight(1.0, stiffness=rf.Stiffness(1e6, 1e6, 1e6, 1, 1, 1), elements=6)
    field = rf.Field("temperature", heat, {"c": 1.0, "k": 1.0}, fixed={rod.start: 0.0, rod.end: 2.0})
    model = rf.Model(
        rod,
        fields=field,
        actuators=rf.Actuator(thermal_strain),
        supports=[rf.Clamp(rod.start), rf.Clamp(rod.end)],
        planar=True,
    )
    assert rf.solve_buckling(model).critical_load_factor == approx(4 * PI**2, rel=1e-3)


def test_a_periodic_gait_carries_its_field():
    cycle = rf.solve_periodic(arm(c=1.0, k=1.0, initial=0.0, base="sin(2*pi*t)"), 1.0, after=1.0)
    tip = np.imag(np.exp(2j * PI * cycle.result.times) / np.cosh((2j * PI) ** 0.5))
    assert cycle.result.rod().field("temperature", 1.0) == approx(tip, abs=1e-4)
    assert cycle.multipliers[0] == approx(np.exp(-((PI / 2) ** 2)), rel=1e-2)


def test_a_run_resumes_and_starts_another(tmp_path):
    def interrupt(time):
        if time > 1:
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        rf.simulate(arm(), 3.0, frame_rate=2, out=tmp_path / "run.h5", progress=interrupt)
    resumed, whole = (
        rf.resume(tmp_path / "run.h5", copy.deepcopy(arm())),
        rf.simulate(arm(), 3.0, frame_rate=2),
    )
    assert resumed.rod().field("temperature") == approx(whole.rod().field("temperature"), abs=1e-12)
    later = rf.simulate(arm(elements=5, initial=7.0), 1.0, start=rf.load_result(tmp_path / "run.h5"))
    assert later.rod().field("temperature", S)[-1] == approx(cooled(4.0), abs=1e-4)


def sensing(section, sensed, test):
    return (0.1 * rf.Dt(sensed) + sensed - section.curvature[2] - section.strain[3]) * test


def test_a_field_that_holds_only_rounding_costs_no_steps():
    rod = rf.Rod.straight(
        1.0, stiffness=STIFF, inertia=rf.Inertia(1.0), start=(3, 1, 2), tangent=(1, 2, 3), elements=3
    )
    run = rf.simulate(rf.Model(rod, fields=rf.Field("sensed", sensing), loads=rf.Gravity()), 1.0)
    assert abs(run.rod().field("sensed")).max() < 1e-9 and run.facts["steps"] < 30


@pytest.mark.parametrize(
    ("weak_form", "words"),
    [
        (lambda section, u, test: u * test + 1, "linear in `test`"),
        (lambda section, u, test: u * test**2, "linear in `test`"),
        (lambda section, u: u, "linear in `test`"),
        (lambda section, u, test: rf.Ds(rf.Ds(u)) * test, "integrate by parts"),
        (lambda section, u, test: u.dx(0) * test, "rf.Ds"),
        (lambda section, u, test: rf.Dt(test) * u, "Dt of test"),
        (lambda section, v, test: v * test, "unknown parameter, state or field"),
    ],
)
def test_a_form_that_is_no_weak_form_is_refused(weak_form, words):
    with pytest.raises(rf.InputError, match=words):
        rf.solve_static(rf.Model(rf.Rod.straight(1.0, stiffness=STIFF), fields=rf.Field("u", weak_form)))


def relaxing(section, a, goal):
    return (goal - a) / 0.1


def bending(section, a, gain):
    return rf.wrench(moment=(0, 0, -gain * a))


def test_internal_states_reach_the_result_and_a_later_start():
    rod, states = rf.Rod.straight(1.0, stiffness=STIFF, elements=2), {"a": rf.InternalState(relaxing)}
    idle = rf.Actuator(bending, {"goal": "1 + s", "gain": 0.0}, states)
    model = rf.Model(rod, actuators=idle, supports=rf.Clamp(rod.start), planar=True)
    run = rf.simulate(model, 0.5, times=[0.05, 0.2, 0.5])
    assert run.rod().field("a", S) == approx(np.outer(1 - np.exp(-10 * run.times), 1 + S), abs=1e-4)
    again = rf.simulate(model, 0.1, start=rf.solve_static(model))
    assert again.rod().field("a", S) == approx(np.tile(1 + S, (len(again), 1)))

    load = rf.Load(bending, {"goal": 3.0, "gain": 0.0}, states, name="twin")
    both = rf.solve_static(
        rf.Model(rod, actuators=idle, loads=load, supports=rf.Clamp(rod.start), planar=True)
    ).rod()
    assert [both.field("actuators[0].a", 1.0)[0], both.field("twin.a", 0.3)[0]] == approx([2, 3])


def test_a_state_whose_rate_does_not_hold_it():
    rod = rf.Rod.straight(
        1.0, stiffness=rf.Stiffness(1e4, 1e4, 1e4, 1, 1, 1, retardation_time=0.1), elements=2
    )
    integral = rf.Actuator(
        bending, {"gain": 1.0}, {"a": rf.InternalState(lambda section: 0.5 - section.curvature[2])}
    )
    model = rf.Model(rod, supports=rf.Clamp(rod.start), actuators=integral, planar=True)
    slow, fast = np.roots([0.1, 1, 1])
    expected = 0.5 * (1 - (fast * np.exp(slow) - slow * np.exp(fast)) / (fast - slow))
    assert rf.simulate(model, 1.0).rod().strain(0.5)[-1, 2] == approx(expected, abs=1e-4)
    assert rf.solve_static(model).rod().field("a", 0.5)[0] == approx(0.5)
