"""What a step sends, counted on the first rank.

mpirun -n 8 python -m scripts.benchmarks.messages
"""

import sys
from collections import Counter

from mpi4py import MPI

import rodfem as rf
from rodfem.analyses.stepping import Stepper
from rodfem.fem.nodes import NodeMap
from rodfem.solvers.elimination import Elimination
from scripts.benchmarks import whole_runs

calls, sent = Counter(), Counter()


def counting(owner, name, kind, size):
    method = getattr(owner, name)

    def counted(self, *arguments, **keywords):
        calls[kind] += 1
        sent[kind] += size(self, *arguments)
        return method(self, *arguments, **keywords)

    setattr(owner, name, counted)


def ghost_bytes(node_map, values):
    """Of the nodes that this rank has as ghosts."""
    return values[node_map.owned :].nbytes


def tree_bytes(elimination, power):
    """Received by this rank, which takes part at every level."""
    counts = (len((merger.nodes, merger.places)[power - 1][1]) for merger in elimination.mergers)
    return 8 * elimination.block**power * sum(counts)


def main():
    for module in [module for name, module in sys.modules.items() if name.startswith("rodfem.")]:
        for name in vars(module).keys() & {"summed", "largest"}:
            counting(module, name, "reductions", lambda _, array: array.nbytes)
    for name in ("accumulate", "update_ghosts"):
        counting(NodeMap, name, "exchanges with neighbours", ghost_bytes)
    counting(Elimination, "factor", "factorisations", lambda self: tree_bytes(self, 2))
    counting(Elimination, "solve", "solves", lambda self, *_: tree_bytes(self, 1))
    comm, steps = MPI.COMM_WORLD, 10
    for case, size in (
        (whole_runs.rod, 800),
        (whole_runs.cilia, 80),
        (whole_runs.lattice, 16),
        (whole_runs.pile, 128),
    ):
        scenario = rf.Scenario(case(size))
        stepper = Stepper(scenario.model, 0.4, step=scenario.analysis.settings.get("step"), comm=comm)
        while stepper.time < 0.04:
            stepper.advance(0.4)
        calls.clear()
        sent.clear()
        for _ in range(steps):
            stepper.advance(0.4)
        if not comm.rank:
            counts = (
                f"{count / steps:g} {kind} ({sent[kind] / count:,.0f} bytes each)"
                for kind, count in calls.items()
            )
            print(f"{case.__name__} {size}:", "; ".join(counts), flush=True)


if __name__ == "__main__":
    main()
