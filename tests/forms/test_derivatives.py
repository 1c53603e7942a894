"""Ds, Dt and UFL's own derivatives in a law, and DOLFINx coefficients there."""

import math

import dolfinx
import numpy as np
import pytest
import ufl
from jobs import on_ranks
from mpi4py import MPI
from pytest import approx

import rodfem as rf

ROD = rf.Rod.straight(
    1.0, rf.Circle("0.01*(2 - s)"), stiffness=rf.Stiffness(1e6, 1e6, 1e6, 1, 1, 1), elements=4
)
S = np.array([0.1, 0.45, 0.8])


def root_force(density, **parameters):
    """The integral of a small load along the rod."""

    def law(section, **named):
        return rf.wrench(force=(0, 1e-6 * density(section, **named), 0))

    model = rf.Model(ROD, supports=rf.Clamp(ROD.start), loads=rf.Load(law, parameters), planar=True)
    return -1e6 * rf.solve_static(model).reaction()[0, 4]


@pytest.mark.parametrize(
    ("density", "expected"),
    [
        (lambda section, p: rf.Ds(section.s**2 * p) + 100 * rf.Ds(section.radius), math.sin(1) - 1),
        (lambda section, p: ufl.diff(section.s * p, section.s), math.sin(1)),
        (lambda section, p: rf.Ds(rf.Ds(p)) + rf.Ds(section.position[0]) + rf.Dt(section.t), math.cos(1)),
    ],
)
def test_a_derivative_in_a_load_integrates_to_its_end_values(density, expected):
    assert root_force(density, p="sin(s)") == approx(expected, rel=1e-6)


@pytest.mark.parametrize(
    ("density", "words"),
    [
        (lambda section: (0.01 * section.s**2).dx(0), "rf.Ds"),
        (lambda section: ufl.grad(section.position)[0, 0], "rf.Ds"),
        (lambda section: ufl.div(section.velocity), "rf.Ds"),
        (lambda section: ufl.diff(section.position[0], section.s), "rf.Ds"),
        (lambda section: ufl.diff(section.velocity[0], section.t), "rf.Dt"),
        (lambda section: ufl.diff(section.curvature[2] ** 2, ufl.variable(section.curvature[2])), "variable"),
        (lambda section: rf.Ds(section.stretch), "stretch or shear"),
        (lambda section: rf.Dt(section.acceleration[0]), "Dt of an acceleration"),
        (lambda section: section.stress[2], "only a Functional"),
        (lambda section: math.sin(section.t), "ufl.sin"),
        (lambda section: np.sin(section.curvature[2]), "ufl.sin"),
        (lambda section: 1.0 if section.t > 1 else 0.0, "ufl.conditional"),
    ],
)
def test_what_cannot_be_taken_is_refused_by_name(density, words):
    with pytest.raises(rf.InputError, match=words):
        root_force(density)


def copying(section, seen, test, p):
    slopes = [
        rf.Ds(section.curvature[2]),
        rf.Ds(section.d1[1]),
        rf.Dt(section.position[1]),
        rf.Dt(p),
        rf.Dt(rf.Ds(p)),
    ]
    return ufl.dot(seen - ufl.as_vector(slopes), test)


def test_derivatives_of_the_motion_and_of_a_parameter():
    field = rf.Field("seen", copying, {"p": "s**2*sin(t)"}, size=5)
    model = rf.Model(
        ROD, supports=rf.Clamp(ROD.start), actuators=rf.Curvature((0, 0, "t*s")), fields=field, planar=True
    )
    rod = rf.simulate(model, 0.5, times=[0.5]).rod()
    expected = [
        0.5 + 0 * S,
        0.5 * S * np.cos(S**2 / 4),
        rod.velocity(S)[0, :, 1],
        S**2 * np.cos(0.5),
        2 * S * np.cos(0.5),
    ]
    assert approx(np.array(expected), abs=2e-4) == rod.field("seen", S)[0].T


def with_coefficients():
    mesh = rf.discretize(rf.Model(ROD)).mesh
    on_rod = dolfinx.fem.Function(dolfinx.fem.functionspace(mesh, ("Lagrange", 2, (2,))))
    on_rod.interpolate(lambda x: np.array([x[0], x[0] ** 2]))
    interval = dolfinx.mesh.create_interval(MPI.COMM_WORLD, 7, [0.0, 1.0])
    by_arc_length = dolfinx.fem.Function(dolfinx.fem.functionspace(interval, ("Lagrange", 3)))
    by_arc_length.interpolate(lambda x: x[0] ** 3)
    gain = dolfinx.fem.Constant(mesh, 3.0)
    return root_force(
        lambda section, given: gain * on_rod[1] + given + rf.Ds(on_rod[0] * given), given=by_arc_length
    )


def test_dolfinx_functions_and_constants_are_coefficients():
    assert with_coefficients() == approx(1 + 1 / 4 + 1, rel=1e-7)
    assert on_ranks(3, with_coefficients) == approx(1 + 1 / 4 + 1, rel=1e-7)


def test_a_constant_can_change_in_a_run_and_in_a_gradient():
    gain = dolfinx.fem.Constant(dolfinx.mesh.create_unit_interval(MPI.COMM_SELF, 1), 0.1)
    actuator = rf.Actuator(lambda section: rf.wrench(moment=(0, 0, -gain)))
    model = rf.Model(ROD, supports=rf.Clamp(ROD.start), actuators=actuator, planar=True)
    sim = rf.Simulation(model, sensors={"bend": rf.StrainSensor(ROD.at(0.3))})
    for gain.value in (0.1, 0.2):
        sim.advance(1.0)
        assert sim.observe()["bend"][2] == approx(float(gain.value))

    def build(p):
        gain.value = p["gain"]
        return model

    assert rf.gradient(build, {"gain": 1e-3}, "rod.end.y").gradient["gain"] == approx(0.5, rel=1e-4)


@pytest.mark.parametrize(
    ("mesh", "words"),
    [
        (lambda: dolfinx.mesh.create_interval(MPI.COMM_SELF, 2, [0.0, 0.5]), "does not cover rod"),
        (lambda: dolfinx.mesh.create_unit_square(MPI.COMM_SELF, 1, 1), "neither the rods' nor an interval"),
    ],
)
def test_a_function_that_is_not_along_the_rod_is_refused(mesh, words):
    function = dolfinx.fem.Function(dolfinx.fem.functionspace(mesh(), ("Lagrange", 1)))
    with pytest.raises(rf.InputError, match=words):
        root_force(lambda section: function)
