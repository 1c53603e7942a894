"""The assembler against DOLFINx: the same UFL, compiled by FFCx and differentiated by UFL."""

import basix.ufl
import dolfinx
import numpy as np
import ufl
from mpi4py import MPI
from rodfem.discrete.tangents import tangents

import rodfem as rf
from rodfem import lie
from rodfem.analyses.equilibrium import Equilibrium
from rodfem.basis import lobatto

DEGREE, STIFFNESS = 2, (30, 20, 25, 1, 2, 3)


def dolfinx_residual(term, tmp_path):
    """A function from nodal twists to the virtual work against each of them, on one unit cell along x."""
    mesh = dolfinx.mesh.create_unit_interval(MPI.COMM_SELF, 1)
    space = dolfinx.fem.functionspace(mesh, basix.ufl.element("Lagrange", "interval", DEGREE, shape=(8,)))
    Q, s, C = dolfinx.fem.Function(space), ufl.SpatialCoordinate(mesh)[0], np.diag(np.roll(STIFFNESS, 3))
    data = {"cell_length": lambda: 1.0, "arm": lambda i: s if i == 0 else 0.0}
    data |= {"frame": lambda *ij: np.eye(3)[ij], "stiffness": lambda *ij: float(C[ij])}
    known = {}
    for symbol, (kind, *rest) in term.roles.items():
        if kind == "slot":
            known[symbol] = Q[rest[1]].dx(0) if rest[0] else Q[rest[1]]
        elif kind == "field" and rest[1] in data:
            known[symbol] = ufl.as_ufl(data[rest[1]](*rest[2]))
    measures = [ufl.replace(measure, known) for measure in term.measures]
    known |= {term.symbol("measure", i): measure for i, measure in enumerate(measures)}
    work = sum(
        ufl.replace(y, known) * ufl.derivative(e, Q, ufl.TestFunction(space))
        for y, e in zip(term.conjugates, measures)
    )
    measure = ufl.dx(mesh, metadata={"quadrature_degree": 2 * DEGREE - 1})
    form = dolfinx.fem.form(
        work * measure, jit_options={"cache_dir": tmp_path, "cffi_extra_compile_args": ["-O0"]}
    )
    order = np.argsort(space.tabulate_dof_coordinates()[:, 0])
    home = np.outer(lobatto(DEGREE + 1)[0], [1, 0, 0])

    def residual(pose):
        nodal = lie.displacement(pose.T[:4], home.T, (home + pose[:, 4:]).T)
        Q.x.array.reshape(-1, 8)[order] = np.transpose(nodal)
        forces = dolfinx.fem.assemble_vector(form).array.reshape(-1, 8)[order]
        return np.transpose(
            [(forces.T * lie.push(twist, (home + pose[:, 4:]).T, nodal)).sum(axis=0) for twist in np.eye(6)]
        )

    return residual


def test_residual_and_tangent_match_dolfinx(tmp_path):
    rod = rf.Rod.straight(1.0, stiffness=rf.Stiffness(*STIFFNESS), elements=1, degree=DEGREE)
    system = Equilibrium(rf.Model(rod), None, MPI.COMM_SELF).system
    system.groups = system.groups[:1]
    residual = dolfinx_residual(system.term_of(system.groups[0].sites[0]), tmp_path)
    random = np.random.default_rng(1).standard_normal((3, DEGREE + 1, 3))
    pose = np.hstack([lie.exp(0.6 * random[0]), 0.1 * random[1]])
    system.state[0] = pose[system.solver.nodes]
    system.assemble(fresh=True)
    assert np.allclose(
        -system.gather(system.solver.vector), residual(pose), rtol=0, atol=1e-12 * abs(residual(pose)).max()
    )

    system.groups[0].take_laws()
    twist = np.hstack([random[2], random[1, ::-1]])
    moved = [
        np.hstack([lie.multiply(lie.exp(h * twist[:, :3]), pose[:, :4]), pose[:, 4:] + h * twist[:, 3:]])
        for h in (-1e-6, 1e-6)
    ]
    expected = (residual(moved[1]) - residual(moved[0])).ravel() / 2e-6
    assert np.allclose(
        tangents(system).matrices[0] @ twist.ravel(), expected, rtol=0, atol=1e-7 * abs(expected).max()
    )
