"""Calibrate the two measured robots, each on rows that are not scored, and write calibration.json.

    python -m scripts.validation.measured [tentacle | nine_tendons]

A parameter is (its value in the source or by design, how far it may plausibly be from that). The fit weighs
those against the misses, so what the data cannot tell stays where it was. Lengths are in mm.
"""

import json
import sys
from functools import cache
from pathlib import Path

import numpy as np
from scipy.optimize import approx_fprime, least_squares

import rodfem as rf
from scripts.validation.checks import Check, case

DATA = Path(__file__).parent / "data" / "robots"
CALIBRATION = DATA / "calibration.json"
NOISE = 3.0  # the miss in one coordinate that costs as much as one spread of a parameter


def table(name):
    lines = [line for line in (DATA / name).read_text().splitlines() if not line.startswith("#")]
    return np.loadtxt(lines[1:], delimiter=",")


def each(name, values, spread):
    return {f"{name} {i}": (float(value), spread) for i, value in enumerate(values)}


def listed(p, name):
    return np.array([value for key, value in p.items() if key.rpartition(" ")[0] == name])


TENTACLE = {
    "log modulus": (np.log(0.315), 0.5),
    "log shear ratio": (np.log(1 / 2.9), 0.3),
    "log density": (np.log(1.32e-6), 0.3),
    "log friction": (np.log(0.1), 1.0),
    "taper": (0.0, 0.3),
    **each("angle", np.radians([30, 150]), 0.15),
    **each("base radius", [11.4, 11.4], 1.0),
    **each("end radius", [2.4, 2.4], 1.0),
    **each("curvature", [0, 0, 0], 5e-4),
    **each("marker", [0, 0, 25, 0, 0, -21, 0, 0, 20, 8, 0, 0], 4.0),
}


@cache
def tentacle_sections(parameters, tensions):
    """Position and axes at the markers. Gravity comes first, and then both tensions rise from zero."""
    p = dict(parameters)
    modulus = rf.Formula("exp(a + b*(s/L - 0.5))", {"a": p["log modulus"], "b": p["taper"]})
    shear = rf.Formula(
        "exp(a + b*(s/L - 0.5))", {"a": p["log modulus"] + p["log shear ratio"], "b": p["taper"]}
    )
    rod = rf.Rod(
        rf.Shape.from_curvature(360, tuple(listed(p, "curvature")), tangent=(0, 0, -1), normal=(0, 1, 0)),
        rf.Circle("table(s, [0, 305, 360], [15.41, 6.42, 4.8])"),
        rf.Elastic(modulus, shear_modulus=shear, density=np.exp(p["log density"])),
        elements=7,
    )
    tendons = [
        rf.Tendon(
            0.0,
            offset=[
                rf.Formula("c*(a + (b - a)*s/305)", {"a": a, "b": b, "c": f(x)}) for f in (np.cos, np.sin)
            ],
            end=305,
            friction=np.exp(p["log friction"]),
        )
        for x, a, b in zip(*(listed(p, name) for name in ("angle", "base radius", "end radius")))
    ]
    model = rf.Model(rod, actuators=tendons, loads=rf.Gravity(), supports=rf.Clamp(rod.start))
    places, found, last = [rod.at(s) for s in (129.1, 219.5, 280, 360)], [], None
    for now in tensions:
        if not (last and now > last and now[0] * last[1] == now[1] * last[0]):  # or else the way leads on
            solver = rf.StaticSolver(model, [(tendon, "tension") for tendon in tendons])
        solver.solve(last := now)
        found.append([[solver.position(at), *solver.frame(at)] for at in places])
    return np.array(found)


def tentacle(p, scored):
    """(rows, markers, 3) misses."""
    rows = table("soromox_tentacle.csv")
    rows = rows[rows[:, 0] != scored]
    of_rod = tuple(item for item in p.items() if not item[0].startswith("marker"))
    sections = tentacle_sections(of_rod, tuple(map(tuple, rows[:, 1:3].tolist())))
    arms = np.einsum("mi,rmij->rmj", listed(p, "marker").reshape(4, 3), sections[:, :, 1:])
    return sections[:, :, 0] + arms - rows[:, 3:].reshape(-1, 4, 3)


ENDS = np.cumsum([60, 62.5, 64]).repeat(3)
BENDING = 5e4 * np.pi * 0.5**4 / 4
NINE_TENDONS = {
    "log tendon stiffness": (np.log(7.0), 1.5),
    "log yield moment": (np.log(2.0), 1.0),
    "weight": (0.0, 0.2),
    **each("curvature", [0, 0], 1e-3),
    **each("angle", np.repeat([-3.0589, -2.5615, -2.0506], 3) + 2 * np.pi / 3 * np.arange(9), 0.2),
    **each("radius", [4.5] * 9, 0.3),
    **each("slack", [0.0] * 9, 0.5),
}


def nine_tendons(p, scored):
    """(rows, 1, 3) misses of the tip, less their mean as in the source. A sixth of set 1 is scored."""
    rod = rf.Rod(
        rf.Shape.from_curvature(ENDS[-1], (0, *listed(p, "curvature")), tangent=(0, 0, 1), normal=(1, 0, 0)),
        stiffness=rf.Stiffness(4e4, 1.4e4, 1.4e4, *np.array([1 / 1.3, 1, 1]) * 5 * BENDING),
        elements=3,
    )
    tendons = [
        rf.Tendon(
            pull=-10.0,
            offset=(radius * np.cos(angle), radius * np.sin(angle)),
            end=end,
            stiffness=np.exp(p["log tendon stiffness"]) * end,
        )
        for angle, radius, end in zip(listed(p, "angle"), listed(p, "radius"), ENDS)
    ]
    model = rf.Model(
        rod,
        actuators=tendons,
        laws=rf.Plasticity(np.exp(p["log yield moment"]), hardening=0.25),
        loads=rf.DistributedLoad((0, 0, -p["weight"] / rod.length)),
        supports=rf.Clamp(rod.start),
    )
    everything, misses = table("opencr_tendon_robot.csv"), []
    for number in (1,) if scored else (0, 1):
        rows, found = everything[everything[:, 0] == number], []
        solver = rf.StaticSolver(model, [(tendon, "pull") for tendon in tendons], tolerance=1e-6)
        for row in rows:  # all and in order, since the backbone remembers
            solver.solve(row[1:10] - listed(p, "slack"))
            found.append(solver.position(rod.end))
        own = (found - rows[:, 10:])[((np.arange(len(rows)) % 6 == 0) & (number == 1)) == scored]
        misses.append(own - own.mean(axis=0))
    return np.concatenate(misses)[:, None]


ROBOTS = {"tentacle": (tentacle, TENTACLE, 10), "nine_tendons": (nine_tendons, NINE_TENDONS, 2)}


def rms(misses):
    return float(np.sqrt(np.square(misses).sum(axis=-1).mean()))


def calibrate(misses, parameters, jacobians):
    """It sees no row that is scored. After so many `jacobians` it keeps the last, since they are slow."""
    (prior, spread), taken = np.transpose(list(parameters.values())), []

    def named(x):
        return dict(zip(parameters, (prior + spread * x).tolist()))

    def residual(x):
        return np.append(misses(named(x), scored=False) / NOISE, x)

    def slopes(x):
        print(f"{rms(misses(named(x), scored=False)):.3f} mm rms", flush=True)
        if len(taken) < jacobians:
            taken.append(approx_fprime(x, residual, 1e-2))
        return taken[-1]

    return named(least_squares(residual, 0 * prior, slopes, ftol=1e-2, x_scale=2.0).x)


@case("24 measured", {"tentacle": ("tentacle", 16.8, "[So]"), "nine tendons": ("nine_tendons", 9.5, "[Cr]")})
def measured(name, authors, source):
    misses = ROBOTS[name][0](json.loads(CALIBRATION.read_text())[name], scored=True)
    label = f"rms miss in mm on {len(misses)} held-out poses; its authors' model has {authors}"
    yield Check(label, f"measured {source}", rms(misses), 0, authors, 1)


if __name__ == "__main__":
    for name in sys.argv[1:] or ROBOTS:
        fitted = calibrate(*ROBOTS[name])
        earlier = json.loads(CALIBRATION.read_text()) if CALIBRATION.exists() else {}
        CALIBRATION.write_text(json.dumps(earlier | {name: fitted}, indent=1) + "\n")
