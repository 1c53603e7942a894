"""DOLFINx assembles `discretize`'s forms to the numbers of rodfem's own kernels."""

import dolfinx
import dolfinx.fem.petsc
import numpy as np
import pytest
import ufl
from jobs import on_ranks
from petsc4py import PETSc
from pytest import approx

import rodfem as rf

QUICK = {"cffi_extra_compile_args": ["-O0"]}
ROD = rf.Rod(
    rf.Shape.from_curvature(1.0, (0.3, 0.2, 0.5), start=(0, 0, 0.02)),
    rf.Ellipse("0.03 - 0.01*s", 0.02),
    rf.Elastic(1e5, density=1e3, viscosity=1e3),
    elements=2,
    degree=2,
    velocity=("0.1*s", 0.2, -0.1),
    angular_velocity=(0.3, "s", 0.1),
)
FLAT = rf.Rod.straight(
    1.0, rf.Circle(0.03), rf.Elastic(1e5, density=1e3), elements=2, degree=2, velocity=("0.1*s", 0.2, 0)
)
BESIDE = {"offset": ("0.01*(1 + s)", 0.005)}


def heat(section, temperature, test):
    warming = rf.Dt(temperature) + section.strain_rate[2] + section.velocity[0] * temperature
    return warming * test + (1 + temperature**2) * rf.Ds(temperature) * rf.Ds(test)


def swelling(section, temperature, a):
    return rf.wrench(moment=(0, 0, 0.01 * temperature * a))


def quartic(strain, stiffness):
    return 0.5 * ufl.dot(strain, stiffness * strain) + 0.01 * strain[2] ** 4


MODELS = {
    "actuators": rf.Model(
        ROD,
        actuators=[
            rf.Stress((0.01, "0.01*s", 0), (1, 0, "t"), max_force=5.0),
            rf.Curvature((0, "s*t", 1)),
            rf.TravelingWave(2.0, 1.0, 0.3),
            rf.PiecewiseCurvature([0, 1, 0.5]),
            rf.StrainFeedback(0.3, 0.1),
            rf.GravityFeedback(0.5),
            rf.Proprioception(0.2),
            rf.StressGradient(moment=(0, 0.01, 0)),
            rf.Stiffening("1 + t"),
            rf.Tendon(0.5, **BESIDE),
            rf.PressureChamber(1e3, 1e-4, **BESIDE),
        ],
        supports=[rf.Clamp(ROD.start, rotation=(0, "t", 0)), rf.KnifeEdge(ROD.end)],
    ),
    "loads": rf.Model(
        ROD,
        loads=[
            rf.Gravity(),
            rf.PointLoad(ROD.end, (1, 2, 3), (0.1, 0, 0), frame="section"),
            rf.DistributedLoad((0, "s", 0)),
            rf.Magnetic((1, 0, 0), (0, 0.1, 0)),
            rf.RotatingFrame((0, 0, 1)),
            rf.Drag(1, 2, 0.1),
            rf.Fluid(viscosity=1.0, density=500.0, flow=(0.1, 0, 0)),
        ],
        bodies=rf.RigidBody(ROD.at(0.5), 0.1, (1e-3, 2e-3, 2e-3), (0, 0.01, 0)),
    ),
    "ground": rf.Model(FLAT, loads=rf.Ground(0.1, 0.2, 0.3, height=-0.0303, slope=(0, 0.1))),
    "states": rf.Model(
        FLAT,
        laws=[rf.Growth("1 + t*s"), rf.Creep(0.5), rf.Plasticity(1e-3), rf.StoredEnergy(quartic)],
        actuators=[
            rf.HillMuscles(0.3, 0.6, peak_force=1.0, offset=(0.01, 0)),
            rf.Actuator(swelling, states={"a": rf.InternalState(lambda section, a: 1 - a)}),
        ],
        loads=rf.Friction(0.1, 0.2, 0.3),
        fields=rf.Field("temperature", heat, initial="s"),
    ),
}


def assembled(form):
    vector = dolfinx.fem.assemble_vector(form)
    return vector.array.copy()


def dense(matrix):
    return matrix.convert("dense", PETSc.Mat()).getDenseArray().copy()


@pytest.mark.parametrize("name", MODELS)
def test_every_local_term_has_the_kernels_residual_and_jacobian(name):
    problem, random = rf.discretize(MODELS[name], step=0.1), np.random.default_rng(1)
    x, T = problem.state.x.array, dense(problem.tangent_map())
    nodal = [part for part in problem.spaces if part in ("displacement", "temperature")]
    at_points = np.setdiff1d(
        np.arange(len(x)), np.concatenate([problem.spaces[part].dofmap.list.ravel() for part in nodal])
    )
    x += 0.02 * T @ random.standard_normal(T.shape[1])
    x[at_points] = 0.01 * random.uniform(size=len(at_points))
    # Back on to the group: unit quaternions, with dual parts orthogonal to them.
    Q = x[problem.spaces["displacement"].dofmap.list].reshape(-1, problem.spaces["displacement"].value_size)
    real, dual = np.split(Q / np.linalg.norm(Q[:, : Q.shape[1] // 2], axis=1, keepdims=True), 2, axis=1)
    dual -= (Q.shape[1] == 8) * (real * dual).sum(axis=1, keepdims=True) * real
    x[problem.spaces["displacement"].dofmap.list] = np.hstack([real, dual]).reshape(2, -1)

    here, T = x.copy(), dense(problem.tangent_map())
    residual = assembled(dolfinx.fem.form(problem.residual, jit_options=QUICK))
    ours = problem.assemble().array.copy()
    assert T.T @ residual == approx(ours, abs=1e-11 * abs(ours).max())

    # Its action compiles much sooner than the matrix does.
    direction = dolfinx.fem.Function(problem.space)
    action, columns = dolfinx.fem.form(ufl.action(problem.jacobian, direction), jit_options=QUICK), []
    for direction.x.array[:] in np.eye(len(x)):
        columns.append(assembled(action))
    J, matrix = np.transpose(columns), dense(problem.ksp.getOperators()[0])
    own = J[np.ix_(at_points, at_points)]
    own -= np.diag(abs(own).max(axis=1, initial=0) < 1e-12)  # a multiplier is eliminated by its penalty
    twist = random.standard_normal(T.shape[1])
    change = T @ twist
    change[at_points] = -np.linalg.solve(own, J[at_points] @ change)
    maps = []
    for x[:] in (here - 1e-6 * T @ twist, here + 1e-6 * T @ twist):
        maps.append(dense(problem.tangent_map()))
    theirs = T.T @ J @ change + (maps[1] - maps[0]).T @ residual / 2e-6
    assert theirs == approx(matrix @ twist, rel=1e-7, abs=1e-10 * abs(theirs).max())


def on_any_ranks():
    problem = rf.discretize(MODELS["ground"], step=0.1)
    vector = dolfinx.fem.petsc.assemble_vector(dolfinx.fem.form(problem.residual, jit_options=QUICK))
    vector.ghostUpdate(PETSc.InsertMode.ADD, PETSc.ScatterMode.REVERSE)
    ours = problem.assemble()
    theirs = ours.duplicate()
    problem.tangent_map().multTranspose(vector, theirs)
    return [(theirs - ours).norm(), ours.norm()]


def test_the_forms_agree_on_any_ranks():
    gap, size = on_ranks(3, on_any_ranks)
    assert gap < 1e-11 * size and size == approx(on_any_ranks()[1])


@pytest.mark.parametrize(
    ("parts", "words"),
    [
        ({"actuators": rf.Proprioception(1.0, shift=0.1)}, "Proprioception couples places"),
        ({"loads": rf.Sphere((0, 1, 0), 0.1)}, "Sphere couples places"),
    ],
)
def test_a_term_that_is_no_integral_is_refused_by_name(parts, words):
    with pytest.raises(rf.InputError, match=words):
        rf.discretize(rf.Model(FLAT, **parts)).residual  # noqa: B018
