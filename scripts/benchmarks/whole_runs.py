"""`rodfem run --out` on large models, from launch to exit: time and peak memory on one rank and on two.

python -m scripts.benchmarks.whole_runs [speed] [growth] [agreement]
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

BODY = """section = { shape = "circle", radius = 0.01 }
material = { youngs_modulus = 1e7, density = 1000, viscosity = 1e4 }
"""
DRAG = '[[load]]\nkind = "drag"\ntangential = 1\nnormal = 2\n'
GRAVITY = '[[load]]\nkind = "gravity"\n'


def _rod(name, length, elements, start=(0, 0, 0), tangent=(1, 0, 0)):
    place = f"start = {list(start)}\ntangent = {list(tangent)}\nnormal = [0, 0, 1]\n"
    return f'[[rod]]\nname = "{name}"\nlength = {length}\nelements = {elements}\n{place}{BODY}'


def _wave(phase=0.0, rod="rod"):
    curvature = f"min(1, 5*t) * sin(2*pi*(s - t) + {phase})"
    return f'[[actuator]]\nkind = "curvature"\nrod = "{rod}"\ncurvature = [0, "{curvature}", 0]\n'


def _clamp(rod):
    return f'[[support]]\nkind = "clamped"\nat = "{rod}.start"\n'


def _analysis(duration, step=None):
    return f'[analysis]\nkind = "dynamic"\nduration = {duration}\n' + (f"step = {step}\n" if step else "")


def rod(elements):
    return _rod("rod", elements / 8, elements) + _wave() + DRAG + _analysis(0.4, 0.02)


def cilia(count):
    parts = (
        _rod(f"c{i}", 1.0, 8, (0, i, 0)) + _wave(i / 10, f"c{i}") + _clamp(f"c{i}") for i in range(count)
    )
    return "".join(parts) + DRAG + _analysis(0.4, 0.02)


def pile(count):
    """Four crossed layers of short rods, in no order, fall into one broad pile."""
    random, parts, side = np.random.default_rng(0), [], int(np.ceil((count / 16) ** 0.5))
    for i in random.permutation(count):
        patch, (layer, row) = i // 16, divmod(i % 16, 4)
        angle = np.pi / 2 * (layer % 2) + random.uniform(-0.03, 0.03)
        along, across = np.array([[np.cos(angle), np.sin(angle), 0], [-np.sin(angle), np.cos(angle), 0]])
        place = 0.24 * np.array([*divmod(patch, side), 0]) + [0.12 * (layer // 2), 0.12 * (layer // 2), 0]
        middle = place + 0.06 * (row - 1.5) * across + [0, 0, 0.012 + 0.025 * layer]
        parts.append(_rod(f"r{i}", 0.21, 3, (middle - 0.105 * along).tolist(), along.tolist()))
    contact = '[[load]]\nkind = "ground"\nforward = 0.3\n[[load]]\nkind = "rod_contact"\nfriction = 0.3\n'
    return "".join(parts) + GRAVITY + contact + _analysis(0.1)


def lattice(side):
    """A square net of rods that are welded where they cross, held along one edge."""
    parts = []
    for i in range(side):
        parts += [
            _rod(f"x{i}", (side - 1) / 10, 2 * (side - 1), (0, i / 10, 0)),
            _rod(f"y{i}", (side - 1) / 10, 2 * (side - 1), (i / 10, 0, 0), (0, 1, 0)),
            _clamp(f"x{i}"),
        ]
        for j in range(side):
            between = f'{{ rod = "x{i}", s = {j / 10} }}, {{ rod = "y{j}", s = {i / 10} }}'
            parts.append(f'[[joint]]\nkind = "rigid"\nbetween = [{between}]\n')
    return "".join(parts) + GRAVITY + DRAG + _analysis(0.2, 0.01)


CASES = {rod: 20_000, cilia: 2_000, pile: 200, lattice: 40}


def launch(text, ranks):
    """Wall seconds, the largest peak of a rank's memory in MB, and the summary."""
    with tempfile.TemporaryDirectory() as folder:
        (scenario := Path(folder, "model.toml")).write_text(text)
        command = ["mpirun", "-n", str(ranks), sys.executable, "-m", __spec__.name, "--rank", folder]
        before = time.perf_counter()
        subprocess.run([*command, str(scenario)], check=True, capture_output=True, timeout=3600)
        seconds, peaks = time.perf_counter() - before, Path(folder).glob("peak *")
        summary = json.loads(Path(folder, "out", "summary.json").read_text())
        return seconds, max(int(path.read_text()) for path in peaks) / 1e3, summary


def one_rank(folder, scenario):
    import os
    import resource

    from rodfem.cli import main

    status = main(["run", scenario, "--out", f"{folder}/out", "--json"])
    Path(folder, f"peak {os.getpid()}").write_text(str(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss))
    return status


def speed():
    for case, size in CASES.items():
        launch(case(4), 2)
        one, two = np.min([[launch(case(size), ranks)[:2] for ranks in (1, 2)] for _ in range(2)], axis=0)
        print(
            f"| {case.__name__} {size:,} | {one[0]:.1f} s | {two[0]:.1f} s | {one[0] / two[0]:.2f} | "
            f"{one[1]:.0f} MB | {100 * two[1] / one[1]:.0f} % |",
            flush=True,
        )


def growth():
    for case, size in ((cilia, 400), (pile, 100)):
        few, many = (launch(case(count), 1) for count in (size, 10 * size))
        setup = 1e3 * (many[2]["timing"]["setup"] - few[2]["timing"]["setup"]) / (9 * size)
        print(
            f"{case.__name__}: {few[0]:.1f} s, and {many[0]:.1f} s for ten times; set-up {setup:.2f} ms a rod"
        )


def agreement():
    for case, size in ((rod, 400), (cilia, 50), (pile, 50), (lattice, 8)):
        found = []
        for ranks in (1, 2, 3, 8):
            rods = launch(case(size), ranks)[2]["samples"][-1]["rods"]
            found.append([own["positions"] for own in rods.values()])
        print(f"{case.__name__} {size}: ranks differ by {abs(np.array(found) - found[0]).max():.0e} m")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--rank"]:
        sys.exit(one_rank(*sys.argv[2:]))
    for part in (speed, growth, agreement):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
