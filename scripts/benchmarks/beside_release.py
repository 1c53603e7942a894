"""Time the cases of these benchmarks here and at an earlier commit, turn and turn about.

python -m scripts.benchmarks.beside_release [COMMIT]
"""

import json
import os
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np

import rodfem as rf
from scripts.benchmarks import peer_models

ROOT = Path(__file__).parents[2]


def demo(name, duration, **settings):
    model = rf.load_scenario(ROOT / "rodfem" / "demos" / f"{name}.toml").model
    return lambda: rf.simulate(model, duration, times=[duration], **settings)


def closed_loop():
    base, steering = peer_models.snake(6, 4), rf.Curvature()
    model = rf.Model(base.rods, actuators=[*base.actuators, steering], loads=base.loads)
    orders = lambda seen: {steering: {"curvature": (0, 0, -10 * seen["center_of_mass"][1])}}  # noqa: E731
    rf.Simulation(model, controller=orders, rate=50).advance(6.0)


def bend():
    stiffness = rf.Stiffness(1e7, 5e6, 5e6, *[1e7 / 12] * 3)
    rod = rf.Rod(rf.Shape.from_curvature(25 * np.pi, (0, 0, 0.01)), stiffness=stiffness, elements=8)
    rf.solve_static(rf.Model(rod, supports=rf.Clamp(rod.start), loads=rf.PointLoad(rod.end, (0, 0, 600))))


def gradient():
    base = peer_models.snake(16, 3)

    def build(p):
        wave = rf.TravelingWave(0.0035, 0.35, 2.0, envelope=list(p.values()), quantity="moment")
        return rf.Model(base.rods, actuators=wave, loads=base.loads)

    rf.gradient(build, {f"c{i}": 1.0 for i in range(20)}, "center_of_mass.x", 4.0)


def large(rods, elements):
    body = rf.Circle(0.01), rf.Elastic(1e7, density=1e3)
    parts = [
        rf.Rod.straight(elements / 10, *body, start=(0, i, 0), name=str(i), elements=elements)
        for i in range(rods)
    ]
    model = rf.Model(
        parts, supports=[rf.Clamp(rod.start) for rod in parts], loads=[rf.Drag(1, 2), rf.Gravity()]
    )
    return lambda: rf.simulate(model, 0.08, step=0.01, times=[0.08])


CASES = {
    "A": lambda: peer_models.run_benchmark("A", 4, 6, tolerance=7e-5),
    "B": lambda: peer_models.run_benchmark("B", 8, 3, tolerance=1e-3),
    "C": lambda: peer_models.run_benchmark("C", 4, 3, tolerance=3e-4),
    "D": lambda: peer_models.run_benchmark("D", 8, 3, tolerance=1e-4),
    "planar snake": demo("snake", 10.0),
    "sidewinder": demo("sidewinding", 2.0, tolerance=1e-3),
    "pegs": demo("pegs", 2.0, tolerance=1e-3),
    "closed loop": closed_loop,
    "45° bend": bend,
    "gradient": gradient,
    "1,000 elements": large(1, 1000),
    "100 cilia": large(100, 4),
}


def serve():
    """For each name that is read, write the CPU time of that case."""
    warnings.simplefilter("ignore")
    for line in sys.stdin:
        before = time.process_time()
        CASES[json.loads(line)]()
        print(time.process_time() - before, flush=True)


def main(commit="ea7c6d2", repeats=5):
    with tempfile.TemporaryDirectory() as earlier:
        archive = subprocess.check_output(["git", "archive", commit, "rodfem"], cwd=ROOT)
        subprocess.run(["tar", "x", "-C", earlier], input=archive, check=True)
        command, piped = (
            [sys.executable, "-m", __spec__.name, "--serve"],
            {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE},
        )
        servers = [
            subprocess.Popen(
                command, cwd=home, env=os.environ | {"PYTHONPATH": str(ROOT)}, text=True, **piped
            )
            for home in (earlier, ROOT)
        ]

        def seconds(server, name):
            print(json.dumps(name), file=server.stdin, flush=True)
            return float(server.stdout.readline())

        for name in CASES:
            then, now = np.min(
                [[seconds(server, name) for server in servers] for _ in range(1 + repeats)], axis=0
            )
            print(f"| {name} | {then:.3f} s | {now:.3f} s | {now / then:.2f} |", flush=True)
        for server in servers:
            server.communicate()


if __name__ == "__main__":
    serve() if sys.argv[1:] == ["--serve"] else main(*sys.argv[1:])
