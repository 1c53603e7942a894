"""Symbolic geometry against closed forms, and the refusals of a bad description."""

import dataclasses

import numpy as np
import pytest
import sympy as sp
from numpy.testing import assert_allclose

import odecore as oc

x, y, z, theta = sp.symbols("x y z theta")
BLADE = [[-sp.sin(theta), sp.cos(theta), 0]]


def is_zero(item):
    return all(sp.simplify(entry) == 0 for entry in item)


def test_the_sleigh_in_closed_form():
    m, J, a, b, w, v = sp.symbols("m J a b omega v")
    system = oc.catalogue.chaplygin_sleigh(m, J, (a, b))
    geometry, K, N = system.geometry, J + m * (a**2 + b**2), J + m * a**2
    C, gamma, P = geometry.structure_functions, geometry.christoffel_symbols, geometry.projector
    assert is_zero(geometry.metric - sp.Matrix([[K, -m * b], [-m * b, m]]))
    assert is_zero(geometry.projected_bracket([1, 0], [0, 1]) - sp.Matrix([m * a / N, m * a * b / N]))
    assert is_zero([gamma[k, 0, 1] - gamma[k, 1, 0] - C[k, 0, 1] for k in range(2)])
    assert is_zero(
        system.vector_field - sp.Matrix([m * a / N * w * (b * w - v), a / N * w * (K * w - m * b * v)])
    )
    assert (
        is_zero(P * P - P)
        and is_zero(system.constraints * P)
        and is_zero(P.T * system.metric - system.metric * P)
    )
    assert is_zero(geometry.reaction_force - sp.Matrix([0, m * J * w * (v - b * w) / N, 0]))
    assert r"\Gamma^{1}_{1,2}" in geometry.latex() and r"\dot{\omega}" in system.latex()
    with pytest.raises(oc.InputError, match="has no value"):
        oc.simulate(system, [1, 1], 1)


def test_the_suslov_body_in_closed_form():
    system = oc.catalogue.suslov_body()
    I11, I22, I13, I23, w1, w2 = sp.symbols("I11 I22 I13 I23 omega1 omega2")
    sigma = I13 * w1 + I23 * w2
    assert is_zero(system.vector_field - sp.Matrix([-sigma * w2 / I11, sigma * w1 / I22]))


def test_a_derived_frame_survives_a_full_turn():
    system = oc.System([x, y, theta], sp.eye(3), constraints=BLADE)
    run = oc.simulate(system, system.state_from([0, 0, 0], [1, 0, 1]), 2 * np.pi)
    assert_allclose(run.state_at(np.pi)[:3], [0, 2, np.pi], atol=1e-9)


def test_a_lagrangian_and_its_planar_reduction_give_the_sleigh(references):
    kinetic = "((vx - w*(a*sin(th) + b*cos(th)))**2 + (vy + w*(a*cos(th) - b*sin(th)))**2) + 0.35*w**2"
    system = oc.System.from_lagrangian(
        kinetic, "X Y th", "vx vy w", ["vy*cos(th) - vx*sin(th)"], parameters={"a": 0.5, "b": 0.2}
    )
    for form in (system, system.reduced_by_planar_motions("X Y th").with_pose()):
        run = oc.simulate(form, form.state_from([0, 0, 0], [-1, 0, 1.5]), 6)
        assert_allclose(run.states[-1, :3], references["sleigh_free"]["x_end"][:3], atol=1e-9)
    with pytest.raises(oc.InputError, match="potential changes"):
        oc.catalogue.knife_edge(1, 1, 1).reduced_by_planar_motions("X Y theta")


def test_a_general_algebroid_is_a_change_of_basis():
    """A free particle in the basis (∂r, ∂φ / r) moves in a straight line."""
    polar = oc.Algebroid("r phi", [[1, 0], [0, "1/r"]], {(0, 1): [0, "-1/r"]})
    end = oc.simulate(oc.System(polar, sp.eye(2)), [1, 0, 0, 1], 2).states[-1]
    assert_allclose(end[:2], [np.sqrt(5), np.arctan(2)], rtol=1e-9)


def test_the_heavy_top_keeps_its_vertical_momentum():
    space = oc.Algebroid.heavy_body(oc.SO3, "g1 g2 g3")
    run = oc.simulate(oc.System(space, np.diag([1, 2, 2.5]), "g1 + 2*g3"), [0.6, 0, 0.8, 1, -1, 2], 5)
    assert np.ptp(np.sum(run.states[:, :3] * run.states[:, 3:] * [1, 2, 2.5], axis=1)) < 1e-9


def test_bracket_generation():
    assert oc.catalogue.rolling_disk().growth_vector() == (2, 3, 4)
    assert oc.catalogue.wheeled_snake(3).is_bracket_generating()
    assert not oc.System([x, y, z], sp.eye(3), constraints=[[y, x, 1]]).is_bracket_generating()
    martinet = oc.System([x, y, z], sp.eye(3), constraints=[[-(y**2), 0, 1]])
    assert martinet.growth_vector() == (2, 3)
    assert martinet.growth_vector(at=[0, 0, 0]) == (2, 2, 3)


@pytest.mark.parametrize(
    "changes, error, words",
    [
        ({"constraints": [[1, y, 0], [x, x * y, 0]]}, oc.ConstraintError, "dependent: constraint 2"),
        ({"constraints": sp.eye(3)}, oc.ConstraintError, "no motion"),
        ({"metric": sp.diag(1, -1, 1)}, oc.MetricError, "indefinite"),
        ({"metric": sp.diag(1, 0, 1)}, oc.MetricError, "singular"),
        ({"metric": [[1, 1, 0], [0, 2, 0], [0, 0, 1]]}, oc.MetricError, "symmetric"),
        ({"metric": sp.eye(2)}, oc.InputError, "3 x 3"),
        ({"frame": [[1, x], [0, 0], [y, x * y]]}, oc.FrameError, "rank 1"),
        ({"constraints": [[0, 0, 1]], "frame": [[1, 0], [0, 1], [y, 0]]}, oc.FrameError, "violates"),
        ({"potential": sp.Symbol("t") * x}, oc.InputError, "LagrangianSystem"),
        ({"potential": "k*x"}, oc.InputError, "unknown name 'k'"),
        ({"parameters": {"x": 1}}, oc.InputError, "two things"),
        ({"parameters": {"k": float("nan")}}, oc.InputError, "finite"),
    ],
)
def test_a_bad_description_names_its_cause(changes, error, words):
    with pytest.raises(error, match=words):
        oc.System(**{"space": [x, y, z], "metric": sp.eye(3)} | changes)


def test_a_bad_algebroid_names_its_cause():
    with pytest.raises(oc.InputError, match="anchor"):
        oc.Algebroid("r phi", [[1, 0], [0, "1/r"]], {(0, 1): [0, "1/r"]})
    with pytest.raises(oc.InputError, match="Jacobi"):
        oc.Algebroid.lie_algebra({(0, 1): [1, 0, 0], (1, 2): [0, 1, 0]})


@pytest.mark.parametrize("options", [{}, {"step": 0.03}, {"step": 0.07, "method": oc.RungeKutta()}])
def test_singularities_on_the_way_are_named(options):
    with pytest.raises(oc.FrameError, match="loses rank"):
        oc.simulate(oc.System([x, y], sp.eye(2), frame=[[1, 0], [0, x - 1]]), [0, 0, 1, 1], 2, **options)
    with pytest.raises(oc.MetricError):
        oc.simulate(oc.System([x, y], sp.diag(1, 1 - x)), [0, 0, 1, 0], 2, **options)
    with pytest.raises(oc.ConstraintError, match="dependent"):
        oc.simulate(
            oc.LagrangianSystem("u**2 + v**2", [x, y], "u v", ["(x - 1)*v"]), [0, 0, 1, 0], 2, **options
        )


def test_bad_initial_data_are_named(sleigh):
    with pytest.raises(oc.ConstraintError, match="off the constraints"):
        sleigh.state_from([0, 0, 0], [1, 0.1, 0])
    with pytest.raises(oc.FrameError):
        oc.simulate(oc.System([x, y], sp.eye(2), frame=[[1, 0], [0, sp.cos(x)]]), [np.pi / 2, 0, 1, 1], 1)
    with pytest.raises(oc.InputError, match="unit length"):
        oc.simulate(oc.catalogue.suslov_body().with_pose(), [1, 1, 0, 0, 1, 1], 1)
    with pytest.raises(oc.InputError, match="involve"):
        oc.catalogue.knife_edge(1, 1, 1).velocity_subsystem()
    with pytest.raises(dataclasses.FrozenInstanceError):
        sleigh.potential = 1
