from functools import cache

import numpy as np
import pytest
from jobs import launch, on_ranks

import rodfem as rf
from rodfem.solvers.system import System
from scripts.benchmarks import peer_models, whole_runs


def branched():
    body = {"section": rf.Circle(0.01), "material": rf.Elastic(1e8, density=1000), "elements": 4}
    trunk = rf.Rod.straight(0.5, name="trunk", **body)
    arms = [
        rf.Rod.straight(0.3, start=(0.5, 0, 0), tangent=(1, y, 0.2), name=f"arm {y}", **body) for y in (-1, 2)
    ]
    joints = [rf.Joint(trunk.end, arm.start) for arm in arms]
    return rf.Model([trunk, *arms], joints=joints, supports=rf.Clamp(trunk.start), loads=rf.Gravity())


def lattice(n):
    """All the rods along x are listed first, so the list's order would cut at every junction."""
    rods, ends = [], {}
    for axis, i, j in np.ndindex(2, n, n + 1):
        start, along = np.roll([i, j], axis), np.eye(2, dtype=int)[axis]
        placed = {"start": (*start, 0), "tangent": (*along, 0), "name": str(len(rods)), "elements": 1}
        rods.append(rf.Rod.straight(1.0, rf.Circle(0.05), rf.Elastic(1e9, density=1000), **placed))
        ends.setdefault(tuple(start), []).append(rods[-1].start)
        ends.setdefault(tuple(start + along), []).append(rods[-1].end)
    joints = [rf.Joint(first, other) for first, *others in ends.values() for other in others]
    return rf.Model(rods, joints=joints, supports=rf.Clamp(rods[0].start), loads=rf.Gravity((0, 0, -1e-6)))


def sparsity():
    solver = System(lattice(12)).solver.elimination
    return len(solver.blocks) / len(solver.order), len(solver.kept)


def test_a_network_is_eliminated_with_little_fill_and_cut_at_few_nodes():
    assert sparsity()[0] < 10
    assert on_ranks(2, sparsity)[1] <= 2 * 13


def net_and_pile():
    net, pile = (rf.Scenario(text).model for text in (whole_runs.lattice(6), whole_runs.pile(48)))
    ends = [rf.simulate(model, 0.03, times=[0.03], step=step) for model, step in ((net, 0.01), (pile, None))]
    shared = len(System(net).solver.elimination.kept)
    return [shared, *(run.data["pose"][0, :, 4:].tolist() for run in ends)]


def test_a_net_and_a_pile_are_dealt_out_by_place():
    (_, *expected), (shared, *found) = net_and_pile(), on_ranks(5, net_and_pile)
    assert shared < 15
    for ours, theirs in zip(expected, found):
        np.testing.assert_allclose(theirs, ours, rtol=0, atol=1e-7 * np.abs(ours).max())


def answers():
    bent, few_cells = rf.solve_static(branched()), peer_models.benchmark("B", elements=2, degree=7)
    found = {
        "snake": rf.simulate(peer_models.snake(6, 4), 2.0, times=[2.0]).rod().position(),
        "fewer cells than ranks": rf.simulate(few_cells, 0.5, times=[0.5]).rod().position(),
        "statics": bent.rod("arm 2").position(),
        "network": rf.solve_static(lattice(8)).rod("143").position()[..., 2],
        "reaction": bent.reaction(),
        "modes": rf.solve_modes(branched(), 5).angular_frequencies,
    }
    return {name: values.tolist() for name, values in found.items()}


serial = cache(answers)


@pytest.mark.parametrize("ranks", [2, 3])
def test_results_do_not_depend_on_the_rank_count(ranks):
    expected = serial()
    for name, values in on_ranks(ranks, answers).items():
        assert abs(np.subtract(values, expected[name])).max() < 1e-8 * abs(np.array(expected[name])).max(), (
            name
        )


def test_an_error_on_one_rank_ends_the_job_with_its_message():
    done = launch(
        2,
        "import rodfem as rf; from scripts.benchmarks import peer_models; from mpi4py import MPI; "
        "rf.simulate(peer_models.snake(), 1.0, "
        "progress=lambda t: MPI.COMM_WORLD.rank and t > 0.1 and {}['lost key'])",
    )
    assert done.returncode and "lost key" in done.stderr
