"""Time the cases of these benchmarks here and at an earlier commit, turn and turn about.

python -m scripts.benchmarks.beside_release [COMMIT [CASE ...]]

A case also gives a figure, such as its error or its speed, by which to see that both found the same.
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


def demo(name):
    """As it is, with its centre's speed between the reported times; or else its elastic energy at the end."""
    scenario = rf.load_scenario(ROOT / "rodfem" / "demos" / f"{name}.toml")

    def run():
        result = scenario.run()
        if len(result) == 1:
            return result.energy.elastic[0]
        return np.linalg.norm(np.diff(result.center_of_mass, axis=0)) / np.ptp(result.times)

    return run


def closed_loop(steering, orders):
    """`orders` are of the centre's sideways distance."""
    base = peer_models.snake(6, 4)
    model = rf.Model(base.rods, actuators=[*base.actuators, steering], loads=base.loads)

    def run():
        sim = rf.Simulation(
            model, controller=lambda seen: {steering: orders(seen["center_of_mass"][1])}, rate=50
        )
        sim.advance(6.0)
        return sim.observe()["center_of_mass"][0]

    return run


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
    "A": lambda: peer_models.run_benchmark("A", 4, 6, tolerance=7e-5)[1],
    "B": lambda: peer_models.run_benchmark("B", 8, 3, tolerance=1e-3)[1],
    "C": lambda: peer_models.run_benchmark("C", 4, 3, tolerance=3e-4)[1],
    "D": lambda: peer_models.run_benchmark("D", 8, 3, tolerance=1e-4)[1],
    "loop of numbers": closed_loop(rf.Curvature(), lambda y: {"curvature": (0, 0, -10 * y)}),
    "loop of arrays": closed_loop(
        rf.PiecewiseCurvature(np.zeros(7)), lambda y: {"values": -y * np.arange(7, 14)}
    ),
    "loop of splines": closed_loop(
        rf.TravelingWave(1.0, 0.35, 2.0), lambda y: {"envelope": -y * np.arange(7, 14)}
    ),
    **{name: demo(name) for name in ("snake", "sidewinding", "pegs", "knot", "plectoneme")},
    "45° bend": bend,
    "gradient": gradient,
    "1,000 elements": large(1, 1000),
    "100 cilia": large(100, 4),
}


def serve():
    """For each name that is read, write the CPU time of that case, and its figure."""
    warnings.simplefilter("ignore")
    for line in sys.stdin:
        before = time.process_time()
        found = CASES[json.loads(line)]()
        print(time.process_time() - before, found if isinstance(found, float) else "nan", flush=True)


def main(commit="ea7c6d2", *names):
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
            return [float(word) for word in server.stdout.readline().split()]

        for name in names or CASES:
            found = [[seconds(server, name) for server in servers]]
            while len(found) < 3 or (len(found) < 30 and np.sum(found, axis=(0, 1))[0] < 8):
                found.append([seconds(server, name) for server in servers])
            (then, before), (now, after) = np.min(found, axis=0)
            print(
                f"| {name} | {then:.3f} s | {now:.3f} s | {then / now:.2f} | {before:.5g} | {after:.5g} |",
                flush=True,
            )
        for server in servers:
            server.communicate()


if __name__ == "__main__":
    serve() if sys.argv[1:] == ["--serve"] else main(*sys.argv[1:])
