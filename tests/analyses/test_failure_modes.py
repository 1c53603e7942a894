"""Small inputs that trip the known faults of rod codes."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy.spatial.transform import Rotation

import rodfem as rf
from rodfem.analyses.equilibrium import Equilibrium
from rodfem.analyses.statics import raise_loads
from scripts.benchmarks import peer_models
from scripts.validation.checks import beam, cantilever, tip
from scripts.validation.dynamics import crawler, spaghetti, total_energy
from scripts.validation.statics import BEND_LENGTH, BEND_TIP, arch, bend

PI = np.pi
quick = settings(max_examples=8, derandomize=True, deadline=None)


def bent(rod, force=(0, 0, 600)):
    return rf.solve_static(cantilever(rod, force=force))


def tip_turn(result):
    return Rotation.from_matrix(result.rod().frame()[-1, -1].T).as_rotvec()


@pytest.mark.parametrize("moment", [0, 1e-12, 1e-8, 1e-4])
def test_tiny_rotations(moment):
    result = rf.solve_static(cantilever(beam(), moment=(0, 0, moment)))
    assert tip_turn(result) == approx([0, 0, moment], rel=1e-6, abs=1e-20)


@pytest.mark.parametrize(
    "model",
    [cantilever(beam(), moment=(0, 0, moment)) for moment in (0, 1e-12, 1e-8, 1e-4)]
    + [
        cantilever(bend(), force=(0, 0, 600), frame="section"),
        cantilever(
            beam((1e4, 1e4, 1e4, 100, 100, 100), 10.0, 24), moment=(0, 0, 50 * PI), force=(0, 0, 12.5)
        ),
    ],
)
def test_a_newton_step_squares_the_error(model):
    equilibrium, left = Equilibrium(model, None, None), []
    raise_loads(equilibrium, 1)
    newton, vector = equilibrium.newton, equilibrium.system.solver.vector
    equilibrium.converge()
    equilibrium.accept(1.0)
    # The response to a change of load is a smooth direction in which to disturb the solution.
    probe = replace(model.loads[0], moment=[value.constant + 1 for value in model.loads[0].moment])
    number = model.number_of(model.loads[0])
    equilibrium.system.assembler.replace(number, probe)
    equilibrium.load(1.0)
    newton.direction(fresh=True)
    disturbance = vector / newton.measure()[0]
    equilibrium.system.assembler.replace(number, model.loads[0])
    for size in (1e-3, 1e-4):
        equilibrium.retreat()
        equilibrium.load(1.0)
        newton.direction(fresh=True)
        equilibrium.system.solver.vector[:] = size * disturbance
        for _ in range(2):
            newton.take(1.0)
            newton.direction(fresh=True)
        left.append(newton.measure()[0])
    assert left[1] < left[0] / 70


@pytest.mark.parametrize("angle", [PI, 2 * PI])
def test_no_angle_is_singular(angle):
    counts, across = [], np.array([0, 1, -1]) / 2**0.5
    for turn in (angle - 1e-9, angle, angle + 1e-9):
        result = rf.solve_static(cantilever(beam(), moment=turn * abs(across)))
        assert tip(result) == approx(([np.sin(turn), 0, 0] + (1 - np.cos(turn)) * across) / turn, abs=1e-8)
        counts.append(result.facts["iterations"])
    assert np.ptp(counts) <= 2


def test_an_element_is_never_silently_unwound():
    with pytest.raises(rf.SolveError, match="elements"):
        rf.solve_static(cantilever(beam((1e4, 1e4, 1e4, 2, 2, 2), degree=3), moment=(0, 0, 40 * PI)))


def test_the_sign_of_a_stored_quaternion_does_not_matter():
    model = cantilever(bend(), force=(0, 0, 600))
    result = rf.solve_static(model)
    pose = result.data["pose"].copy()
    pose[:, ::2, :4] *= -1
    flipped = rf.Result(result.layout, {**result.data, "pose": pose}, {}, model)
    heavy = cantilever(replace(bend(), inertia=rf.Inertia(1.0)), force=(0, 0, 600))
    run = rf.simulate(heavy, 1.0, times=[0, 1], start=flipped)
    assert run.energy.elastic == approx(result.energy.elastic[0], rel=1e-10)
    assert tip(run) == approx(tip(result), rel=1e-10)


@pytest.mark.parametrize("steps", [1, 36])
def test_whole_turns_of_a_support_count(steps):
    rod = beam((1e4, 1e4, 1e4, 0.01, 1, 1))
    driven = rf.Clamp(rod.end, rotation=("6*pi*t", 0, 0))
    result = rf.solve_static(
        rf.Model(rod, supports=[rf.Clamp(rod.start), driven]), times=np.linspace(0, 1, steps + 1)
    )
    assert result.reaction(driven)[-1, 0] == approx(0.06 * PI)


def test_a_slender_rod_has_no_spurious_force():
    result, s = bent(bend(0.01), (0, 0, 6e-6)).rod(), np.linspace(0, BEND_LENGTH, 57)
    force = np.einsum("sji,sj->si", result.frame(s)[-1], result.stress(s)[-1, :, 3:])
    assert abs(force / 6e-6 - (0, 0, 1)).max() < 1e-3


@pytest.mark.parametrize("elements", [1, 3])
@pytest.mark.parametrize("degree", [1, 3])
def test_no_hourglass_modes(elements, degree):
    model = rf.Model(beam(elements=elements, degree=degree, inertia=rf.Inertia(1.0, (2e-3, 1e-3, 1e-3))))
    assert (abs(np.linalg.eigvals(rf.linearize(model).stiffness.toarray())) < 1e-6).sum() == 6
    assert (rf.solve_modes(model, 7).angular_frequencies == 0).sum() == 6


@pytest.mark.parametrize(
    "shape",
    [
        rf.Shape.from_curve(lambda u: (u, u**3, 0), (-1, 1)),
        rf.Shape.from_curve(lambda u: (u, 0) if u < 0 else (np.sin(u), 1 - np.cos(u)), (-1, 1)),
        rf.Shape.from_curve(lambda u: (0, 0, u), (0, 1)),
    ],
)
def test_curves_with_no_frenet_frame(shape):
    result = bent(rf.Rod(shape, stiffness=rf.Stiffness(1e4, 1e4, 1e4, 1, 1, 1)), (0, 0, 0))
    binormals = result.rod().frame(np.linspace(0, shape.length, 101))[-1, :, 2]
    assert abs(binormals - binormals[0]).max() < 1e-8
    assert abs(result.energy.elastic[-1]) < 1e-20


def test_a_shuffled_mesh_gives_the_same_bend(tmp_path):
    def solve(labels, cells):
        angles = np.linspace(0, PI / 4, 65)
        nodes = [f"{i} {100 * np.sin(a):.17g} {100 - 100 * np.cos(a):.17g} 0" for i, a in zip(labels, angles)]
        lines = [f"{i} 1 2 1 1 {labels[a]} {labels[b]}" for i, (a, b) in enumerate(cells, 1)]
        text = [
            "$MeshFormat\n2.2 0 8\n$EndMeshFormat\n$Nodes\n65",
            *sorted(nodes),
            "$EndNodes\n$Elements\n64",
        ]
        (tmp_path / "bend.msh").write_text("\n".join([*text, *lines, "$EndElements\n"]))
        (shape,) = rf.read_gmsh(tmp_path / "bend.msh").shapes.values()
        rod = bend(shape=shape)
        root, end = (rod.start, rod.end) if labels[0] < labels[-1] else (rod.end, rod.start)
        model = rf.Model(rod, supports=rf.Clamp(root), loads=rf.PointLoad(end, force=(0, 0, 600)))
        return rf.solve_static(model).position(end)[-1]

    cells, random = np.arange(64)[:, None] + [0, 1], np.random.default_rng(1)
    plain = solve(np.arange(1, 66), cells)
    assert plain == approx(BEND_TIP, abs=1e-6 * BEND_LENGTH)
    labels = random.permutation(65) + 1
    for numbering in (labels, labels[::-1]):
        shuffled = random.permuted(random.permutation(cells), axis=1)
        assert solve(numbering, shuffled) == approx(plain, abs=1e-10 * BEND_LENGTH)


@quick
@given(st.floats(-8, 8))
def test_units_do_not_matter(exponent):
    plain = bent(bend())
    for size in (1e-6, 10**exponent):
        scaled = bent(bend(size=size), (0, 0, 600 * size**2))
        assert tip(scaled) / size == approx(tip(plain), rel=1e-10)
        assert scaled.facts["iterations"] == plain.facts["iterations"]


@quick
@given(st.tuples(*[st.floats(-4, 4)] * 3), st.tuples(*[st.floats(-1e3, 1e3)] * 3))
def test_the_observer_does_not_matter(turn, shift):
    rotation = Rotation.from_rotvec(turn).as_matrix()
    shape = rf.Shape.from_curvature(BEND_LENGTH, (0, 0, 0.01), shift, *rotation.T[:2])
    moved = bent(bend(elements=4, degree=3, shape=shape), 600 * rotation[:, 2])
    assert (tip(moved) - shift) @ rotation == approx(tip(bent(bend(elements=4, degree=3))), rel=1e-9)


def test_a_jump_in_stiffness_stays_sharp():
    rod = beam((1e4, 1e4, 1e4, 1, 1, "table(s, [0.5, 0.5], [1, 100])"), elements=5)
    result = rf.solve_static(cantilever(rod, moment=(0, 0, 1)))
    assert tip_turn(result)[2] == approx(0.505)
    assert result.rod().stress(np.linspace(0, 1, 41))[..., 2] == approx(1)


def test_an_unstable_equilibrium_is_flagged():
    with pytest.warns(rf.AccuracyWarning, match="unstable"):
        assert not rf.solve_static(cantilever(beam(), planar=True, force=(-5, 0, 0))).stable


def test_load_control_stops_at_a_fold():
    with pytest.raises(rf.SolveError, match=r"0\.8973.*limit point"):
        rf.solve_static(arch(1e10, 1000))


def test_a_rod_is_not_squeezed_inside_out():
    with pytest.raises(rf.SolveError, match="inside out"):
        bent(beam((1, 1e4, 1e4, 1e4, 1e4, 1e4)), (-1.5, 0, 0))


def test_material_damping_leaves_rigid_motion_alone():
    run = rf.simulate(spaghetti(retardation=0.05, elements=4), 15.0, times=range(5, 16), tolerance=1e-6)
    assert abs(run.momentum - (50, 0, 0)).max() < 50e-5
    assert abs(run.angular_momentum - run.angular_momentum[0]).max() < 500e-5
    assert (np.diff(total_energy(run)) < 0).all()


def test_actuation_creates_no_momentum():
    run = rf.simulate(crawler([]), 4.0, step=0.02)
    assert run.energy.kinetic.max() > 1e-4
    assert abs(run.center_of_mass - (0.15, 0, 0)).max() < 1e-9
    assert abs(run.angular_momentum).max() < 1e-10


@pytest.mark.parametrize(
    "attempt, cause",
    [
        (lambda: beam((1, 1, 1, 1, 0, 1)), "EI2"),
        (lambda: beam((-1, 1, 1, 1, 1, 1)), "EA"),
        (lambda: bent(beam(), (0, np.nan, 0)), "force"),
        (lambda: rf.Shape.from_points([(0, 0, 0), (1, 0, 0), (1, 0, 0), (2, 1, 0)]), "repeat|same|coincide"),
        (lambda: beam(normal=(2, 0, 0)), "normal"),
        (lambda: rf.solve_static(rf.Model(beam(), loads=rf.PointLoad(beam().end, (0, 1, 0)))), "no support"),
    ],
)
def test_ill_posed_input_is_named(attempt, cause):
    with pytest.raises(rf.InputError, match=cause):
        attempt()


@pytest.mark.filterwarnings("ignore::rodfem.AccuracyWarning")
@pytest.mark.parametrize(
    "degree, meshes", [(1, (16, 32, 64)), (2, (8, 16, 32)), (3, (4, 8, 16)), (4, (3, 6, 12))]
)
def test_order_in_space(degree, meshes):
    exact = tip(bent(bend(elements=16, degree=6)))
    assert exact == approx(BEND_TIP, abs=1e-6)
    errors = [np.linalg.norm(tip(bent(bend(1, elements, degree))) - exact) for elements in meshes]
    assert -np.polyfit(np.log(meshes), np.log(errors), 1)[0] == approx(2 * degree, abs=0.4)


def test_a_steel_wire_swims_at_twenty_steps_a_period():
    area = (1e-4 / 0.005) ** 2
    model = peer_models.benchmark("B", E=2e11, G=2e11 / 2.6, rho=7850, r=1e-4, cn=area, ct=0.1 * area)
    coarse, fine = (rf.simulate(model, 4.0, times=[4.0], step=step) for step in (0.05, 0.0125))
    assert (coarse.facts["steps"], coarse.facts["rejected"]) == (80, 0)
    # The wire whirls near resonance, by up to 2 rad in a step. A false root of one step costs 0.07 L.
    assert abs(coarse.rod().position() - fine.rod().position()).max() < 0.02
