"""Non-local Stokes flow against closed forms, with the other features, and beside local drag.

[mpirun -n 3] python -m scripts.validation.stokes [NAME ...]
"""

import signal
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np
from mpi4py import MPI

import rodfem as rf
from rodfem.cli.demo import flow_figures

STIFF = rf.Stiffness(1e8, 1e8, 1e8, 1e4, 1e4, 1e4)
DEMOS = Path(rf.__file__).parent / "demos"
faults = []


def check(name, found, expected, allowed):
    error = np.max(abs(np.divide(found, expected) - 1))
    if MPI.COMM_WORLD.rank == 0:
        print(f"{name}: off by {error:.1e}" + ("" if error <= allowed else f", over {allowed:g}"), flush=True)
    faults.extend([] if error <= allowed else [name])


def flagellum(load, elements=16, radius=0.01):
    rod = rf.Rod.straight(
        1.0, rf.Circle(radius), stiffness=rf.Stiffness(1e4, 1e4, 1e4, 1, 1, 1), elements=elements
    )
    return rf.Model(rod, actuators=rf.TravelingWave(6.0, 1.0, 1.0), loads=load)


def mobility(rods, force, joints=(), **fluid):
    """The velocity of the last rod's middle, for a unit force spread over the first."""
    load = rf.DistributedLoad(1e-4 * np.array(force) / rods[0].length, rod=rods[0])
    run = rf.simulate(rf.Model(rods, joints=joints, loads=[rf.Stokes(1.0, **fluid), load]), 0.1, step=0.1)
    return 1e4 * run.rod(rods[-1]).velocity(rods[-1].length / 2)[-1]


def straight(radius=0.01, **more):
    return rf.Rod.straight(1.0, rf.Circle(radius), stiffness=STIFF, **more)


def closed_forms():
    e = (1 - 0.02**2) ** 0.5
    log = np.log((1 + e) / (1 - e))
    exact = np.array([((1 + e * e) * log - 2 * e) / 16, (2 * e + (3 * e * e - 1) * log) / 32]) / (
        np.pi * e**3
    )
    for n in (4, 16, 64):
        rod = rf.Rod.straight(2.0, rf.Circle("0.02*sqrt(1 - (s - 1)**2) + 1e-7"), stiffness=STIFF, elements=n)
        for way, found, wanted in zip(("along", "across"), mobility([rod], (1, 1, 0)), exact):
            check(f"spheroid of 50 to 1 {way} its axis, {n} elements", found, wanted, 5e-3)
    for n in (6, 24):
        ring = rf.Rod(
            rf.Shape.from_curvature(2 * np.pi, (0, 0, 1)), rf.Circle(0.01), stiffness=STIFF, elements=n
        )
        found = mobility([ring], (0, 0, 1), rf.Joint(ring.start, ring.end))[2]
        check(f"ring, {n} elements", found, (np.log(800) + 0.5) / (8 * np.pi**2), 5e-3)
    found = mobility([straight(name=str(y), start=(0, y, 0), elements=2) for y in (0, 30)], (1, 1, 0))[:2]
    check("rods 30 lengths apart, as Stokeslets", found, np.array([1, 2]) / (240 * np.pi), 2e-3)
    free, walled = (mobility([straight(start=(0, 0, 10))], (1, 1, 1), wall=wall) for wall in (None, 0))
    check(
        "slowing 10 lengths from a wall (Lorentz)", free - walled, np.array([3, 3, 6]) / (320 * np.pi), 5e-3
    )
    # The middle of a long rod has the drag of Jeffrey and Onishi's cylinder.
    log, limp = np.arccosh(10.0), rf.Stiffness(1, 1, 1, 1e-6, 1e-6, 1e-6)
    exact = np.array([log, log - np.tanh(log)]) / (4 * np.pi)
    for n in (64, 128, 256):
        rod = rf.Rod.straight(1.0, rf.Circle(1e-3), stiffness=limp, start=(0, 0, 0.01), elements=n)
        loads = [rf.Stokes(1.0, wall=0), rf.DistributedLoad((0, 1e-6, 1e-6))]
        found = 1e6 * rf.simulate(rf.Model(rod, loads=loads), 0.1, step=0.1).rod().velocity(0.5)[-1, 1:]
        check(f"a long rod 10 radii from a wall, {n} elements", found, exact, 5e-3 if n == 256 else np.inf)
    rod = rf.Rod.straight(
        2.0,
        rf.Circle("0.02*sqrt(1 - (s - 1)**2) + 1e-7"),
        stiffness=STIFF,
        tangent=(0, 1, 0),
        normal=(1, 0, 0),
        start=(0, -1, 0),
    )
    shear = rf.Stokes(1.0, flow_gradient=[[0, 1, 0], [0, 0, 0], [0, 0, 0]])
    tip = rf.simulate(rf.Model(rod, loads=shear), 1.0).position(rod.end)[-1]
    check("Jeffery's orbit", tip[0] / tip[1], 50 * np.tan(1 / 50.02), 5e-3)
    for height in (5.0, 2.0, 1.2):
        ball = rf.FreeBody(shape={"kind": "sphere", "radius": 1}, mass=0, position=(0, 0, height))
        loads = [rf.Stokes(1.0, wall=0), rf.PointLoad(ball.at, (0, 0, 6e-4 * np.pi))]
        found = 1e4 * rf.simulate(rf.Model(bodies=ball, loads=loads), 0.1).body(ball).velocity[-1, 2]
        allowed = 5e-3 if height == 5 else np.inf
        check(f"a sphere {height} radii above a wall (Brenner)", found, 1 / brenner(height), allowed)


def brenner(height):
    """The factor on the drag of a unit sphere that moves toward a wall."""
    a, n = np.arccosh(height), np.arange(1, 60)
    k = 2 * n + 1
    ratio = (2 * np.sinh(k * a) + k * np.sinh(2 * a)) / (4 * np.sinh(k * a / 2) ** 2 - (k * np.sinh(a)) ** 2)
    return 4 / 3 * np.sinh(a) * (n * (n + 1) / ((k - 2) * (k + 2)) * (ratio - 1)).sum()


def resumed(model, duration):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(MPI.COMM_WORLD.bcast(folder)) / "run.h5"
        with suppress(KeyboardInterrupt):
            rf.simulate(
                model,
                duration,
                out=path,
                progress=lambda t: t > duration / 3 and signal.raise_signal(signal.SIGINT),
            )
        tip = rf.resume(path, model).rod().position(1.0)[-1]
        MPI.COMM_WORLD.barrier()  # before the folder goes
        return tip


def features():
    model = flagellum(rf.Stokes(1.0), 8)
    run = rf.simulate(model, 1.0, frame_rate=20)
    tip, ledger = run.rod().position(1.0)[-1, :2], run.energy
    check("resumed", resumed(model, 1.0)[:2], rf.simulate(model, 1.0).rod().position(1.0)[-1, :2], 1e-12)
    check("ledger", ledger.actuation[-1] - ledger.remainder[-1], ledger.actuation[-1], 1e-3)
    check("drag only rises", 1 + np.diff(ledger.drag).clip(max=0), 1, 0)
    flat = rf.Model(model.rods, actuators=model.actuators, loads=model.loads, planar=True)
    check("planar", rf.simulate(flat, 1.0).rod().position(1.0)[-1, :2], tip, 1e-4)

    rod, fluid = straight(elements=4), rf.Stokes(1.0)
    sim = rf.Simulation(rf.Model(rod, loads=[fluid, rf.DistributedLoad((0, 1e-4, 0))]))
    sim.advance(0.1)
    sim.set(fluid, viscosity=4.0, flow=(1e-3, 0, 0))
    sim.advance(0.1)
    expected = [1e-3, 1e-4 * mobility([rod], (0, 1, 0))[1] / 4]
    check("Simulation.set", sim.result().rod().velocity(0.5)[-1, :2], expected, 1e-4)

    def sinking(p):
        return rf.Model(rod, loads=[rf.Stokes(p["viscosity"]), rf.DistributedLoad((0, 1e-4, 0))])

    def height(result):
        return result.position(rod.end)[-1, 1]

    found = rf.gradient(sinking, {"viscosity": 2.0}, height, 1.0)
    check("gradient", found.gradient["viscosity"], -found.value / 2, 1e-4)

    held = rf.Model(
        model.rods, actuators=model.actuators, loads=rf.Stokes(1.0), supports=rf.Clamp(model.rods[0].start)
    )
    cycle, long = rf.solve_periodic(held, 1.0).result, rf.simulate(held, 5.0)
    check("solve_periodic", cycle.rod().position(1.0)[-1, :2], long.rod().position(1.0)[-1, :2], 1e-3)

    def spreading(section, a, test):
        return (rf.Dt(a) - 1) * test + rf.Ds(a) * rf.Ds(test)

    def bending(section, a):
        return section.stiffness * rf.wrench(moment=(0, 0, -a))

    tips = [
        rf.simulate(rf.Model(model.rods, loads=rf.Stokes(1.0), **drive), 1.0).rod().position(1.0)[-1, :2]
        for drive in (
            {"fields": rf.Field("a", spreading), "actuators": rf.Actuator(bending)},
            {"actuators": rf.Curvature((0, 0, "t"))},
        )
    ]
    check("a field", *tips, 1e-4)

    soft = rf.Stiffness(1e4, 1e4, 1e4, 1, 1, 1)
    under = rf.Rod.straight(
        1.0, rf.Circle(0.02), stiffness=soft, name="under", start=(-0.5, 0, 0), elements=5
    )
    over = rf.Rod.straight(
        1.0,
        rf.Circle(0.02),
        stiffness=soft,
        name="over",
        start=(0, -0.5, 0.08),
        tangent=(0, 1, 0),
        normal=(1, 0, 0),
        elements=5,
    )
    loads = [rf.Stokes(1.0), rf.RodContact(), rf.DistributedLoad((0, 0, -1), rod=over)]
    run = rf.simulate(rf.Model([under, over], loads=loads), 1.0)
    check(
        "a rod pushes another",
        run.position(over.at(0.5))[-1, 2] - run.position(under.at(0.5))[-1, 2],
        0.04,
        1e-2,
    )
    loads = [rf.Stokes(1.0, wall=0), rf.Ground(), rf.DistributedLoad((0, 0, -1))]
    rest = rf.simulate(rf.Model(over, loads=loads), 10.0).position(over.end)[-1, 2]
    check("a rod sinks to the wall", rest, 0.02, 1e-2)

    def swept(p):
        fluid = rf.Stokes(p["viscosity"], flow=(0, 3, 0))
        return rf.Model(under, supports=rf.Clamp(under.start), loads=fluid)

    def reach(result):
        return result.position(under.end)[-1, 1]

    bent = reach(rf.solve_static(swept({"viscosity": 1.0})))
    check("statics in a flow", bent, reach(rf.simulate(swept({"viscosity": 1.0}), 10.0)), 1e-5)
    low, high = (reach(rf.solve_static(swept({"viscosity": x}))) for x in (0.999, 1.001))
    found = rf.gradient(swept, {"viscosity": 1.0}, reach).gradient["viscosity"]
    check("its gradient", found, (high - low) / 0.002, 1e-4)

    heavy = straight(elements=4, inertia=rf.Inertia(1.0), velocity=(0, 1, 0))
    found = rf.simulate(rf.Model(heavy, loads=fluid), 0.5, tolerance=1e-6).rod().velocity(0.5)[-1, 1]
    check("a rod with mass coasts", found, np.exp(-0.5 / mobility([rod], (0, 1, 0))[1]), 1e-4)

    sim = rf.Simulation(model)
    sim.advance(0.3)
    snapshot, ends = sim.snapshot(), []
    for _ in range(2):
        sim.advance(0.3)
        ends.append(sim.result().rod().position(1.0)[-1, :2])
        sim.restore(snapshot)
    check("restored", *ends, 1e-12)


def helix(load, elements, pitch):
    """The thrust and the torque on three turns of radius one that spin in place."""
    rise = pitch / (2 * np.pi)
    slant = np.hypot(1, rise)
    shape = rf.Shape.from_curvature(
        6 * np.pi * slant,
        np.array([rise, 0, 1]) / slant**2,
        start=(0, -1, 0),
        tangent=(rise, 0, -1),
        normal=(0, 1, 0),
    )
    rod = rf.Rod(shape, rf.Circle(1 / 16), stiffness=rf.Stiffness(*[1e10] * 6), elements=elements)
    clamp = rf.Clamp(rod.start, displacement=(0, "1 - cos(t)", "-sin(t)"), rotation=("t", 0, 0))
    run = rf.simulate(rf.Model(rod, supports=clamp, loads=load), 0.01, step=0.01)
    force = run.rod().stress(0.0)[-1, 3:] @ run.rod().frame(0.0)[-1]
    return np.array([force[0], run.energy.drag[-1] / 0.01])


def swimming(load, elements, radius):
    """The speed of a flagellum, and its work in a beat."""
    run = rf.simulate(flagellum(load, elements, radius), 3.0, frame_rate=1)
    middle = run.rod().position(np.linspace(0, 1, 201)).mean(axis=1)
    return np.array([np.linalg.norm(middle[-1] - middle[-2]), np.diff(run.energy.drag)[-1]])


def towing(load, elements, radius):
    """The drag of a straight rod along itself and across."""
    loads = [load, rf.DistributedLoad((1e-4, 1e-4, 0))]
    run = rf.simulate(rf.Model(straight(radius, elements=elements), loads=loads), 0.1, step=0.1)
    return 1e-4 / run.rod().velocity(0.5)[-1, :2]


def local_drag():
    """Each as a ratio to Stokes flow on 128 elements."""
    cases = [
        *((f"drag along and across a rod of radius {r}", towing, r) for r in (1e-2, 1e-3)),
        *((f"speed and work of a flagellum of radius {r}", swimming, r) for r in (1e-2, 1e-3)),
        *((f"thrust and torque of a helix of pitch {x} radii", helix, x) for x in (20.0, 6.0, 2.42)),
    ]
    for name, case, size in cases:
        exact = case(rf.Stokes(1.0), 128, size)
        print(f"{name}: local {(case(rf.Fluid(viscosity=1.0), 32, size) / exact).round(3)}", end="")
        for elements in (16, 32, 64):
            print(f", {elements} elements {(case(rf.Stokes(1.0), elements, size) / exact).round(3)}", end="")
        print(flush=True)


def demos():
    for name, changes in ("bacterium", {}), ("cilia", {}), ("cilia", {"n": 8}):
        scenario = rf.load_scenario(DEMOS / f"{name}.toml", changes)
        print(name, changes, *flow_figures(scenario.model, scenario.run(frames=200)), sep="\n  ", flush=True)


if __name__ == "__main__":
    for name in sys.argv[1:] or ["closed_forms", "features", "local_drag", "demos"]:
        globals()[name]()
    sys.exit(bool(faults))
