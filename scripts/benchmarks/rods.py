"""Time rodfem, beside PyElastica and Exudyn where they can run the same case.

    python -m scripts.benchmarks.rods [PART ...] [--out DIR]

Run it on an idle machine. It prints the rows of docs/performance.md, and draws work-precision diagrams.
"""

import argparse
import dataclasses
import warnings
from pathlib import Path

import numpy as np

import rodfem as rf
from scripts.benchmarks import features, peer_models, scale

#: PyElastica's element counts, and rodfem's (elements, degree, tolerance), from coarse to fine.
LADDERS = {
    "A": (
        (50, 100, 200, 600),
        ((4, 4, 1e-3), (4, 5, 3e-4), (4, 5, 1e-4), (4, 6, 7e-5), (8, 4, 5e-5), (8, 5, 1e-5)),
    ),
    "B": ((25, 50, 100), ((4, 3, 3e-2), (8, 3, 1e-2), (8, 3, 3e-3), (8, 3, 1e-3), (8, 5, 1e-4))),
    "C": ((25, 50, 85), ((2, 3, 3e-3), (4, 3, 1e-3), (4, 3, 3e-4), (4, 4, 1e-4), (4, 5, 1e-5))),
    "D": ((25, 46), ((4, 3, 3e-3), (8, 3, 3e-4), (8, 3, 1e-4), (8, 3, 6e-5), (8, 5, 1e-5))),
    "snake": ((25, 50, 102), ((4, 3, 1e-2), (6, 3, 3e-3), (6, 4, 3e-3), (8, 4, 1e-3), (8, 4, 1e-4))),
    "F4": ((25, 50, 72), ((4, 3, 1e-2), (8, 3, 1e-2), (8, 4, 1e-2), (8, 4, 1e-3), (8, 5, 1e-4))),
}
#: Exudyn's elements and steps.
EXUDYN_SIZES = ((10, 100), (25, 200), (48, 380))


def ours(case, elements, degree, tolerance):
    """The error, and the least stepping CPU time of three runs."""

    def once():
        if case in "ABCD":
            return peer_models.run_benchmark(case, elements, degree, tolerance=tolerance)
        name = {"snake": "snake", "F4": "flag4"}[case]
        published = peer_models.CASES["published"][name]
        model = (
            peer_models.snake(elements, degree)
            if case == "snake"
            else peer_models.flagellum(name, elements, degree, stretching=True)
        )
        run, speed = peer_models.speed(model, published["parameters"]["P"], tolerance=tolerance)
        return run, abs(speed / published["reference_speed"]["simo_reissner"] - 1)

    runs = [once() for _ in range(3)]
    return runs[0][1], min(run.facts["cpu_seconds"] for run, _ in runs)


def theirs(case, elements):
    from scripts.benchmarks import peers

    if case in "ABCD":
        return peers.elastica_benchmark(case, elements)
    return (
        peers.elastica_snake(elements, 3)
        if case == "snake"
        else peers.elastica_flagellum("flag4", elements, 3)
    )


def quickest(run, *arguments):
    """A peer's least time of three runs, as ours is, with the start-up of the first."""
    runs = [run(*arguments) for _ in range(3)]
    return dataclasses.replace(runs[0], cpu_seconds=min(found.cpu_seconds for found in runs))


def cost_at(target, points):
    """The cheapest run that reaches the target, or else the finest one, which flatters it."""
    return min(
        (point for point in points if point[0] <= target), key=lambda point: point[1], default=min(points)
    )


def work_precision(out, cases=tuple(LADDERS)):
    import matplotlib.pyplot as plt

    from scripts.benchmarks import peers

    figure, axes = plt.subplots(2, 3, figsize=(11, 6.5), layout="constrained")
    for case, panel in zip(cases, axes.flat):
        target, (counts, settings) = 1e-4 if case in "ABCD" else 1e-3, LADDERS[case]
        runs = {"PyElastica": [quickest(theirs, case, count) for count in counts]}
        if case == "C":
            runs["Exudyn"] = [quickest(peers.exudyn_cantilever, *size) for size in EXUDYN_SIZES]
        curves = {"rodfem": [(*ours(case, *setting), setting) for setting in settings]}
        curves |= {name: [(run.error, run.cpu_seconds) for run in found] for name, found in runs.items()}
        error, seconds, setting = cost_at(target, curves["rodfem"])
        for name, found in runs.items():
            peer_error, peer_seconds = cost_at(target, curves[name])
            print(
                f"| {case} | {setting} | {error:.1e} | {seconds:.3f} s | {name} | {peer_error:.1e} "
                f"| {peer_seconds:.2f} s | {peer_seconds / seconds:.0f}× | "
                f"start-up {found[0].startup_seconds:.1f} s",
                flush=True,
            )
        for name, points in curves.items():
            panel.loglog([point[1] for point in points], [point[0] for point in points], "o-", label=name)
        panel.axhline(target, color="grey", linestyle=":")
        panel.set(
            title=case,
            xlabel="stepping CPU time (s)",
            ylabel="error / L" if case in "ABCD" else "error in speed",
        )
        panel.legend()
    figure.savefig(out / "work_precision.png", dpi=80)


def tolerances(_out):
    """The error over the tolerance, on a mesh too fine to matter."""
    wanted = 10.0 ** -np.arange(3, 8)
    for case in "BCD":
        ratios = [peer_models.run_benchmark(case, 8, 7, tolerance=tol)[1] / tol for tol in wanted]
        print(f"| {case} | " + " | ".join(f"{ratio:.2f}" for ratio in ratios) + " |")


PARTS = {
    "peers": work_precision,
    "tolerance": tolerances,
    "startup": features.startup,
    "statics": features.statics,
    "loop": features.closed_loop,
    "sidewinding": features.sidewinding,
    "saving": features.saving,
    "gradient": features.gradient,
    "size": scale.size,
    "sweep": scale.sweep,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; all if none")
    parser.add_argument("--out", type=Path, default=Path("results"), help="where the diagrams go")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"no part is named {unknown.pop()!r}; choose from {', '.join(PARTS)}")
    options.out.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("ignore", rf.AccuracyWarning)  # the ladders start coarse on purpose
    for name in options.parts or PARTS:
        print(f"## {name}", flush=True)
        PARTS[name](options.out)


if __name__ == "__main__":
    main()
