"""The parts of rods.py that time one feature on one core."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import rodfem as rf
from scripts.benchmarks import peer_models

DEMOS = Path(rf.__file__).parent / "demos"


def cpu_seconds(work, repeats=3):
    """The least of some runs, after one that compiles."""
    work()
    spent = []
    for _ in range(repeats):
        before = time.process_time()
        work()
        spent.append(time.process_time() - before)
    return min(spent)


def startup(_out):
    code = (
        "import os, rodfem as rf; "
        f"rf.load_scenario({str(DEMOS / 'snake.toml')!r}).run(progress=lambda t: t and os._exit(0))"
    )
    with tempfile.TemporaryDirectory() as cache:
        spent = []
        for _ in range(4):
            before = time.perf_counter()
            subprocess.run([sys.executable, "-c", code], env=os.environ | {"RODFEM_CACHE": cache}, check=True)
            spent.append(time.perf_counter() - before)
    print(f"first step of the snake: cold {spent[0]:.1f} s, warm {min(spent[1:]):.2f} s")


def statics(_out):
    """The 45° bend; the reference is by shooting."""
    bending = 1e7 / 12
    stiffness = rf.Stiffness(1e7, 5e6, 5e6, bending, bending, bending)
    rod = rf.Rod(rf.Shape.from_curvature(25 * np.pi, (0, 0, 0.01)), stiffness=stiffness, elements=8)
    model = rf.Model(rod, supports=rf.Clamp(rod.start), loads=rf.PointLoad(rod.end, (0, 0, 600)))
    runs = [rf.solve_static(model) for _ in range(3)]
    error = np.linalg.norm(runs[0].position(rod.end) - [47.150439, 15.684801, 53.474859]) / rod.length
    print(f"45° bend: {error:.1e} L in {1e3 * min(run.facts['solve_seconds'] for run in runs):.1f} ms")


def closed_loop(_out, duration=10.0):
    """The planar snake steers for the x axis, 50 times a second.

    Its centre drifts slowly. Its head swings, so steering by that makes jumps that ring the undamped body.
    """
    offsets = {"centre": lambda seen: seen["center_of_mass"][1], "head": lambda seen: seen["head"][0, 1]}
    for name, mesh in (("centre", (6, 4)), ("centre", (16, 3)), ("head", (6, 4))):
        base, steering, offset = peer_models.snake(*mesh), rf.Curvature(), offsets[name]
        model = rf.Model(base.rods, actuators=[*base.actuators, steering], loads=base.loads)
        simulation = rf.Simulation(
            model,
            sensors={"head": rf.PoseSensor(base.rods[0].end)},
            controller=lambda seen, offset=offset, steering=steering: {
                steering: {"curvature": (0, 0, -10 * offset(seen))}
            },
            rate=50,
        )
        seconds = cpu_seconds(lambda sim=simulation: (sim.reset(), sim.advance(duration)), repeats=2)
        steps = simulation.result().facts["steps"]
        print(f"50 Hz on the {name}, mesh {mesh}: {duration / seconds:.1f} times real time, {steps} steps")


def sidewinding(_out):
    from scripts.benchmarks import peers

    scenario = rf.load_scenario(DEMOS / "sidewinding.toml")
    period, lift = scenario.parameters["period"], scenario.parameters["lift"]
    for tolerance in (1e-3, 1e-4):
        run, speed = peer_models.speed(scenario.model, period, 4, tolerance=tolerance)
        print(
            f"sidewinder at tolerance {tolerance:g}: {speed:.5f} m/s, "
            f"{4 * period / run.facts['cpu_seconds']:.1f} times real time"
        )
    peer = peers.elastica_snake(50, 4, lift=lift)
    print(
        f"PyElastica, 50 elements, unable to roll: {peer.speeds[-1]:.5f} m/s, "
        f"{4 * period / peer.cpu_seconds:.1f} times real time"
    )


def saving(_out):
    model = rf.load_scenario(DEMOS / "sidewinding.toml").model
    with tempfile.TemporaryDirectory() as folder:
        keep = {"frame_rate": 50, "out": f"{folder}/run.h5", "overwrite": True, "tolerance": 1e-3}
        bare = cpu_seconds(lambda: rf.simulate(model, 8, times=[8], tolerance=1e-3))
        print(
            f"saving 50 frames a second adds "
            f"{cpu_seconds(lambda: rf.simulate(model, 8, **keep)) / bare - 1:.0%}"
        )
        for duration in (8, 80):
            code = (
                "import rodfem as rf; "
                f"model = rf.load_scenario({str(DEMOS / 'sidewinding.toml')!r}).model; "
                f"rf.simulate(model, {duration}, **{keep!r}); "
                "print(next(line for line in open('/proc/self/status') if 'VmHWM' in line).split()[1])"
            )
            print(
                f"peak memory for {duration} s: "
                f"{int(subprocess.check_output([sys.executable, '-c', code])) / 1e3:.0f} MB"
            )


def gradient(_out, duration=20.0):
    """The snake's advance, in the 100 spline coefficients of its wave's envelope."""
    base = peer_models.snake(16, 3)

    def build(p):
        wave = rf.TravelingWave(0.0035, 0.35, 2.0, envelope=list(p.values()), quantity="moment")
        return rf.Model(base.rods, actuators=wave, loads=base.loads)

    start = {f"c{i}": 1.0 for i in range(100)}
    forward = cpu_seconds(lambda: rf.simulate(build(start), duration, times=[duration]))
    both = cpu_seconds(lambda: rf.gradient(build, start, "center_of_mass.x", duration))
    print(
        f"gradient in 100 parameters: {both:.2f} s, "
        f"which is {both / forward:.1f} forward runs of {forward:.2f} s"
    )
