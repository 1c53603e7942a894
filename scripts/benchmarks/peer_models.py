"""The cases that rodfem shares with PyElastica, as rodfem models. Numbers: data/peer_cases.json."""

import json
import math
from pathlib import Path

import numpy as np
import ufl

import rodfem as rf

CASES = json.loads((Path(__file__).parent / "data" / "peer_cases.json").read_text())
SHEAR_FACTOR = 27 / 28


def _rod(p, elements, degree, **placement):
    material = rf.Elastic(p["E"], p["G"], density=p["rho"], shear_factor=SHEAR_FACTOR)
    return rf.Rod.straight(p["L"], rf.Circle(p["r"]), material, elements=elements, degree=degree, **placement)


def benchmark(name, elements=4, degree=4, **changes):
    """Benchmark A, B, C or D: a rod along z, whose d2 and d3 are PyElastica's d1 and d2."""
    p = CASES["benchmarks"][name]["parameters"] | changes
    rod = _rod(p, elements, degree, tangent=(0, 0, 1), normal=(1, 0, 0))
    ramp = f"(1 - exp(-(t/{p['tau']})**2))"
    if p["clamp"]:
        return rf.Model(rod, loads=rf.Gravity((0, f"-{p['g']} * {ramp}", 0)), supports=rf.Clamp(rod.start))
    size = f"{p['E'] * math.pi * p['r'] ** 4 / 4 * p['k0']} * {ramp} * sin(pi*s/L)**2"
    phase = f"2*pi*(s/L - {p['f']}*t)"
    muscle = rf.Stress(moment=(0, f"{size} * sin({phase})", f"0.5 * {size} * cos({phase})"))
    return rf.Model(rod, actuators=muscle, loads=[rf.Drag(p["ct"], p["cn"])] if p["cn"] else [])


def run_benchmark(name, elements=4, degree=4, **settings):
    """The result, and its largest error over the reference's times and stations, in rod lengths."""
    case = CASES["benchmarks"][name]
    length = case["parameters"]["L"]
    run = rf.simulate(benchmark(name, elements, degree), case["times"][-1], times=case["times"], **settings)
    misses = run.rod().position(case["stations"]) - case["simo_reissner"]["X"]
    return run, np.linalg.norm(misses, axis=-1).max() / length


def muscle_wave(p, phase="0"):
    """The published muscle couple, as a formula of the parameters b0, b1, ..."""
    names = [f"b{i}" for i in range(len(p["b"]))]
    wave = f"sin(2*pi*t/{p['P']} - 2*pi*(1 - s/L)/{p['lam']} + {phase})"
    text = f"-min(1, t/{p['P']}) * bspline(1 - s/L, [{', '.join(names)}]) * {wave}"
    return rf.Formula(text, dict(zip(names, p["b"])))


def _damper(p):
    """PyElastica's damper, as the drag that it tends to."""
    per_length = p["nu"] * p["rho"] * math.pi * p["r"] ** 2
    return rf.Drag(per_length, per_length, per_length)


def snake(elements=4, degree=4, **changes):
    """The published snake with its roll suppressed, along x on the plane z = 0."""
    p = CASES["published"]["snake"]["parameters"] | changes
    friction = rf.Friction(p["mu"], 1.5 * p["mu"], 2 * p["mu"], gravity=p["g"])
    muscle = rf.Stress(moment=(0, 0, muscle_wave(p)), name="muscle")
    return rf.Model(_rod(p, elements, degree), actuators=muscle, loads=[friction, _damper(p)])


def flagellum(gait="flag4", elements=4, degree=4, stretching=False):
    """A published flagellum, with constant drag or with the published drag that follows its stretch."""
    p = CASES["published"][gait]["parameters"]

    def stretched_drag(section, viscosity):
        e, velocity = section.stretch, section.velocity
        # The radius thins with the local stretch; the whole length hardly changes. Shear tilts d1 off t.
        normal = 4 * ufl.pi * viscosity * e / ufl.ln(section.length * e**0.5 / section.radius)
        t = (
            section.rotation
            * ufl.as_vector([1 + section.strain[3], section.strain[4], section.strain[5]])
            / e
        )
        return rf.wrench(force=-normal * (velocity - ufl.dot(velocity, t) * t / 2))

    normal = 4 * math.pi * p["visc"] / math.log(p["L"] / p["r"])
    drag = (
        rf.Load(stretched_drag, {"viscosity": p["visc"]}, account="drag")
        if stretching
        else rf.Drag(normal / 2, normal)
    )
    muscle = rf.Stress(moment=(0, 0, muscle_wave(p)))
    return rf.Model(_rod(p, elements, degree), actuators=muscle, loads=[drag, _damper(p)], planar=True)


def speed(model, period, periods=3, **settings):
    """The result, and the distance that the centre of mass covers in the last period, over the period."""
    run = rf.simulate(model, periods * period, times=[(periods - 1) * period, periods * period], **settings)
    return run, np.linalg.norm(np.diff(run.center_of_mass, axis=0)) / period
