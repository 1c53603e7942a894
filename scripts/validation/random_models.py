"""Whole models drawn from every kind of component, each solved in ways that must agree.

    python -m scripts.validation.random_models [COUNT]

A model is an actuated rod that is joined to a passive one. It is turned, put in other units, has its second
rod cut in two, is resumed from a file, and is run on three ranks. Its ledger must close.
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
import warnings
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyvista
import ufl
from scipy.spatial.transform import Rotation

import rodfem as rf

RADIUS, BENDING, DURATION = 0.04, 0.2, 0.15


class World:
    """Turns plain numbers into those of some axes and units."""

    def __init__(self, seed, turn=(0, 0, 0), units=(1.0, 1.0, 1.0)):
        self.random, self.turn = np.random.default_rng(seed), Rotation.from_rotvec(turn)
        self.L, self.T, self.M = units
        self.F = self.M * self.L / self.T**2

    def draw(self, unit=1.0):
        return unit * self.random.uniform(0.5, 1.0)

    def vector(self, values, unit=1.0):
        return tuple(unit * self.turn.apply(values))

    def any_vector(self, unit):
        return self.vector(self.random.uniform(-1, 1, 3), unit)

    def rising(self, size):
        """A value that rises smoothly from a third of itself."""
        return rf.Formula("a*(2 - cos(t/T))/3", {"a": size, "T": self.T / 20})

    def starting(self, size):
        """A value that rises smoothly from zero."""
        return rf.Formula("a*(1 - cos(t/T))", {"a": size, "T": self.T / 5})

    def beside(self):
        return {"offset": (0.03 * self.L, self.draw(0.01 * self.L)), "rod": "arm"}


def muscle(section, a):
    return section.stiffness * rf.wrench(moment=(0, a / section.length, 0))


def lagging(section, a, goal, lag):
    return (goal - a) / lag


def spreading(section, a, test, k):
    return (rf.Dt(a) - 5 * k * section.s / section.length**3) * test + k * rf.Ds(a) * rf.Ds(test)


def stiffer(strain, stiffness, beta):
    return 0.5 * ufl.dot(strain, stiffness * strain) + beta * strain[1] ** 4


def quadratic(section, c):
    return rf.wrench(force=-c * ufl.sqrt(ufl.dot(section.velocity, section.velocity)) * section.velocity)


def bonded(w, arm):
    """A strip that swells inside the arm, on a mesh of its own."""
    placed = {
        "start": w.vector((0, 0, 0.03), w.L),
        "tangent": w.vector((1, 0, 0)),
        "normal": w.vector((0, 1, 0)),
    }
    strip = replace(
        arm,
        shape=rf.Shape.straight(0.5 * w.L, **placed),
        section=rf.Circle(0.002 * w.L),
        name="strip",
        elements=3,
    )
    swelling = rf.Stress(force=(w.rising(-w.draw(w.F)), 0, 0), rod=strip)
    return {"rods": [strip], "joints": [rf.Bond(arm.start, strip.start)], "actuators": swelling}


#: Each gives arguments of Model, from a world and the first rod.
INSIDE = [
    lambda w, arm: {"actuators": rf.Stress((0, w.rising(w.draw(0.1 * w.F * w.L)), 0), rod=arm)},
    lambda w, arm: {"actuators": rf.Curvature((w.draw(0.3 / w.L), 0, w.rising(0.5 / w.L)), rod=arm)},
    lambda w, arm: {"actuators": rf.TravelingWave(w.draw(1 / w.L), w.L, 0.3 * w.T, rod=arm)},
    lambda w, arm: {"actuators": rf.PiecewiseCurvature([0, w.rising(w.draw(1 / w.L)), 0.2 / w.L], rod=arm)},
    lambda w, arm: {"actuators": rf.StrainFeedback(w.draw(), 0.01 * w.T, (0, 0, 0.5 / w.L), rod=arm)},
    lambda w, arm: {"actuators": rf.GravityFeedback(w.draw(1 / w.L), up=w.vector((0.3, 0.2, 1)), rod=arm)},
    lambda w, arm: {"actuators": rf.Proprioception(w.draw(0.4), 2, shift=0.3 * w.L, rod=arm)},
    lambda w, arm: {"actuators": rf.Proprioception(w.draw(0.4), 2, delay=0.04 * w.T, rod=arm)},
    lambda w, arm: {"actuators": rf.StressGradient((0, 0, w.draw(0.1 * w.F)), rod=arm)},
    lambda w, arm: {"actuators": rf.Stiffening(w.rising(1 + w.draw()), rod=arm)},
    lambda w, arm: {"actuators": rf.Tendon(w.rising(w.draw(3 * w.F)), **w.beside())},
    lambda w, arm: {
        "actuators": rf.Tendon(pull=w.rising(w.draw(0.01 * w.L)), stiffness=300 * w.F, **w.beside())
    },
    lambda w, arm: {"actuators": rf.PressureChamber(w.rising(w.draw(w.F / w.L**2)), w.L**2, **w.beside())},
    lambda w, arm: {
        "actuators": rf.HillMuscles(
            w.draw(), 0.1, peak_force=3 * w.F, activation_time=0.05 * w.T, max_rate=10 / w.T, **w.beside()
        )
    },
    lambda w, arm: {
        "actuators": rf.Actuator(
            muscle, {"goal": w.draw(), "lag": 0.1 * w.T}, {"a": rf.InternalState(lagging)}, rod=arm
        )
    },
    lambda w, arm: {
        "actuators": rf.Actuator(muscle, rod=arm),
        "fields": rf.Field("a", spreading, {"k": w.draw(w.L**2 / w.T)}, fixed={arm.start: 0.0}, rod=arm),
    },
    lambda w, arm: {"actuators": rf.Tendon(w.rising(w.draw(3 * w.F)), friction=0.3, **w.beside())},
    lambda w, arm: {
        "actuators": rf.SegmentCurvature([w.rising(w.draw(1 / w.L)), 0.2 / w.L], (3, 2), rod=arm)
    },
    lambda w, arm: {"laws": rf.StoredEnergy(stiffer, {"beta": w.draw(w.F * w.L**4)}, rod=arm)},
    lambda w, arm: {"laws": rf.Growth(rf.Formula("1 + a*(t/T)**2", {"a": w.draw(), "T": w.T}), rod=arm)},
    lambda w, arm: {"laws": rf.Creep(w.draw(0.1 * w.T), rod=arm)},
    lambda w, arm: {"laws": rf.Plasticity(w.draw(0.05 * w.F * w.L), hardening=0.5, rod=arm)},
    lambda w, arm: {"actuators": rf.Tendon(w.rising(w.draw(w.F)), discs=2, friction=0.3, **w.beside())},
    lambda w, arm: {
        "actuators": rf.Tendon(pull=w.rising(w.draw(0.01 * w.L)), stiffness=300 * w.F, discs=2, **w.beside())
    },
    bonded,
    lambda w, arm: {"supports": rf.Sheath(arm.at(0.5 * w.L), w.starting(0.1 * w.L))},
]
#: Each gives a load. Those from `TOUCHING` on meet a solid, and those from `LEVEL` on know which way is up.
OUTSIDE = [
    lambda w, tip: rf.PointLoad(tip, w.any_vector(0.02 * w.F), w.any_vector(0.01 * w.F * w.L)),
    lambda w, tip: rf.DistributedLoad((0, w.draw(0.02 * w.F / w.L), 0), frame="section"),
    lambda w, tip: rf.Magnetic((w.F, 0, 0), w.any_vector(0.02)),
    lambda w, tip: rf.RotatingFrame(w.any_vector(0.3 / w.T)),
    lambda w, tip: rf.Drag(*(w.draw(w.F * w.T / w.L**2) for _ in range(2))),
    lambda w, tip: rf.Fluid(
        viscosity=w.draw(0.1 * w.F * w.T / w.L**2),
        density=5 * w.M / w.L**3,
        flow=w.any_vector(0.05 * w.L / w.T),
    ),
    lambda w, tip: rf.Load(quadratic, {"c": w.draw(w.M / w.L**2)}, account="drag"),
    lambda w, tip: rf.Stokes(w.draw(0.1 * w.F * w.T / w.L**2), flow=w.any_vector(0.05 * w.L / w.T)),
    lambda w, tip: rf.Sphere(w.vector((w.draw(), 0, -0.142), w.L), 0.1 * w.L, friction=0.2),
    lambda w, tip: rf.Peg(w.vector((w.draw(), 0, -0.142), w.L), 0.1 * w.L, w.vector((0.2, 1, 0))),
    lambda w, tip: rf.Capsule(
        w.vector((w.draw(), -1, -0.142), w.L), w.vector((1, 1, -0.142), w.L), 0.1 * w.L
    ),
    lambda w, tip: rf.Pipe((0, 0, 0), w.L * (RADIUS + w.draw(0.01)), w.vector((1, 0, 0))),
    lambda w, tip: rf.Box(
        w.vector((w.draw(), 0, -0.142), w.L), w.L * np.array([0.3, 2, 0.2]), w.turn.as_rotvec()
    ),
    lambda w, tip: rf.TriangleMesh(
        pyvista.PolyData(
            np.array([w.vector((x, y, -0.042), w.L) for x, y in ((0.5, -2), (4, 0), (0.5, 2))]), [3, 0, 1, 2]
        )
    ),
    lambda w, tip: rf.RodContact(w.draw(0.3)),
    lambda w, tip: rf.Ground(w.draw(0.3), height=-0.041 * w.L),
    lambda w, tip: rf.Friction(w.draw(0.3), gravity=w.L / w.T**2),
    lambda w, tip: rf.Stokes(w.draw(0.1 * w.F * w.T / w.L**2), wall=-0.3 * w.L),
]
TOUCHING, LEVEL = len(OUTSIDE) - 10, len(OUTSIDE) - 3


def kinds(seed):
    return seed % len(INSIDE), (seed + seed // len(INSIDE)) % len(OUTSIDE)


def drawn(seed, cut=False, **axes_and_units):
    """The world, the model and its tip. Successive seeds go through all pairs of the two lists."""
    w, (inside, outside) = World(seed, **axes_and_units), kinds(seed)
    bending, mass = BENDING * w.F * w.L**2, 0.05 * w.M / w.L
    body = {
        "section": rf.Circle(RADIUS * w.L),
        "stiffness": rf.Stiffness(*[500 * w.F] * 3, *[bending] * 3, retardation_time=0.02 * w.T),
        "inertia": rf.Inertia(mass, np.array([2, 1, 1]) * mass * (RADIUS * w.L) ** 2),
        "tangent": w.vector((1, 0, 0)),
        "normal": w.vector((0, 1, 0)),
    }
    pieces = [
        ("arm", 0, 1, 2),
        *([("middle", 1, 0.25, 1), ("tail", 1.25, 0.25, 1)] if cut else [("tail", 1, 0.5, 2)]),
    ]
    rods = [
        rf.Rod.straight(length * w.L, start=w.vector((x, 0, 0), w.L), name=name, elements=count, **body)
        for name, x, length, count in pieces
    ]
    arm, tip, (joint, support, carries) = rods[0], rods[-1].end, w.random.integers([4, 6, 3])
    motor = {"stiffness": w.F * w.L, "target": w.rising(0.01)} if joint == 3 and seed % 2 else {}
    ball = {"shape": {"kind": "sphere", "radius": 0.03 * w.L}} if carries == 2 and outside < LEVEL else {}
    joined = [("rigid",), ("rigid",), ("ball",), ("hinge", w.vector((0, 0, 1)))][joint]
    supports = [[rf.Clamp(arm.start)]] * 3 + [
        [rf.Pin(arm.start)],
        [rf.Clamp(arm.start), rf.KnifeEdge(arm.end)],
        [rf.Clamp(arm.start), rf.Pin(tip, holds=rf.Formula("table(t/T, [0.06, 0.06], [0, 1])", {"T": w.T}))],
    ]
    joints = [rf.Joint(arm.end, rods[1].start, *joined, **motor)]
    joints += [rf.Joint(rods[1].end, rods[2].start)] if cut else []
    loads = [rf.Gravity(w.vector((0, 0, -1), w.L / w.T**2)), OUTSIDE[outside](w, tip)]
    own = INSIDE[inside](w, arm)
    model = rf.Model(
        rods + own.pop("rods", []),
        joints=joints + own.pop("joints", []),
        supports=own.pop("supports", supports[support]),
        bodies=[rf.RigidBody(tip, 0.01 * w.M, np.full(3, 1e-5 * w.M * w.L**2), **ball)] * bool(carries),
        loads=loads,
        **own,
    )
    return w, model, tip, joint < 2 and support < 3


def answers(seed, steady=True, **changes):
    """What each analysis gives, in the plain axes and units."""
    w, model, tip, held = drawn(seed, **changes)

    def plain(result):
        return w.turn.inv().apply(result.position(tip)[-1]) / w.L

    run = rf.simulate(model, DURATION * w.T, tolerance=1e-5)
    ledger = vars(run.energy)
    found = {
        "motion": plain(run),
        "ledger": [ledger["remainder"][-1] / max(1e-9 * w.F * w.L, *(abs(x).max() for x in ledger.values()))],
    }
    if held and steady:
        found["statics"] = plain(rf.solve_static(model))
        smooth = kinds(seed)[1] < TOUCHING and not any(part.remembers for part in model.components)
        fluids = [load for load in model.loads if isinstance(load, rf.Stokes)]
        if smooth and not fluids:
            found["path"] = plain(rf.follow_path(model, until=1.0))
        if smooth and not fluids and not any(part.sensing_delay for part in model.actuators):
            modes = rf.solve_modes(model, 2)
            found["modes"] = np.log(np.hypot(modes.angular_frequencies, modes.growth_rates) * w.T).clip(-5)
    return {name: np.asarray(values).tolist() for name, values in found.items()}


def resumed(seed):
    _, model, tip, _ = drawn(seed)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "run.h5"
        with suppress(KeyboardInterrupt):
            rf.simulate(
                model,
                DURATION,
                tolerance=1e-5,
                out=path,
                progress=lambda t: t > DURATION / 3 and signal.raise_signal(signal.SIGINT),
            )
        return {"motion": rf.resume(path, model).position(tip)[-1].tolist()}


def differences(seed, expected, way, found, allowed):
    # Contact is tested at points, which lie elsewhere on a rod that is cut.
    allowed = max(allowed, 1e-3 * (way == "cut" and kinds(seed)[1] >= TOUCHING))
    gaps = {
        name: abs(np.subtract(values, expected[name])).max()
        for name, values in found.items()
        if name != "ledger"
    }
    return [
        f"seed {seed} {kinds(seed)}, {way}: {name} differs by {gap:.1e}"
        for name, gap in gaps.items()
        if not gap < allowed
    ]


def faults(seed):
    """On one rank; and the plain answers."""
    random, expected = np.random.default_rng([seed, 1]), answers(seed)
    turn = random.uniform(-2, 2, 3) * ([0, 0, 1] if kinds(seed)[1] >= LEVEL else 1)
    ways = {
        "turned": {"turn": turn},
        "rescaled": {"units": 10 ** random.uniform(-6, 3, 3)},
        "cut": {"cut": True},
    }
    found = [
        x
        for way, changes in ways.items()
        for x in differences(seed, expected, way, answers(seed, **changes), 3e-5)
    ]
    found += differences(seed, expected, "resumed", resumed(seed), 1e-7)
    if abs(expected["ledger"][0]) > 0.01 and not any(
        getattr(x, "holds", None) for x in drawn(seed)[1].supports
    ):  # a catch is an impact
        found.append(f"seed {seed} {kinds(seed)}: the ledger is open by {expected['ledger'][0]:.1e}")
    return found, expected


def main(count, first=0):
    found, expected = [], {}
    for seed in range(first, first + count):
        try:
            own, expected[seed] = faults(seed)
        except rf.RodfemError as error:
            own = [f"seed {seed} {kinds(seed)}: {error}"]
        found += own
        print(*own, sep="\n", end="\n" * bool(own), flush=True)
    command = ["mpirun", "-n", "3", sys.executable, "-m", __spec__.name, "--answers", *map(str, expected)]
    on_three = json.loads(subprocess.check_output(command, env=LAUNCHED_WITH))
    own = [
        x
        for seed, there in zip(expected, on_three)
        for x in differences(seed, expected[seed], "3 ranks", there, 3e-5)
    ]
    print(*own, f"{count} models, {len(found + own)} faults", sep="\n")
    return bool(found + own)


#: Before MPI starts here and adds its own variables.
LAUNCHED_WITH = dict(os.environ)

if __name__ == "__main__":
    warnings.simplefilter("ignore", rf.AccuracyWarning)  # the meshes are coarse, but alike
    if sys.argv[1:2] != ["--answers"]:
        sys.exit(main(*map(int, sys.argv[1:] or [500])))
    from mpi4py import MPI

    everything = json.dumps([answers(int(seed)) for seed in sys.argv[2:]])
    if MPI.COMM_WORLD.rank == 0:
        print(everything)
