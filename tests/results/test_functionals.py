"""Functionals and functions of a result, and objectives made of them."""

import dolfinx
import numpy as np
import pytest
import ufl
from jobs import on_ranks
from mpi4py import MPI
from pytest import approx

import rodfem as rf

STIFF = rf.Stiffness(1e4, 1e4, 1e4, 1, 1, "2 - s")
BENDING = rf.Functional(lambda section: section.curvature[2] ** 2)
ENERGY = rf.Functional(lambda section: 0.5 * ufl.dot(section.stress, section.strain))


def bent():
    rod = rf.Rod(rf.Shape.from_curvature(1.0, (0, 0, 2.0)), stiffness=STIFF, elements=8)
    loads = rf.PointLoad(rod.end, moment=(0, 0, 0.5))
    return rf.solve_static(rf.Model(rod, supports=rf.Clamp(rod.start), loads=loads, planar=True))


def test_integrals_of_a_result_and_of_its_file(tmp_path):
    rf.save_result(bent(), tmp_path / "bent.h5")
    stiff = rf.Functional(lambda section, n: section.stiffness[2, 2] * section.s**n, {"n": 2})
    for result in (bent(), rf.load_result(tmp_path / "bent.h5")):
        assert result.integrate(BENDING) == approx([0.25 / 2], rel=1e-7)
        assert result.integrate(ENERGY) == approx([0.125 * np.log(2)], rel=1e-7)
        assert result.integrate(stiff) == approx([2 / 3 - 1 / 4])
        assert assembled(result.function("strain")[2] ** 2) == approx(0.125, rel=1e-6)


def assembled(integrand):
    return MPI.COMM_WORLD.allreduce(dolfinx.fem.assemble_scalar(dolfinx.fem.form(integrand * ufl.dx)))


def on_an_arc():
    rod = rf.Rod(rf.Shape.from_curvature(3.0, (0, 0, 1.0)), stiffness=rf.Stiffness(1, 1, 1, 1, 1, 1))
    result = rf.solve_static(rf.Model(rod, supports=rf.Clamp(rod.start), planar=True))
    p, frame = result.function("position"), result.function("frame")
    return [assembled(ufl.dot(p, p)), assembled(frame[0, 1])]


def test_dx_is_reference_arc_length_on_any_ranks():
    expected = [6 - 2 * np.sin(3), 1 - np.cos(3)]
    assert on_an_arc() == approx(expected, rel=1e-7)
    assert on_ranks(3, on_an_arc) == approx(expected, rel=1e-7)


def heat(section, temperature, test, k):
    return (rf.Dt(temperature) - section.curvature[2] ** 2) * test + k * rf.Ds(temperature) * rf.Ds(test)


def arm(p):
    rod = rf.Rod.straight(
        1.0, stiffness=rf.Stiffness(1e3, 1e3, 1e3, 1, 1, p["EI"]), inertia=rf.Inertia(0.1), elements=3
    )
    return rf.Model(
        rod,
        supports=rf.Clamp(rod.start),
        actuators=[
            rf.Tendon(p["tension"], offset=(p["offset"], 0), name="tendon"),
            rf.Actuator(lambda section, temperature: rf.wrench(moment=(0, 0, 0.3 * temperature))),
        ],
        loads=[rf.DistributedLoad((0, -1, 0)), rf.Drag(1, 1)],
        fields=rf.Field("temperature", heat, {"k": p["k"]}, fixed={rod.start: 0.0}),
        planar=True,
    )


def everything(trace):
    tip = rf.Place("rod", 1.0)
    read = [
        trace.integrate(BENDING),
        trace.integrate(ENERGY),
        trace.frame(tip)[:, 0, 1],
        trace.reaction()[:, 2],
        trace.tendon_length("tendon"),
        trace.field("temperature", tip),
    ]
    if len(trace.times) > 1:
        read.append(trace.integrate(rf.Functional(lambda section: section.stress[2] ** 2, over_time=True)))
    return [series[-1] for series in read]


@pytest.mark.parametrize("duration", [None, 0.3])
def test_gradients_of_all_that_an_objective_can_read(duration):
    values, settings = {"EI": 1.5, "tension": 4.0, "offset": 0.1, "k": 0.7}, {}
    if duration:
        settings = {"times": [0.1], "step": 0.05}
    found = rf.gradient(arm, values, everything, duration, **settings)
    assert not found.differenced
    for name, value in values.items():
        ends = [
            rf.gradient(
                lambda _, p=values | {name: value + h}: arm(p), {}, everything, duration, **settings
            ).value
            for h in (-1e-5, 1e-5)
        ]
        assert found.gradient[name] == approx((ends[1] - ends[0]) / 2e-5, rel=1e-4, abs=1e-7), name


def test_a_functional_is_an_objective_and_a_constraint():
    def build(p):
        rod = rf.Rod.straight(1.0, stiffness=STIFF, elements=8)
        loads = rf.PointLoad(rod.end, moment=(0, 0, p["moment"]))
        return rf.Model(rod, supports=rf.Clamp(rod.start), loads=loads, planar=True)

    assert rf.gradient(build, {"moment": 0.5}, BENDING).gradient["moment"] == approx(0.5, rel=1e-6)
    limit = rf.Functional(lambda section: 1 - 50 * section.curvature[2] ** 2)
    best = rf.optimize(
        build,
        {"moment": 0.1},
        lambda trace: -trace.position(rf.Place("rod", 1.0))[-1, 1],
        constraints=[limit],
    )
    assert best.parameters["moment"] == approx(0.2, rel=1e-4)


def test_an_integral_over_time_of_a_falling_rod():
    rod = rf.Rod.straight(2.0, stiffness=rf.Stiffness(1, 1, 1, 1, 1, 1), inertia=rf.Inertia(3.0), elements=2)
    run = rf.simulate(rf.Model(rod, loads=rf.Gravity((0, -1, 0)), planar=True), 1.0, frame_rate=20)
    action = rf.Functional(lambda section: section.mass * section.velocity[1] ** 2, over_time=True)
    assert run.integrate(action) == approx(2 * run.times**3, abs=1e-9)
    with pytest.raises(rf.InputError, match="three or more frames"):
        run[[0, -1]].integrate(action)
