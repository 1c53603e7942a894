"""Cases 18 to 23: continuum robots, against closed forms."""

import numpy as np
from scipy.optimize import brentq, minimize_scalar
from scipy.special import ellipe, ellipeinc, ellipj, ellipk, ellipkinc

import rodfem as rf
from scripts.validation.checks import Check, beam, cantilever, case, tip

RIGID = (np.inf, np.inf, np.inf, 1, 1, 1)


def turn(result, rod=None):
    tangent = result.rod(rod).frame()[:, -1, 0]
    return np.arctan2(tangent[:, 1], tangent[:, 0])


def elastica(force, EA):
    """The tip of a unit cantilever under a side force. With GA = EA, stretch only adds force / EA to y."""
    m = brentq(lambda m: ellipk(m) - ellipkinc(np.arcsin((2 * m) ** -0.5), m) - force**0.5, 0.51, 0.999)
    rise = 1 - 2 * (ellipe(m) - ellipeinc(np.arcsin((2 * m) ** -0.5), m)) / force**0.5
    return [(2 * (2 * m - 1) / force) ** 0.5, rise + force / EA]


@case("18 slender")
def slender():
    misses, loads = [], []
    for EA in [*10.0 ** np.arange(4, 17), 4e10, 7e10, np.inf]:
        rod = beam((EA, EA, EA, 1, 1, 1))
        misses.append(tip(rf.solve_static(cantilever(rod, True, force=(0, 5, 0))))[:2] - elastica(5, EA))
        loads.append(rf.solve_buckling(cantilever(rod, True, force=(-1, 0, 0))).critical_load_factor)
    span = "EA L²/EI = 1e4 to 1e16 and inf"
    yield Check(f"elastica, {span}", "elliptic integrals", abs(np.array(misses)).max(), 0, 1e-6, 1)
    worst = max(loads, key=lambda load: abs(load - np.pi**2 / 4))
    yield Check(f"Euler's load, {span}", "closed form", worst, np.pi**2 / 4, 1e-6)


@case("19 two tubes")
def two_tubes():
    def softness(bend):
        """Half a turn apart: the turn between the rear ends, per turn between the tips."""
        robot = rf.Concentric(
            [rf.CurvedTube(1, 1, 0.64, 0.8 * bend, rotation=np.pi * i) for i in (0, 1)], elements=4
        )
        solver = rf.StaticSolver(rf.Model(robot), [(robot, "rotation", 0)], tolerance=1e-12)
        return 1 / (2 * solver.jacobian(robot.end)[0, 0] - 1)

    onset = np.polyfit([softness(1.565), softness(1.57)], [1.565, 1.57], 1)[1]
    yield Check("L κ √(EI/GJ) at which they begin to snap", "closed form", onset, np.pi / 2, 1e-6)
    for bend in (1.58, 2.5):
        tubes = [rf.CurvedTube(1, 1, 0.64, 0.8 * bend, rotation=2 * np.pi * i) for i in (0, 1)]
        folds = rf.follow_path(rf.Model(rf.Concentric(tubes, elements=6)), until=1.0).limit_load_factors

        def rear(m, bend=bend):
            """The turn between the rear ends, less half a turn, if that of the tips has this parameter."""
            _, cn, dn, _ = ellipj(bend, m)
            return 2 * np.arcsin(m**0.5 * cn / dn)

        past = -minimize_scalar(rear, bounds=(0, 1), options={"xatol": 1e-12}).fun
        wanted = [np.pi + past, np.pi - past]
        yield Check(
            f"turns at which they snap, for {bend}",
            "elliptic functions",
            2 * np.pi * np.array(folds),
            wanted,
            1e-6,
        )


def pulled(**tendon):
    rod = beam(RIGID, elements=4)
    tendon = rf.Tendon(**tendon)
    return rf.Model(rod, supports=rf.Clamp(rod.start), actuators=tendon, planar=True)


@case("20 tendon friction")
def channel():
    model = pulled(tension="table(t, [0, 1, 2], [0, 40, 0])", offset=(0.05, 0), friction=0.3)
    rising, falling = turn(rf.solve_static(model, times=[0, 0.5, 1, 1.9]))[[1, 3]]
    yield Check("tip angle, ln(1 + μ r T L/EI)/μ", "closed form", rising, np.log(1.3) / 0.3, 1e-6)
    yield Check("on release, −ln(1 − μ r T L/EI)/μ", "closed form", falling, -np.log(0.94) / 0.3, 1e-6)


@case("21 discs")
def discs():
    """Between two discs the rod is an elastica under the chord's thrust, with the moment T r at its ends."""
    tension, r, many = 10.0, 0.05, 4

    def chord(tension):
        def arc(m):
            half = 2 * np.arcsin(m**0.5 * ellipj(tension**0.5 / (2 * many), m)[0])
            return half, 2 * (m / tension) ** 0.5 * ellipj(tension**0.5 / (2 * many), m)[1] - r * np.cos(half)

        m = brentq(lambda m: arc(m)[1], 0, 0.5, xtol=1e-15)
        amplitude = ellipj(tension**0.5 / (2 * many), m)[3]
        return arc(m)[0], 4 * ellipeinc(amplitude, m) / tension**0.5 - 1 / many - 2 * r * np.sin(arc(m)[0])

    half, length = chord(tension)
    bent = rf.solve_static(pulled(tension=tension, offset=(r, 0), discs=many))
    yield Check("tip angle", "elliptic functions", turn(bent), 2 * many * half, 1e-6)
    yield Check(
        "tendon's length", "elliptic functions", bent.tendon("actuators[0]")[0, 1], many * length, 1e-6
    )

    def capstan(T, last):
        return T - last * np.exp(-0.3 * (chord(T)[0] + chord(last)[0]))

    tensions = [tension]
    for _ in range(many - 1):
        tensions.append(brentq(capstan, 0.1, tension, args=(tensions[-1],)))
    halves, lengths = np.transpose([chord(T) for T in tensions])
    bent = rf.solve_static(pulled(pull=1 - lengths.sum(), offset=(r, 0), discs=many, friction=0.3))
    yield Check(
        "with friction and a pull, tip angle", "elliptic functions", turn(bent), 2 * halves.sum(), 1e-6
    )
    yield Check("its tension", "elliptic functions", bent.tendon("actuators[0]")[0, 0], tension, 1e-6)


@case("22 bimetal")
def bimetal():
    h, width, m, n, mismatch = 0.002, 0.005, 1 / 2, 1 / 3, 0.02
    thin = rf.Rod.straight(0.1, rf.Rectangle(h, width), rf.Elastic(1e6), name="thin", elements=6)
    thick = rf.Rod.straight(
        0.1, rf.Rectangle(h / m, width), rf.Elastic(1e6 / n), name="thick", elements=9, start=(0, 1.5 * h, 0)
    )
    swelling = rf.Stress(force=(-mismatch * 1e6 * h * width, 0, 0), rod=thin)
    model = rf.Model(
        [thin, thick],
        joints=rf.Bond(thin.start, thick.start),
        supports=rf.Clamp(thin.start),
        actuators=swelling,
        planar=True,
    )
    curvature = (
        6 * mismatch * (1 + m) ** 2 / (3 * h * (3 * (1 + m) ** 2 + (1 + m * n) * (m**2 + 1 / (m * n))))
    )
    yield Check(
        "curvature, on unlike meshes",
        "Timoshenko's formula",
        turn(rf.solve_static(model), "thin") / 0.1,
        curvature,
        1e-6,
    )


@case("23 feeding")
def feeding():
    rod = beam(RIGID, elements=16, degree=4, inertia=rf.Inertia(1.0))

    def fed(feed, *loads):
        return rf.Model(rod, supports=rf.Sheath(rod.at(0.5), feed), loads=loads, planar=True)

    for feed, where, tolerance in ((0.25, "at a node", 1e-6), (0.137, "inside an element", 1e-3)):
        out = 0.5 + feed
        bent = rf.solve_static(fed(feed, rf.PointLoad(rod.end, (0, 5 / out**2, 0))))
        wanted = np.array([0.5, 0]) + out * np.array(elastica(5, np.inf))
        yield Check(f"elastica, outlet {where}", "elliptic integrals", tip(bent)[:2], wanted, tolerance, 1)
        frequency = rf.solve_modes(fed(feed), 1).angular_frequencies
        yield Check(f"frequency, outlet {where}", "closed form", frequency, 3.5160152685 / out**2, tolerance)

    # Under a slow feed, a vibration keeps its energy over its frequency.
    start = rf.solve_static(fed(0.0, rf.DistributedLoad((0, "1e-3*max(s - 0.5, 0)**1.4", 0))))
    run = rf.simulate(
        fed("0.125*(1 - cos(pi*min(t, 8)/8))"), 9.0, start=start, tolerance=1e-9, times=[0, 9.0]
    )
    energy = run.energy.kinetic + run.energy.elastic
    yield Check(
        "energy of a vibration, fed slowly from 0.5 to 0.75",
        "adiabatic invariant",
        energy[-1] / energy[0],
        (0.5 / 0.75) ** 2,
        1e-3,
    )
