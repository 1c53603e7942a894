"""PETSc's options reach the solver of the whole system, and may replace it."""

from contextlib import contextmanager

import numpy as np
import pytest
from jobs import launch, on_ranks
from pytest import approx

import rodfem as rf
from rodfem.parallel import communicator

ROD = rf.Rod.straight(1.0, rf.Circle(0.01), rf.Elastic(1e8, density=1e3), elements=5)
MODEL = rf.Model(ROD, supports=rf.Clamp(ROD.start), loads=rf.Gravity())
SOLVERS = {
    "mumps": {"ksp_type": "preonly", "pc_type": "lu", "pc_factor_mat_solver_type": "mumps"},
    "gmres": {"ksp_type": "gmres"},
    "schwarz": {"ksp_type": "gmres", "pc_type": "asm", "sub_pc_type": "lu", "ksp_gmres_restart": 200},
}


@contextmanager
def options(values):
    communicator()
    from petsc4py import PETSc

    database = PETSc.Options("rodfem_")
    for name, value in values.items():
        database[name] = value
    try:
        yield
    finally:
        for name in values:
            del database[name]


def answers():
    def build(p):
        return rf.Model(ROD, supports=rf.Clamp(ROD.start), loads=rf.Gravity((0, 0, p["g"])))

    return [
        rf.simulate(MODEL, 0.1).position(ROD.end)[-1, 2],
        rf.solve_static(MODEL).position(ROD.end)[-1, 2],
        rf.solve_modes(MODEL, 1).angular_frequencies[0],
        rf.gradient(build, {"g": -9.81}, "rod.end.z").gradient["g"],
    ]


def by_each_solver():
    found = []
    for values in SOLVERS.values():
        with options(values):
            found.append(answers())
    return found


@pytest.mark.parametrize("ranks", [1, 3])
def test_another_solver_gives_the_same_answers(ranks):
    found = by_each_solver() if ranks == 1 else on_ranks(ranks, by_each_solver)
    np.testing.assert_allclose(found, [answers()] * len(SOLVERS), rtol=1e-6)


def test_a_solver_that_diverges_is_a_solve_error():
    with options({"ksp_type": "richardson", "pc_type": "none", "ksp_max_it": 3}):
        for solve in (rf.solve_static, lambda model: rf.simulate(model, 0.1)):
            with pytest.raises(rf.SolveError, match="KSP richardson with PC none stopped with DIVERGED"):
                solve(MODEL)
    with options({"ksp_type": "guess"}), pytest.raises(rf.InputError, match="guess"):
        rf.solve_static(MODEL)


def test_options_on_a_command_line_show_the_solver():
    code = (
        "import sys, rodfem as rf; sys.argv += ['-rodfem_ksp_view']; "
        "rod = rf.Rod.straight(1.0, rf.Circle(0.01), rf.Elastic(1e8, density=1e3), elements=5); "
        "rf.solve_static(rf.Model(rod, supports=rf.Clamp(rod.start), loads=rf.Gravity()))"
    )
    shown = launch(2, code).stdout
    assert "KSP Object: (rodfem_) 2 MPI processes" in shown and "block elimination" in shown


def products():
    """The operator's product undoes the solve, whether or not it has entries."""
    from rodfem.analyses.equilibrium import Equilibrium

    equilibrium = Equilibrium(MODEL, None, None)
    equilibrium.newton.direction(fresh=True)
    gaps = []
    for ksp in (equilibrium.system.solver.ksp, rf.discretize(MODEL).ksp):
        x, b = ksp.getOperators()[0].createVecs()
        b.array[:] = np.cos(np.arange(*b.getOwnershipRange()))
        ksp.solve(b, x)
        gaps.append((ksp.getOperators()[0] * x - b).norm() / b.norm())
    return gaps


def test_the_operator_is_a_mat():
    assert products() + on_ranks(3, products) == approx([0] * 4, abs=1e-7)
