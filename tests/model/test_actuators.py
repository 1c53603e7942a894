"""Each kind of u against a closed form. Actuators share a few models, and are switched on by their values."""

from dataclasses import replace

import numpy as np
import pytest
import ufl
from numpy.testing import assert_allclose
from scipy.integrate import solve_ivp
from scipy.linalg import expm
from scipy.optimize import brentq

import rodfem as rf

EA, GJ, EI2, EI3, TAU = 1e4, 0.8, 1.2, 1.5, 0.1
S = np.array([0.1, 0.35, 0.6, 0.9])


def beam(mass=0.0, retardation=TAU, axial=EA, elements=4):
    stiffness = rf.Stiffness(axial, axial, axial, GJ, EI2, EI3, retardation)
    inertia = rf.Inertia(mass, (2e-3 * mass, 1e-3 * mass, 1e-3 * mass))
    return rf.Rod.straight(1.0, stiffness=stiffness, inertia=inertia, elements=elements, degree=4)


def maxwell(section, spring, modulus):
    return rf.wrench(moment=(0, 0, modulus * spring))


def spring_rate(section, spring):
    return section.curvature_rate[2] - spring / 0.3


def hardening(strain, stiffness, beta):
    return 0.5 * ufl.dot(strain, stiffness * strain) + beta * strain[2] ** 4


FAMILIES = (
    {
        "stress": rf.Stress(max_moment=1e9, max_force=1e9),
        "curvature": rf.Curvature((0, 0, 0)),
        "wave": rf.TravelingWave(0.0, 2.0, 1.0),
        "piecewise": rf.PiecewiseCurvature([0.0] * 3, axis=2),
        "feedback": rf.StrainFeedback(),
        "gravity": rf.GravityFeedback(0.0, director=1),
        "gradient": rf.StressGradient(),
        "stiffening": rf.Stiffening(1.0),
    },
    {
        "tendon": rf.Tendon(0.0, offset=(0.05, 0)),
        "chamber": rf.PressureChamber(0.0, 0.01, offset=(0, 0.05)),
        "hill": rf.HillMuscles(0.0, 0.0, offset=(0.05, 0), peak_force=60.0, max_rate=1.0),
        "maxwell": rf.Actuator(maxwell, {"modulus": 0.0}, {"spring": rf.InternalState(spring_rate)}),
    },
    {
        "shift": rf.Proprioception(0.0, shift=0.25),
        "kernel": rf.Proprioception(0.0, kernel=lambda s, source_s: s * source_s**2),
        "delay": rf.Proprioception(0.0, delay=0.2),
    },
    {"reel": rf.Tendon(pull=0.0, offset=(0.05, 0))},
)


def model(rod=None, free=False, couple=(0, 0, 0), force=(0, 0, 0), **changes):
    """The family that holds the changed actuators, with a uniform active `couple` and a tip `force`."""
    rod = rod or beam()
    family = next(family for family in FAMILIES if changes.keys() <= family.keys())
    actuators = [replace(actuator, **changes.get(name, {})) for name, actuator in family.items()]
    return rf.Model(
        rod,
        actuators=[*actuators, rf.Stress(couple)],
        supports=[] if free else rf.Clamp(rod.start),
        loads=rf.PointLoad(rod.end, force),
    )


def strain(**settings):
    return rf.solve_static(model(**settings)).rod().strain(S)[-1]


def bending(times, **settings):
    run = rf.simulate(model(**settings), times[-1], times=times, tolerance=1e-7)
    return run.rod().strain(0.6)[-len(times) :, 2]


def test_a_constant_couple_gives_a_helix():
    k = np.array([2.0, 1.0, 3.0])
    twist = np.zeros((4, 4))
    twist[:3, :3], twist[0, 3] = np.cross(np.eye(3), k), 1
    for change in (
        {"stress": {"moment": tuple(-k * (GJ, EI2, EI3))}},
        {"curvature": {"curvature": tuple(k)}},
    ):
        tip = rf.solve_static(model(**change)).rod().position(1.0)[-1]
        assert_allclose(tip, expm(twist)[:3, 3], atol=1e-7)


def test_saturation_clips_each_component():
    found = strain(
        stress={"moment": (0.4, -5, 5), "force": (-300, 0, 0), "max_moment": 1.0, "max_force": 100.0}
    )
    assert_allclose(found, np.tile([-0.4 / GJ, 1 / EI2, -1 / EI3, 100 / EA, 0, 0], (4, 1)), atol=1e-5)


def test_the_wave_is_its_formula():
    wave = {"amplitude": 1.0, "phase": 0.3, "bias": 0.2, "envelope": "1 - s/2"}
    found = rf.solve_static(model(beam(elements=16), wave=wave), times=[0.3]).rod().strain(S)[-1, :, 2]
    expected = (1 - np.exp(-(1.2**2))) * ((1 - S / 2) * np.cos(2 * np.pi * (S / 2 + 0.3) + 0.3) + 0.2)
    assert_allclose(found, expected, atol=1e-5)


def test_piecewise_curvature_interpolates():
    found = strain(piecewise={"values": [1.0, -1.0, 0.5]})[:, 1]
    assert_allclose(found, np.interp(S, [0, 0.5, 1], [1, -1, 0.5]), atol=1e-4)


def test_a_stress_gradient_is_integrated_from_its_start():
    found = strain(gradient={"moment": (0, 0, "2*s"), "start_moment": (0, 0, -0.5)})[:, 2]
    assert_allclose(found, (0.5 - S**2) / EI3, atol=1e-4)


def test_stiffening_follows_its_factor_in_time():
    run = rf.solve_static(model(couple=(0, 0, -EI3), stiffening={"factor": "1 + t"}), times=[0, 1, 3])
    assert_allclose(run.rod().strain(0.6)[:, 2], [1, 1 / 2, 1 / 4], atol=1e-6)


def test_gravity_feedback_gives_the_gudermannian():
    tangent = rf.solve_static(model(gravity={"gain": 2.0})).rod().frame(S)[-1, :, 0]
    assert_allclose(tangent, np.transpose([1 / np.cosh(2 * S), 0 * S, np.tanh(2 * S)]), atol=1e-4)


def test_strain_rate_feedback_is_kelvin_voigt():
    passive, active = (
        rf.simulate(model(beam(1.0, tau), force=(0, 2, 1), feedback={"derivative": gain}), 0.5, step=0.02)
        for tau, gain in ((TAU, 0.0), (0.0, TAU))
    )
    assert_allclose(active.rod().position(1.0), passive.rod().position(1.0), atol=1e-8)
    assert passive.energy.viscous[-1] > 0.01
    assert -active.energy.actuation[-1] == pytest.approx(passive.energy.viscous[-1], rel=1e-6)


def test_a_very_high_gain_is_stable_with_long_steps():
    servo = {"proportional": 1e6, "derivative": 1e5, "target": (0, 0, 2.0)}
    run = rf.simulate(model(beam(1.0), feedback=servo), 2.0, step=0.1)
    assert_allclose(run.rod().strain(0.6)[:, 2], 2 * (1 - np.exp(-run.times / 0.1)), atol=1e-3)
    assert len(run.times) <= 21


def test_an_internal_state_gives_maxwell_creep():
    times, modulus = [0.05, 0.2, 1.0], 4.0
    rate = np.array([-EI3, -modulus, 1.0]) / (EI3 * TAU)
    system = np.array([rate, rate - [0, 1 / 0.3, 0], [0, 0, 0]])
    found = bending(times, couple=(0, 0, -1), maxwell={"parameters": {"modulus": modulus}})
    assert_allclose(found, [expm(system * t)[0, 2] for t in times], atol=1e-5)


def test_hill_muscles_follow_their_equations():
    def pull(excitation, t, e, v):
        speed = max(0, (1 + v) / (1 - 4 * v)) if v < 0 else 1 + 5 * v / (1 + 10 * v)
        return 60 * excitation * (1 - np.exp(-t / 0.05)) * np.exp(-((e / 0.45) ** 2)) * speed

    def rate(t, y):
        def balance(r):
            net = pull(0.9, t, -0.05 * y[0], -0.05 * r) - pull(0.2, t, 0.05 * y[0], 0.05 * r)
            return EI3 * (y[0] + TAU * r) - 0.05 * net

        return [brentq(balance, -100, 100)]

    times = [0.1, 0.3, 1.0]
    expected = solve_ivp(rate, (0, 1), [0.0], t_eval=times, rtol=1e-9, atol=1e-10).y[0]
    assert_allclose(
        bending(times, rod=beam(axial=1e8), hill={"left": 0.9, "right": 0.2}), expected, atol=1e-4
    )


@pytest.mark.parametrize(
    ("tension", "start", "end"), [(30.0, 0.0, None), (30.0, 0.2, 0.7), (-30.0, 0.0, None)]
)
def test_a_tendon_bends_and_shortens_its_span_and_never_pushes(tension, start, end):
    found = strain(tendon={"tension": f"{tension} * cos(t)", "start": start, "end": end})
    pull = max(tension, 0) * ((start < S) & ((end or 1) > S))
    assert_allclose(found[:, 2:4], np.transpose([0.05 * pull / EI3, -pull / EA]), atol=1e-5)


def test_inputs_that_have_no_meaning_are_refused():
    with pytest.raises(rf.InputError, match="tension must be zero or more"):
        rf.Tendon(-1.0, offset=(0.05, 0))
    with pytest.raises(rf.InputError, match="cannot saturate"):
        replace(FAMILIES[2]["kernel"], max_moment=1.0)


def test_a_helical_tendon_matches_shooting():
    stiffness = rf.Stiffness(83127, 31972, 31972, 7.8331e-3, 1.0183e-2, 1.0183e-2)
    rod = rf.Rod.straight(0.4, stiffness=stiffness, elements=12, degree=4)
    tendon = {"tension": 8.0, "offset": ("0.01*cos(2*pi*s/L)", "0.01*sin(2*pi*s/L)")}
    tip = rf.solve_static(model(rod, force=(0, 0, -0.1), tendon=tendon)).position(rod.end)[-1]
    assert_allclose(tip, (0.34746112, -0.00092791, 0.00696980), atol=1e-6)


@pytest.mark.parametrize(
    ("pull", "end", "stiffness"),
    [(0.05, None, None), (0.05, 0.7, None), (0.05, None, 500.0), (-0.05, None, None)],
)
def test_a_reeled_tendon_takes_up_its_length_or_is_slack(pull, end, stiffness):
    span = end or 1.0
    tension = max(pull, 0) / span / (0.05**2 / EI3 + 1 / EA + 1 / (stiffness or np.inf))
    found = strain(reel={"pull": pull, "end": end, "stiffness": stiffness})[:, 2]
    assert_allclose(found, 0.05 * tension / EI3 * (span > S), atol=1e-5)


def test_a_tendon_holds_one_way_only():
    assert_allclose(strain(couple=(0, 0, -EI3), reel={})[:, 2], 1, atol=1e-6)
    assert_allclose(strain(couple=(0, 0, EI3), reel={})[:, 2], -1 / (1 + 0.05**2 * EA / EI3), atol=1e-6)


def test_pressure_lengthens_the_chambers_side():
    found = strain(chamber={"pressure": 2e3})
    assert_allclose(found, np.tile([0, 20 * 0.05 / EI2, 0, 20 / EA, 0, 0], (4, 1)), atol=1e-6)


def test_shifted_feedback_builds_a_staircase():
    assert_allclose(strain(couple=(0, 0, -EI3), shift={"gain": 0.5})[:, 2], [1.875, 1.75, 1.5, 1], atol=1e-5)


def test_kernel_feedback_solves_its_integral_equation():
    found = strain(couple=(0, 0, -EI3), kernel={"gain": 2.0})[:, 2]
    assert_allclose(found, 1 + 2 * S * (1 / 3) / (1 - 2 / 4), atol=1e-4)


def test_delayed_feedback_follows_the_method_of_steps():
    times = np.array([0.1, 0.25, 0.39])
    x = np.maximum(times - 0.2, 0) / TAU
    expected = 1 - np.exp(-times / TAU) - 0.8 * (1 - (1 + x) * np.exp(-x))
    assert_allclose(bending(times, couple=(0, 0, -EI3), delay={"gain": -0.8}), expected, atol=1e-5)


ACTIVE = {
    "stress": {"moment": ("s*t", "8*t", 0), "force": ("50*t", 0, 0), "max_moment": 1.0},
    "curvature": {"curvature": ("t", "3*s*t", 0)},
    "wave": {"amplitude": 2.0},
    "piecewise": {"values": [1.0, -1.0, 0.5]},
    "feedback": {"proportional": 2.0, "derivative": 0.1, "target": (0.5, 1, 0)},
    "gravity": {"gain": 2.0},
    "gradient": {"moment": (0, "8*s*t", 0)},
    "stiffening": {"factor": "1 + 9*t"},
    "tendon": {"tension": "80*t", "end": 0.7},
    "chamber": {"pressure": "5e3*t"},
    "hill": {"left": 0.9, "right": 0.2},
    "maxwell": {"parameters": {"modulus": 4.0}},
    "shift": {"gain": 0.8},
    "kernel": {"gain": 2.0},
    "delay": {"gain": 0.8},
    "reel": {"pull": "0.5*t**2"},
}


@pytest.mark.parametrize("name", ACTIVE)
def test_u_makes_no_momentum_and_its_work_is_accounted_for(name):
    free = model(beam(1.0), free=True, couple=(0, "2*s*t", "-3*t"), **{name: ACTIVE[name]})
    run = rf.simulate(free, 0.4, tolerance=1e-6)
    energy = run.energy
    scale = np.sqrt(2 * energy.kinetic.max())
    assert np.abs(run.momentum).max() < 1e-4 * scale
    assert np.abs(run.angular_momentum).max() < 1e-4 * scale
    assert_allclose(
        energy.kinetic + energy.elastic + energy.viscous, energy.actuation, atol=1e-3 * energy.actuation.max()
    )


def test_a_stored_energy_sets_the_stress_and_is_conserved():
    rod, law = beam(1.0, retardation=0.0), rf.StoredEnergy(hardening, {"beta": 0.5})
    held = rf.Model(rod, laws=law, supports=rf.Clamp(rod.start), actuators=rf.Stress((0, 0, -EI3 - 2)))
    bent = rf.solve_static(held)
    assert_allclose(bent.rod().strain(S)[-1, :, 2], 1, atol=1e-6)
    free = rf.Model(rod, laws=law, actuators=rf.Stress())
    run = rf.simulate(free, 0.2, start=bent, scheme="conserving", step=0.005)
    assert run.energy.kinetic.max() > 0.5
    assert_allclose(run.energy.kinetic + run.energy.elastic, EI3 / 2 + 0.5, rtol=1e-7)
    assert np.abs([run.momentum, run.angular_momentum]).max() < 1e-8


@pytest.mark.parametrize(
    ("law", "message"),
    [
        (lambda section: section.curvature, "wrench"),
        (lambda section: None, "wrench"),
        (lambda section, gian: gian * section.strain, "gian"),
        (lambda section: section.curvture, "did you mean 'curvature'"),
        (lambda section, source: source.strain, "source"),
        (lambda section: np.sin(section.s) * section.strain, "ufl"),
        (lambda section: section.strain if section.s > 0.5 else -section.strain, "conditional"),
        (lambda section: rf.wrench(moment=(0, section.s)), "moment"),
    ],
)
def test_a_bad_law_is_explained(law, message):
    with pytest.raises(rf.InputError, match=message):
        rf.simulate(rf.Model(beam(1.0), actuators=rf.Actuator(law, {"gain": 1.0})), 0.1)
