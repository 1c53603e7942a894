"""Joints, bodies, loads, stability and linearisation against beam theory, with L = EI = 1."""

import numpy as np
import pytest
from pytest import approx
from scipy.sparse.linalg import spsolve
from scipy.spatial.transform import Rotation

import rodfem as rf
from scripts.validation.checks import beam, cantilever, tip

PI, SMALL, STIFF = np.pi, 1e-5, (1e8, 1e8, 1e8, 1, 1, 1)
ROD = beam(STIFF, inertia=rf.Inertia(1.0))
WALL = rf.Clamp(ROD.start)


@pytest.mark.parametrize(
    "kind, axis, compliance", [("ball", None, (1 / 6, 1 / 6)), ("hinge", (0, 0, 1), (1 / 6, 1 / 24))]
)
def test_two_cantilevers_joined_at_their_tips(kind, axis, compliance):
    other, force = beam(STIFF, start=(1, 0, 0), name="other"), 1e-7
    joint, load = rf.Joint(ROD.end, other.start, kind, axis), rf.PointLoad(ROD.end, (0, force, force))
    model = rf.Model([ROD, other], supports=[WALL, rf.Clamp(other.end)], joints=joint, loads=load)
    assert rf.solve_static(model).position(other.start)[-1, 1:] / force == approx(compliance, rel=1e-5)


def test_a_ring_pulled_along_a_diameter():
    ring = rf.Rod(rf.Shape.from_curvature(2 * PI, (0, 0, 1)), stiffness=rf.Stiffness(*STIFF), degree=5)
    pull = rf.PointLoad(ring.at("L/2"), (0, SMALL, 0))
    model = rf.Model(ring, supports=rf.Clamp(ring.start), joints=rf.Joint(ring.end, ring.start), loads=pull)
    assert (rf.solve_static(model).position(pull.at)[-1, 1] - 2) / SMALL == approx(PI / 4 - 2 / PI, rel=1e-4)


def test_a_body_on_a_massless_cantilever():
    mass, arm, rotary = 2.0, 0.3, (0.7, 0.1, 0.2)
    body = rf.RigidBody(ROD.end, mass, rotary, (arm, 0, 0))
    squares = [1 / rotary[0]]
    for own in rotary[1:]:
        inertia = mass * np.outer([1, arm], [1, arm]) + np.diag([0, own])
        squares += [*1 / np.linalg.eigvals([[1 / 3, 1 / 2], [1 / 2, 1]] @ inertia)]
    modes = rf.solve_modes(rf.Model(beam(STIFF), supports=WALL, bodies=body), 5)
    assert modes.angular_frequencies**2 == approx(sorted(squares), rel=1e-5)


def test_weight_twists_a_rod_with_an_offset_mass_centre():
    rod = beam(STIFF, inertia=rf.Inertia(2.0, (0.1, 0.02, 0.08), (0.1, 0)))
    result = rf.solve_static(rf.Model(rod, supports=WALL, loads=rf.Gravity((0, 0, -SMALL))))
    assert result.rod().frame()[-1, -1, 1, 2] == approx(-2 * SMALL * 0.1 / 2, rel=1e-4)
    assert tip(result)[2] == approx(-2 * SMALL / 8, rel=1e-4)


def test_a_full_stiffness_matrix():
    factor, wrench = np.random.default_rng(0).normal(size=(6, 6)), 1e-7 * np.array([1, -2, 3, 2, 1, -1])
    matrix = factor @ factor.T + np.eye(6)
    rod = rf.Rod.straight(1.0, stiffness=rf.Stiffness.from_matrix(matrix))
    result = rf.solve_static(cantilever(rod, moment=wrench[:3], force=wrench[3:]))
    mean_stress = wrench + np.r_[np.cross([0.5, 0, 0], wrench[3:]), 0, 0, 0]
    turn = Rotation.from_matrix(result.rod().frame()[-1, -1].T).as_rotvec()
    assert turn == approx(np.linalg.solve(matrix, mean_stress)[:3], rel=1e-4)


def test_a_sliding_clamp():
    slider = rf.Support(ROD.end, ("z", "rx", "ry", "rz"))
    result = rf.solve_static(
        rf.Model(ROD, supports=[WALL, slider], loads=rf.PointLoad(ROD.end, (0, SMALL, 0)))
    )
    assert tip(result)[1] == approx(SMALL / 12, rel=1e-5)
    assert result.reaction(slider)[-1] / SMALL == approx([0, 0, -0.5, 0, 0, 0], abs=1e-6)


def test_a_load_factor_scales_only_the_last_stage():
    loads = [rf.PointLoad(ROD.end, (-1, 0, 0), stage=stage) for stage in (1, 2)]
    result = rf.solve_buckling(rf.Model(ROD, supports=WALL, loads=loads))
    assert result.critical_load_factor == approx(PI**2 / 4 - 1, rel=1e-5)


def test_a_magnetised_rod_bends_across_a_field_and_buckles_against_it():
    across, against = (
        rf.Model(ROD, supports=WALL, loads=rf.Magnetic((2, 0, 0), field))
        for field in [(0, SMALL, 0), (-1, 0, 0)]
    )
    assert tip(rf.solve_static(across))[1] == approx(2 * SMALL / 3, rel=1e-5)
    assert rf.solve_buckling(against).critical_load_factor == approx(PI**2 / 8, rel=1e-5)


@pytest.mark.parametrize(
    "load, critical",
    [
        (lambda size: rf.PointLoad(ROD.end, (-size, 0, 0), frame="section"), 20.05),
        (lambda size: rf.DistributedLoad((-size, 0, 0), frame="section"), 40.05),
    ],
    ids=["Beck", "Leipholz"],
)
def test_flutter_under_a_follower_load(load, critical):
    below, above = (
        rf.solve_modes(rf.Model(ROD, supports=WALL, loads=load(critical + step), planar=True), 2).growth_rates
        for step in (-0.01, 0.01)
    )
    assert abs(below).max() < 1e-6 and above.max() > 1e-2


def test_a_follower_pressure_holds_an_arc():
    # A tension N on a curvature k balances an outward pressure N k.
    ends = rf.PointLoad(ROD.end, force=(3, 0, 0), moment=(0, 0, 2), frame="section")
    pressure = rf.DistributedLoad((0, -6, 0), frame="section")
    result = rf.solve_static(rf.Model(ROD, supports=WALL, loads=[ends, pressure], planar=True))
    assert tip(result) == approx([np.sin(2) / 2, (1 - np.cos(2)) / 2, 0], abs=1e-6)


def test_a_double_root_buckles_onto_the_elastica():
    path = rf.follow_path(cantilever(ROD, force=(-1, 0, 0)), switch=True, until=4.65055974)
    assert path.critical_load_factor == approx(PI**2 / 4, rel=1e-5)
    assert (tip(path)[0], np.hypot(*tip(path)[1:])) == approx((0.12315997, 0.80317099), abs=1e-6)


def test_a_neutral_spin_is_not_buckling():
    supports = [rf.Pin(ROD.start), rf.Support(ROD.end, ("y", "z"))]
    result = rf.solve_buckling(rf.Model(ROD, supports=supports, loads=rf.PointLoad(ROD.end, (-1, 0, 0))))
    assert result.critical_load_factor == approx(PI**2, rel=1e-5)


def test_nothing_moves_after_an_equilibrium():
    rod = beam(inertia=rf.Inertia(1.0, (2e-4, 1e-4, 1e-4)))
    model = cantilever(rod, force=(0, 2, 1), moment=(0.3, 0, 0))
    rest = rf.solve_static(model)
    run = rf.simulate(model, 1.0, start=rest)
    assert abs(run.rod().position() - rest.rod().position()).max() < 1e-9


@pytest.mark.parametrize("force", [0.0, 1e-12, 1e-7])
def test_linearised_matrices(force):
    load, muscle = rf.PointLoad(ROD.end, (0, force, 0)), rf.Curvature((0, 0, 0))
    model = rf.Model(ROD, supports=WALL, actuators=muscle, loads=[load, rf.Drag(2.0, 5.0)], planar=True)
    linear = rf.linearize(model, [(load, "force", 1), (load, "moment", 2), (muscle, "curvature", 2)])
    end = 3 * linear.equilibrium.layout.rods["rod"].nodes[-1, -1]
    response = spsolve(linear.stiffness.tocsc(), linear.inputs.toarray())[[end, end + 2]]
    assert response == approx(np.array([[1 / 2, 1, 1], [1 / 3, 1 / 2, 1 / 2]]), rel=1e-4)
    sideways = np.resize([0, 0, 1], linear.mass.shape[0])
    assert [sideways @ matrix @ sideways for matrix in (linear.mass, linear.damping)] == approx([1, 5])


@pytest.mark.parametrize("small", [0.0, 1e-12])
@pytest.mark.parametrize("unit", [1e-12, 1.0, 1e12])
def test_an_input_column_beside_a_large_load(small, unit):
    rod = beam(unit * np.array([1e4, 1e4, 1e4, 1, 1, 1]))
    model = cantilever(rod, planar=True, force=(small * unit, 2 * unit, 0))
    column = rf.linearize(model, [(model.loads[0], "force", 0)]).inputs.toarray()[:, 0]
    assert np.sort(abs(column))[-2:] == approx([0, 1], abs=1e-5)


@pytest.mark.parametrize("small", [0.0, 1e-12])
@pytest.mark.parametrize("unit", [1e-12, 1.0, 1e12])
def test_an_actuator_column_on_a_bent_rod(small, unit):
    rod, muscle = beam(unit * np.array([1e4, 1e4, 1e4, 1, 1, 1])), rf.Stress((0, 0, small * unit))
    load = rf.PointLoad(rod.end, moment=(0, 0, unit))
    model = rf.Model(rod, supports=WALL, actuators=muscle, loads=load, planar=True)
    linear = rf.linearize(model, [(muscle, "moment", 2)])
    end = 3 * linear.equilibrium.layout.rods["rod"].nodes[-1, -1]
    assert linear.inputs.toarray()[end, 0] == approx(-1, rel=1e-5)


@pytest.mark.parametrize("elements", [4, 16])
def test_a_round_cantilever_does_not_buckle_sideways(elements):
    rod = beam((1e6, 1e6, 1e6, 1, 1, 1), elements=elements, degree=3)
    with pytest.raises(rf.SolveError, match="no buckling"):
        rf.solve_buckling(cantilever(rod, force=(0, 1, 0)))
