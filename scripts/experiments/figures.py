"""What the experiment scripts share: a figure that is saved where the command line says."""

import argparse
from pathlib import Path

from matplotlib.figure import Figure


def panels(count=1):
    figure = Figure(figsize=(5.2 * count, 3.8), layout="constrained")
    return figure, figure.subplots(1, count)


def main(experiment, name, description):
    """Run `experiment()`, save the figure that it returns, and print its numbers."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--out", type=Path, default=Path("results"), help="where the figure goes")
    folder = parser.parse_args().out
    figure, numbers = experiment()

    from mpi4py import MPI

    if MPI.COMM_WORLD.rank == 0:
        folder.mkdir(parents=True, exist_ok=True)
        figure.savefig(folder / f"{name}.png", dpi=110)
        for label, value in numbers.items():
            print(f"{label}: {value:.6g}")
