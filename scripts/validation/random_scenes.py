"""Seeded scenes of contact on default settings: each must finish, pass through nothing and gain no energy.

    python -m scripts.validation.random_scenes [COUNT] [FIRST]

A rod of any section or a chain, from rubber to steel, wriggles on the ground and is thrown at an obstacle.
Some have a free body dropped on them. Depths are measured here, apart from the solver's search.
"""

import sys
import warnings

import numpy as np
import pyvista

import rodfem as rf

LENGTH, DURATION = 0.3, 0.4
DEEPEST, MOST_GAINED = 0.05, 0.01  # of the radius, and of the energy in play


def obstacle(draw, kind, x, radius):
    """One that stands at y > 0.05, and the distance from it of points; a sheet's is negative behind it."""
    size, mu, y = draw(1, 4) * radius, draw(0, 0.6), 0.05
    center, half = np.array([x, y + size, radius]), np.array([draw(0.02, 0.1), size, 0.1])
    fineness = {"i_resolution": int(draw(1, 60)), "j_resolution": int(draw(1, 60))}
    sheet = pyvista.Plane(center=(x, y, 0), direction=(0, 1, 0), i_size=3, j_size=3, **fineness)
    return [
        (rf.Peg(center, size, friction=mu), lambda p: np.linalg.norm((p - center)[..., :2], axis=-1) - size),
        (rf.Sphere(center, size, friction=mu), lambda p: np.linalg.norm(p - center, axis=-1) - size),
        (
            rf.Box(center, 2 * half, friction=mu),
            lambda p: np.linalg.norm((abs(p - center) - half).clip(0), axis=-1),
        ),
        (rf.TriangleMesh(sheet, friction=mu), lambda p: y - p[..., 1]),
    ][kind]


def scene(seed):
    """The model, the least half size of its crawler, and the distance from its obstacle."""
    random = np.random.default_rng(seed)
    draw, (form, kind, drops) = random.uniform, random.integers([5, 4, 6])
    radius, modulus, period = draw(0.004, 0.01), 10 ** draw(6, 11.3), draw(0.4, 2.0)
    material = rf.Elastic(modulus, density=draw(1000, 8000), viscosity=modulus * 10 ** draw(-3, -1.5))
    amplitude, wavelength, mu, lift = (
        draw(0, 4) / LENGTH,
        draw(0.6, 1.4) * LENGTH,
        draw(0.05, 0.8),
        draw(0, 0.3),
    )
    solid, distance = obstacle(draw, kind, draw(0, LENGTH), radius)
    height, push = radius * draw(1, 2), 9.81 * mu * draw(1, 2)
    loads, waves = (
        [rf.Gravity((0, push, -9.81)), rf.Ground(mu, mu * draw(1, 2), mu * draw(0.5, 1)), solid],
        [],
    )
    if form == 4:
        targets = [
            f"{amplitude / 10 * (lift if j % 2 else 1)} * tanh(5*t)**2 * sin(2*pi*(t/{period} - {j}/5))"
            for j in range(5)
        ]
        crawler = rf.Chain(
            6,
            LENGTH / 6,
            radius,
            density=2e3,
            start=(0, 0, height),
            target=targets,
            stiffness=draw(0.2, 5),
            damping=0.02,
        )
    else:
        wide = 2 * radius * draw(1, 3)
        section = [
            rf.Circle(radius),
            rf.Tube(radius, radius / 2),
            rf.Rectangle(wide, 2 * radius),
            rf.Ellipse(wide, 2 * radius),
        ][form]
        crawler = rf.Rod.straight(LENGTH, section, material, start=(0, 0, height), elements=5)
        waves = [
            rf.TravelingWave(amplitude, wavelength, period, rod=crawler),
            rf.TravelingWave(lift * amplitude, wavelength, period, axis=2, phase=draw(0, 6), rod=crawler),
        ]
    shapes = [
        {"kind": "sphere", "radius": 0.015},
        {"kind": "box", "size": (0.03, 0.02, 0.025)},
        {"kind": "cylinder", "radius": 0.01, "length": 0.03},
    ]
    bodies = [
        rf.FreeBody(
            shape=shape,
            density=500,
            position=(draw(0.05, 0.25), 0, 0.06),
            rotation=draw(-1, 1, 3),
            name="dropped",
        )
        for shape in shapes[drops : drops + 1]
    ]
    loads += [rf.RodContact(draw(0, 0.6))] * len(bodies)
    return rf.Model(crawler, actuators=waves, bodies=bodies, loads=loads), radius, distance


def faults(seed):
    model, radius, distance = scene(seed)
    try:
        run = rf.simulate(model, DURATION)
    except rf.SolveError as error:
        return [str(error)]
    links = [run.body(name) for name in run.layout.bodies if name != "dropped"]
    along = np.linspace(-0.5, 0.5, 30)[:, None] * LENGTH / 6
    lines = [link.position[:, None] + along * link.frame[:, :1] for link in links]
    points = np.hstack(lines) if links else run.rod().position(np.linspace(0, LENGTH, 200))
    nodes = points if links else run.rod().position()  # a rod may sag into the ground between them
    depth, ledger = 1 - min(distance(points).min(), nodes[..., 2].min()) / radius, run.energy
    depth = max(depth, -points[..., 2].min() / radius)
    supplied = ledger.actuation + ledger.potential[0] - ledger.potential
    stored = ledger.kinetic + ledger.elastic
    gain = (stored - stored[0] - supplied).max() / max(stored.max(), supplied.max())
    return [f"it is {depth:.2f} radii deep"] * bool(depth > DEEPEST) + [
        f"it gains {gain:.1%} of its energy"
    ] * bool(gain > MOST_GAINED)


def main(count=1000, first=0):
    failed = 0
    for seed in range(first, first + count):
        failed += bool(found := faults(seed))
        print(*(f"seed {seed}: {fault}\n" for fault in found), end="", flush=True)
    print(f"{count} scenes, {failed} with faults")
    return bool(failed)


if __name__ == "__main__":
    warnings.simplefilter("ignore", rf.AccuracyWarning)
    sys.exit(main(*map(int, sys.argv[1:])))
