"""Non-local Stokes flow, against closed forms."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jobs import on_ranks
from pytest import approx
from scipy.special import elliprd, elliprf, gamma

import rodfem as rf
from rodfem.fem.grid import Grid
from rodfem.kernels.pairs import motions
from rodfem.parallel import communicator
from rodfem.solvers.mobility import Mobility

STIFF = rf.Stiffness(1e8, 1e8, 1e8, 1e4, 1e4, 1e4)


def drift(rods, pushed, force, joints=(), **fluid):
    """A run in which one rod carries a small force, and the speeds that a unit force would give."""
    load = rf.DistributedLoad(1e-4 * np.array(force) / pushed.length, rod=pushed)
    run = rf.simulate(rf.Model(rods, joints=joints, loads=[rf.Stokes(1.0, **fluid), load]), 0.1, step=0.1)
    return run, [1e4 * run.rod(rod).velocity(rod.length / 2)[-1] for rod in run.model.rods]


def test_a_spheroid_has_oberbecks_drag_ever_more_closely():
    e, errors = (1 - 0.02**2) ** 0.5, []
    log = np.log((1 + e) / (1 - e))
    exact = np.array([((1 + e * e) * log - 2 * e) / 16, (2 * e + (3 * e * e - 1) * log) / 32]) / (
        np.pi * e**3
    )
    for elements in (4, 16):
        rod = rf.Rod.straight(
            2.0, rf.Circle("0.02*sqrt(1 - (s - 1)**2) + 1e-7"), stiffness=STIFF, elements=elements
        )
        errors.append(abs(drift(rod, rod, (1, 1, 0))[1][0][:2] / exact - 1).max())
    assert 3 * errors[1] < errors[0] < 5e-3


@pytest.mark.parametrize("axes", [(0.02, 0.002), (0.01, 0.02)])
def test_a_flat_ellipsoid_has_oberbecks_drag(axes):
    section = rf.Ellipse(*(f"{2 * a}*(sqrt(1 - (s - 1)**2) + 1e-6)" for a in axes))
    rod, squares = rf.Rod.straight(2.0, section, stiffness=STIFF), np.square([1, *axes])
    exact = [3 * elliprf(*squares) + squares[i] * elliprd(*np.roll(squares, 2 - i)) for i in range(3)]
    assert drift(rod, rod, (1, 1, 1))[1][0] == approx(np.array(exact) / (24 * np.pi), rel=1e-3)


def test_a_rectangle_stands_for_the_ellipse_of_its_conformal_map():
    capacity = gamma(0.25) ** 2 / (4 * np.pi**1.5)  # of the unit square
    assert rf.Rectangle(1, 1).flow_sizes(np.zeros(1), 1)[0] == approx([capacity] * 2, rel=1e-6)
    assert rf.Rectangle(1e-7, 1).flow_sizes(np.zeros(1), 1)[0] == approx([0, 0.5], abs=1e-5)


def test_a_thin_ring_along_its_axis():
    ring = rf.Rod(rf.Shape.from_curvature(2 * np.pi, (0, 0, 1)), rf.Circle(0.01), stiffness=STIFF, elements=6)
    speed = drift(ring, ring, (0, 0, 1), rf.Joint(ring.start, ring.end))[1][0][2]
    assert speed == approx((np.log(800) + 0.5) / (8 * np.pi**2), rel=1e-3)


def test_a_rod_has_the_same_drag_when_it_is_cut_into_short_ones():
    def speed(count):
        rods = [
            rf.Rod.straight(
                1 / count,
                rf.Circle(0.01),
                stiffness=STIFF,
                start=(i / count, 0, 0),
                name=str(i),
                elements=6 // count,
            )
            for i in range(count)
        ]
        joints = [rf.Joint(a.end, b.start) for a, b in pairwise(rods)]
        model = rf.Model(rods, joints=joints, loads=[rf.Stokes(1.0), rf.DistributedLoad((1e-4, 1e-4, 0))])
        return rf.simulate(model, 0.1, step=0.1).rod(rods[0]).velocity(0.0)[-1, :2]

    assert speed(6) == approx(speed(1), rel=2e-5)


def distant():
    rods = [
        rf.Rod.straight(1.0, rf.Circle(0.01), stiffness=STIFF, start=(0, y, 0), name=str(y), elements=2)
        for y in (0, 30)
    ]
    run, speeds = drift(rods, rods[0], (1, 1, 0))
    return [*speeds[1][:2], *1e4 * run[-1].flow((0.5, 0, 30))[0, :2]]


def test_distant_rods_and_the_fluid_feel_a_stokeslet_on_any_ranks():
    assert np.array(distant()) * 240 * np.pi == approx([1, 2, 1, 1], rel=2e-3)
    assert on_ranks(3, distant) == approx(distant(), rel=1e-6)


def test_a_wall_slows_a_sphere_as_faxen_says_and_holds_the_fluid_still():
    ball = rf.FreeBody(shape={"kind": "sphere", "radius": 0.1}, mass=0, position=(0, 0, 1))
    run = rf.simulate(
        rf.Model(bodies=ball, loads=[rf.Stokes(1.0, wall=0), rf.PointLoad(ball.at, (1e-3, 0, 1e-3))]), 0.01
    )
    assert 600 * np.pi * run.body(ball).velocity[-1] == approx(
        [1 - 9 / 160 + 1 / 8e3, 0, 1 - 9 / 80 + 1 / 2e3], abs=1e-5
    )
    assert abs(run[-1].flow([(0.3, 0.2, 0), (-2, 1, 0)])).max() < 1e-15
    with pytest.raises(rf.InputError, match="z = -1 is under the wall"):
        run.flow((0, 0, -1))


def test_a_spinning_sphere_stirs_a_rotlet_that_carries_another():
    ball, mote = (
        rf.FreeBody(shape={"kind": "sphere", "radius": a}, mass=0, position=(x, 0, 0), name=str(x))
        for a, x in ((0.5, 0), (0.01, 2))
    )
    loads = [rf.Stokes(1.0), rf.PointLoad(ball.at, moment=(0, 0, 1e-4 * np.pi))]
    run = rf.simulate(rf.Model(bodies=[ball, mote], loads=loads), 0.01)
    assert 1e4 * run.body(ball).angular_velocity[-1] == approx([0, 0, 1], abs=1e-6)
    assert 1e4 * run.body(mote).velocity[-1] == approx([0, 1 / 32, 0], abs=1e-6)
    assert 1e4 * run[-1].flow((0, 0.5, 0))[0] == approx([-0.5, 0, 0], abs=1e-4)


def test_a_spinning_rod_has_the_torque_and_the_flow_of_a_cylinder():
    rod = rf.Rod.straight(2.0, rf.Circle(0.02), stiffness=STIFF, elements=16)
    loads = [rf.Stokes(1.0), rf.DistributedLoad(moment=(4 * np.pi * 0.02**2, 0, 0))]
    run = rf.simulate(rf.Model(rod, loads=loads), 0.1)
    assert run.rod().angular_velocity(1.0)[-1] == approx([1, 0, 0], abs=1e-4)
    assert run[-1].flow((1, 0.1, 0))[0] == approx([0, 0, 0.02**2 / 0.1 / 1.01**0.5], abs=4e-6)


@pytest.mark.parametrize("apart", [0.05, 0.5, 1.5])
def test_a_sphere_moves_with_the_mean_of_the_flow_on_its_surface(apart):
    """Inside another, across it and clear of it, beside a wall."""
    (z, w), turn = np.polynomial.legendre.leggauss(80), np.arange(160)[:, None] * np.pi / 80
    ring = (1 - z * z) ** 0.5
    normals = np.stack(np.broadcast_arrays(ring * np.cos(turn), ring * np.sin(turn), z), -1).reshape(-1, 3)
    source, load = np.array([[[0, 0, 0.8, 0.6]]]), np.array([[[1, -2, 3, 2, 1, -1.5]]])
    center, weights = np.array([0.8 * apart, 0, 0.8 + 0.6 * apart]), np.tile(w, 160) / 320
    flow = motions(np.c_[center + 0.3 * normals, 0 * weights][None], source, load, True)[0, :, 3:]
    mean = np.r_[1.5 / 0.3 * weights @ np.cross(normals, flow), weights @ flow]
    assert motions(np.array([[[*center, 0.3]]]), source, load, True)[0, 0] == approx(mean, rel=1e-4)
    assert abs(motions(np.array([[[apart, 0.4, 0, 0]]]), source, load, True)).ravel()[3:].max() < 1e-15


@settings(max_examples=10, derandomize=True, deadline=None)
@given(
    st.integers(1, 20),
    st.integers(1, 4),
    st.floats(-4, -1.3),
    st.floats(0, 0.1),
    st.sampled_from([None, 0.0]),
)
def test_the_mobility_is_symmetric_and_positive_on_any_mesh(elements, degree, size, gap, wall):
    shapes = [rf.Shape.from_curvature(1.0, (1, 0, k), start=(0, 0, gap)) for k in (5, 5.5)]
    rods = [
        rf.Rod(
            x,
            rf.Circle(f"{10**size}*(1.1 - s)"),
            stiffness=STIFF,
            name=str(i),
            elements=elements,
            degree=degree,
        )
        for i, x in enumerate(shapes)
    ]
    grid = Grid(rf.Model(rods))
    mobility, count = Mobility(grid, rf.Stokes(1.0, wall=wall), 1, communicator()), 6 * grid.node_count
    mobility.spheres.place_at(grid.initial[0])
    loads = np.eye(count).reshape(count, 1, -1, 6) / mobility.scale
    matrix = np.array([mobility.motions(load) / mobility.scale for load in loads]).reshape(count, count)
    assert (
        matrix == approx(matrix.T, abs=1e-10 * matrix.max())
        and np.linalg.eigvalsh(matrix)[0] > -1e-12 * matrix.max()
    )


def test_a_rod_drifts_with_a_flow_that_is_set():
    rod, fluid = rf.Rod.straight(1.0, rf.Circle(0.01), stiffness=STIFF, elements=2), rf.Stokes(1.0)
    simulation = rf.Simulation(rf.Model(rod, loads=fluid))
    simulation.set(fluid, flow=(0, 2, 0))
    simulation.advance(0.1)
    assert simulation.result().position(rod.end)[-1] == approx([1, 0.2, 0], abs=1e-8)
    with pytest.raises(rf.InputError, match="changed with `set`"):
        simulation.result().flow((0, 0, 1))


def test_what_it_cannot_do_is_refused_by_name():
    rod = rf.Rod.straight(1.0, rf.Circle(0.01), stiffness=STIFF, elements=2)
    with pytest.raises(rf.InputError, match="Stokes flow has no sparse linearisation"):
        rf.solve_modes(rf.Model(rod, supports=rf.Clamp(rod.start), loads=rf.Stokes(1.0)))
    with pytest.raises(rf.InputError, match="under the wall"):
        rf.Model(rod, loads=rf.Stokes(1.0, wall=0.5))
    with pytest.raises(rf.InputError, match="centre at z = 0, so it reaches under the wall"):
        rf.Model(
            bodies=rf.FreeBody(shape={"kind": "sphere", "radius": 1}, mass=0), loads=rf.Stokes(1, wall=2)
        )
    with pytest.raises(rf.InputError, match="Stokes load with a background flow"):
        rf.solve_buckling(rf.Model(rod, supports=rf.Clamp(rod.start), loads=rf.Stokes(1.0, flow=(-1, 0, 0))))


def test_the_flow_of_a_result_is_refused_with_another_model():
    def rod(length, elements):
        return rf.Rod.straight(length, rf.Circle(0.01), stiffness=STIFF, elements=elements)

    run, _ = drift([pushed := rod(1.0, 2)], pushed, (0, 1, 0))
    for other in rod(1.0, 1), rod(1.0, 3), rod(2.0, 2):
        with pytest.raises(rf.InputError, match="the model that it was run with"):
            replace(run, model=rf.Model(other, loads=rf.Stokes(1.0))).flow((0, 0, 1))


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"flow": (0, "L", 0)}, "cannot use L"),
        ({"flow_gradient": np.diag([1e-9, 0, 0])}, "trace 1e-09"),
        ({"flow_gradient": ["sin(t)", 0, 0, 0, "sin(t)", 0, 0, 0, 0]}, "incompressible"),
        ({"wall": 0, "flow_gradient": [[0, 0, 0], [0, 0, 0], [1, 0, 0]]}, "crosses the wall"),
        ({"wall": 1, "flow_gradient": np.diag([1, 0, -1])}, "crosses the wall"),
        ({"wall": 0, "flow": (0, 0, "1e-6 * t")}, "crosses the wall at t ="),
    ],
)
def test_a_background_that_no_fluid_can_have_is_refused(given, words):
    with pytest.raises(rf.InputError, match=words):
        rf.Stokes(1.0, **given)


def test_a_background_may_be_rounded_or_hold_only_for_a_while():
    rf.Stokes(1.0, wall=3, flow=(0, 0, 2), flow_gradient=np.diag([0.333, 0.333, -0.667]))
    rf.Stokes(1.0, wall=0, flow=("sqrt(1 - t)", "exp(t)", 0))


@pytest.mark.parametrize("size", [1.0, 1e-6])
def test_what_starts_within_the_wall_is_refused_but_not_what_rests_on_it(size):
    def parts(height):
        place, radius = (0, 0, height * 0.01 * size), 0.01 * size
        yield {"rods": rf.Rod.straight(size, rf.Circle(radius), stiffness=STIFF, start=place)}
        yield {"bodies": rf.FreeBody(shape={"kind": "sphere", "radius": radius}, mass=0, position=place)}

    for sunk, resting in zip(parts(0), parts(1)):
        rf.Model(**resting, loads=rf.Stokes(1.0, wall=0))
        with pytest.raises(rf.InputError, match="the wall at 0.*lift it"):
            rf.Model(**sunk, loads=rf.Stokes(1.0, wall=0))


@pytest.mark.parametrize(("radius", "viscosity"), [(1.0, 1.0), (1e-6, 1e-3), (1e-6, 1e-15)])
def test_a_massless_bead_moves_by_stokes_law_in_any_units(radius, viscosity):
    bead = rf.FreeBody(shape={"kind": "sphere", "radius": radius}, mass=0)
    pull = rf.PointLoad(bead.at, (6 * np.pi * viscosity * radius**2, 0, 0))
    run = rf.simulate(rf.Model(bodies=bead, loads=[rf.Stokes(viscosity), pull]), 1.0)
    assert run.body(bead).velocity[-1, 0] / radius == pytest.approx(1, rel=1e-6)
