"""Cases 1 to 12. docs/validation.md lists the sources."""

import numpy as np
from scipy.optimize import brentq
from scipy.spatial.transform import Rotation

import rodfem as rf
from scripts.validation.checks import POSITION, Check, beam, cantilever, case, data, tip

PI, BEND_LENGTH = np.pi, 25 * np.pi
BEND_TIP = (47.150439, 15.684801, 53.474859)


def position(label, source, result, reference, length=1.0):
    return Check(label, source, result, reference, POSITION, length)


def no_locking(thin, thick):
    return Check(
        "error of the thinnest", "twice that at L/d = 100, or 1e-8", thin, 0, max(2 * thick, 1e-8), 1
    )


@case("1 roll-up", {f"{n}π": (n * PI,) for n in (1, 2, 4, 20)})
def roll_up(angle):
    rod = beam((1e4, 1e4, 1e4, 2, 2, 2), elements=max(8, round(3 * angle / PI)))
    bent = rf.solve_static(cantilever(rod, moment=(0, 0, 2 * angle)))
    yield position("tip", "closed form", tip(bent), np.array([np.sin(angle), 1 - np.cos(angle), 0]) / angle)
    force = abs(bent.rod().stress(np.linspace(0, 1, 41))[..., 3:]).max()
    yield Check("internal force", "closed form", force, 0, 1e-6, 2 * angle)
    yield Check("energy", "closed form", bent.energy.elastic[-1], angle**2)


@case("2 helix")
def helix():
    length, errors = np.hypot(40 * PI, 50), {}
    share = np.linspace(0, 1, 17)
    exact = np.column_stack([10 * np.sin(4 * PI * share), -10 * np.cos(4 * PI * share), 50 * share])
    for slenderness in (10, 100, 1000, 10_000):
        radius = length / slenderness / 2
        area, bending = PI * radius**2, PI * radius**4 / 4
        placement = {"start": (0, -10, 0), "tangent": (40 * PI, 0, 50), "normal": (0, 1, 0)}
        rod = beam((area, area / 2, area / 2, *[bending] * 3), length, 16, **placement)
        moment = 4 * PI * bending / length
        coil = rf.solve_static(cantilever(rod, moment=(0, 0, moment))).rod()
        errors[slenderness] = abs(coil.position(share * length)[-1] - exact).max() / length
        label = f"L/d = {slenderness}"
        yield position(f"{label}, largest miss", "closed form", errors[slenderness], 0)
        force = abs(coil.stress(np.linspace(0, length, 41))[..., 3:]).max()
        yield Check(f"{label}, internal force", "closed form", force, 0, 1e-6, moment / length)
    yield no_locking(errors[10_000], errors[100])


def bend(width=1.0, elements=8, degree=5, shape=None, size=1.0):
    """The 45° bend. `size` scales lengths, and its square scales forces."""
    shape = shape or rf.Shape.from_curvature(BEND_LENGTH * size, (0, 0, 0.01 / size))
    area = (width * size) ** 2
    stiffness = rf.Stiffness(1e7 * area, 5e6 * area, 5e6 * area, *[1e7 * area**2 / 12] * 3)
    return rf.Rod(shape, stiffness=stiffness, elements=elements, degree=degree)


@case("3 bend")
def bend_45():
    errors = {}
    for width, load, frame, reference in [
        (1, 300, "world", (58.779122, 22.244781, 40.191892)),
        (1, 600, "section", (23.588101, -5.140816, 60.365128)),
        (10, 600, "world", (47.065666, 15.657248, 54.095027)),
        (0.1, 600, "world", (47.151286, 15.685075, 53.468661)),
        (0.01, 600, "world", (47.151294, 15.685078, 53.468599)),
        (1, 600, "world", BEND_TIP),
    ]:
        model = cantilever(bend(width), force=(0, 0, load * width**4), frame=frame)
        bent, kind = rf.solve_static(model), "dead" if frame == "world" else "follower"
        yield (
            check := position(f"w = {width}, {kind} {load}", "shooting", tip(bent), reference, BEND_LENGTH)
        )
        errors[width] = check.error
    yield no_locking(errors[0.01], errors[1])
    normal = bent.rod().frame()[-1, -1, 1]
    yield position("tip d2", "shooting", normal, (-0.5275923, 0.8196986, -0.2230262))
    moment = -bent.reaction(model.supports[0])[-1, :3]
    yield Check("root moment", "shooting", moment, (9410.880, -28290.263, 0), scale=28290.263)


@case("4 objectivity")
def objectivity():
    rod, axis, stations = bend(degree=3), np.array([1, 2, 3]) / 14**0.5, np.linspace(0, BEND_LENGTH, 11)
    direct = rf.solve_static(cantilever(rod, force=(0, 0, 600)))
    energy, strain = direct.energy.elastic[-1], direct.rod().strain(stations)[-1]

    def same_tip(label, result, reference):
        return Check(label, "identity", result, reference, 1e-8, BEND_LENGTH)

    def turned(t):
        return Rotation.from_rotvec(2 * PI * t * axis).apply([0, 0, 600])

    clamp = rf.Clamp(rod.start, rotation=[f"2*pi*t*{a}" for a in axis])
    load = rf.PointLoad(rod.end, force=[lambda t, i=i: turned(float(t))[i] for i in range(3)])
    times = np.arange(361) / 36
    spun = rf.solve_static(rf.Model(rod, supports=clamp, loads=load), times=times)
    yield Check(
        "ten turns, energy drift", "identity", abs(spun.energy.elastic - energy).max(), 0, 1e-8, energy
    )
    drift = abs(spun.rod().strain(stations) - strain).max()
    yield Check("ten turns, strain drift", "identity", drift, 0, 1e-8, abs(strain).max())
    yield same_tip("ten turns, tip", tip(spun), tip(direct))
    idle = rf.solve_static(rf.Model(rod, supports=clamp, loads=rf.PointLoad(rod.end)), times=times)
    yield Check("ten turns, unloaded energy", "identity", abs(idle.energy.elastic).max(), 0, 1e-14, energy)
    for steps in (3, 60):
        ramp = rf.solve_static(cantilever(rod, force=(0, 0, "600*t")), times=np.linspace(0, 1, steps + 1))
        yield same_tip(f"{steps} steps", tip(ramp), tip(direct))
    corners = ([0, 600, 600, 0, 0], [0, 0, 600, 0, 0], [0, 0, 600, 600, 0])
    model = cantilever(rod, force=[f"table(t, [0, 1, 2, 3, 4], {values})" for values in corners])
    detour = rf.solve_static(model, times=range(5))
    yield same_tip("detour", tip(detour[3]), tip(direct))
    yield same_tip("unloaded", tip(detour), end := 100 * np.array([0.5**0.5, 1 - 0.5**0.5, 0]))
    shape = rf.Shape.from_curvature(BEND_LENGTH, (0, 0, -0.01), end, (-1, -1, 0), (1, -1, 0))
    back = bend(degree=3, shape=shape)
    model = rf.Model(back, supports=rf.Clamp(back.end), loads=rf.PointLoad(back.start, force=(0, 0, 600)))
    yield same_tip("numbered from the tip", rf.solve_static(model).position(back.start)[-1], tip(direct))


@case("5 cantilever")
def tip_loaded():
    def deflect(rod, force):
        x, y, _ = tip(rf.solve_static(cantilever(rod, planar=True, force=(0, force, 0))))
        return rod.length - x, y

    for force, reference in {
        1: (0.056433236, 0.301720774),
        2: (0.160641721, 0.493457480),
        5: (0.387628361, 0.713791524),
        10: (0.554995598, 0.810609025),
        25: (0.717192546, 0.882730526),
    }.items():
        found = deflect(beam((1e10, 1e10, 1e10, 1, 1, 1)), force)
        yield position(f"elastica, P = {force}", "elliptic integrals", found, reference)
    thick = beam((1.035e10, 3.3823529412e9, 3.3823529412e9, *[2.15625e8] * 3), 2.0)
    yield position("thick, F = 6.25e7", "shooting", deflect(thick, 6.25e7), (0.15097114, 0.71056860), 2)
    small = deflect(thick, 6.25e4)
    yield position("thick, F = 6.25e4", "shooting", small, (1.888492e-7, 8.09903254e-4), 2)
    yield Check("its deflection", "shooting", small[1], 8.09903254e-4, 1e-6)


@case("6 coil")
def coil():
    rod = beam((1e4, 1e4, 1e4, 100, 100, 100), 10.0, 40)
    model = cantilever(rod, moment=(0, 0, "200*pi*t"), force=(0, 0, "50*t"))
    references = {
        0.25: (0.02576495, 1.27271796, 0.52065125),
        0.5: (0.01910699, 0.00057398, -0.22663744),
        1: (0.00480325, 0.00007250, -0.07644174),
    }
    tips = rf.solve_static(model, times=list(references)).position(rod.end)
    for found, (factor, reference) in zip(tips, references.items()):
        yield position(f"λ = {factor}", "shooting", found, reference, 10)


@case("7 Euler column")
def column():
    def pressed(axial, shear):
        return cantilever(beam((axial, shear, shear, 1, 1, 1)), planar=True, force=(-1, 0, 0))

    for axial, shear, load in [(1e6, 1e6, 2.46740110), (100, 10, 2.07856295)]:
        found = rf.solve_buckling(pressed(axial, shear)).critical_load_factor
        yield Check(f"EA = {axial:g}, GA = {shear:g}", "closed form", found, load)
    for angle, load, reference in [
        (60, 2.84175426, (0.74101961, 0.59320765)),
        (120, 4.65055974, (0.12315997, 0.80317099)),
        (160, 9.94383855, (-0.34031886, 0.62460351)),
    ]:
        x, y, _ = tip(rf.follow_path(pressed(1e10, 1e10), switch=True, until=load))
        yield position(f"buckled to {angle}°", "elliptic integrals", (x, abs(y)), reference)


@case("8 lateral buckling")
def lateral_buckling():
    for shear, strong, load, source in [
        (1e6, 100, 4.0596274, "shooting"),
        (1e6, 10, 4.6246322, "shooting"),
        (1e8, 1e7, 4.0125993, "Prandtl's limit"),
    ]:
        model = cantilever(beam((shear, shear, shear, 1, 1, strong)), force=(0, 1, 0))
        yield Check(f"EI3 = {strong:g}", source, rf.solve_buckling(model).critical_load_factor, load)


def arch(axial, load=1.0):
    half = np.radians(215 / 2)
    start, tangent = (-100 * np.sin(half), 100 * np.cos(half), 0), (np.cos(half), np.sin(half), 0)
    shape = rf.Shape.from_curvature(200 * half, (0, 0, -0.01), start, tangent, (-tangent[1], tangent[0], 0))
    rod = rf.Rod(shape, stiffness=rf.Stiffness(*[axial] * 3, *[1e6] * 3), elements=16, degree=5)
    push = rf.PointLoad(rod.at("L/2"), force=(0, -load, 0))
    return rf.Model(rod, supports=[rf.Clamp(rod.start), rf.Pin(rod.end)], loads=push, planar=True)


@case(
    "9 deep arch",
    {
        "EA = 1e10": (1e10, [(897.309, (61.141, -113.732))]),
        "EA = 1e6": (1e6, [(895.3334, (61.166, -113.601)), (-72.4218, (57.097, -122.174))]),
    },
)
def deep_arch(axial, folds):
    model = arch(axial)
    path = rf.follow_path(model, limit_points=len(folds))
    apex = path.position(model.loads[0].at)[:, :2] - (0, 100)
    for found, (load, shift) in zip(path.limit_load_factors, folds, strict=True):
        yield Check("limit load", "shooting", found, load, 0.05, 1)
        yield Check("apex there", "shooting", apex[abs(path.load_factors - found).argmin()], shift, 0.5, 1)


@case("10 hanging cable")
def cable():
    half = brentq(lambda angle: np.sinc(angle / PI) - 0.8, 0.1, 3)
    tangent, normal = (np.cos(half), -np.sin(half), 0), (np.sin(half), np.cos(half), 0)
    sag = rf.Shape.from_curvature(1.0, (0, 0, 2 * half), (0, 0, 0), tangent, normal)
    layers, found = [0.002, 0.006, 0.02, 0.98, 0.994, 0.998], []
    for bending, pull, depth in [(1e-4, 0.33665682, -0.26575992), (1e-6, 0.33771529, -0.26577179)]:
        rod = beam((1e3, 1e3, 1e3, *[bending] * 3), elements=24, initial=sag, breaks=layers)
        pins, weight = [rf.Pin(rod.start), rf.Pin(rod.end)], rf.DistributedLoad(force=(0, -1, 0))
        hung = rf.solve_static(rf.Model(rod, supports=pins, loads=weight, planar=True))
        reaction, middle = hung.reaction(pins[1])[-1, 3:5], hung.rod().position(0.5)[-1, 1]
        yield Check(f"EI = {bending:g}, reaction", "collocation", reaction, (pull, 0.5))
        yield position(f"EI = {bending:g}, midpoint", "collocation", middle, depth)
        found.append(np.array([reaction[0], middle]))
    pull, depth = (100 * found[1] - found[0]) / 99
    yield Check("extrapolated to EI = 0, reaction", "elastic catenary", pull, 0.33772596)
    yield position("extrapolated to EI = 0, midpoint", "elastic catenary", depth, -0.26577191)


@case("11 Princeton beam")
def princeton():
    rod, misses = beam((2.8421e6, 1.0848e6, 1.0848e6, 2.9257, 2.4289, 36.286), 0.508), []
    shooting = {
        0: (-0.00030466, -0.01606097, 0.00000000, 0.000000),
        15: (-0.00534055, -0.01657744, 0.06473352, 0.038634),
        30: (-0.01725857, -0.01698961, 0.11817835, 0.061252),
        45: (-0.03045235, -0.01562100, 0.15677316, 0.063946),
        60: (-0.04125655, -0.01196345, 0.18200220, 0.050866),
        75: (-0.04808476, -0.00647029, 0.19613709, 0.027798),
        90: (-0.05040013, 0.00000000, 0.20068230, 0.000000),
    }
    for load, degrees, down, across in data("princeton_beam_ansys.csv"):
        angle = np.radians(degrees)
        bent = rf.solve_static(cantilever(rod, force=(0, -load * np.cos(angle), load * np.sin(angle))))
        shift = tip(bent) - (0.508, 0, 0)
        misses.append(np.hypot(*(shift[1:] - (-down, across))))
        if load == 13.345:
            found, scale = (*shift, bent.rod().frame()[-1, -1, 1, 2]), np.array([0.508] * 3 + [1])
            yield position(f"{degrees}°, tip shift and d2·z", "shooting", found, shooting[degrees], scale)
    yield Check(f"largest miss of {len(misses)} tips, in m", "ANSYS [Ex]", max(misses), 0, 1e-3, 1)


@case("12 tendon robot")
def tendon_robot():
    rod = beam((83127, 31972, 31972, 7.8331e-3, 1.0183e-2, 1.0183e-2), 0.4)
    for turns, tension, force, reference in [
        (0, 8, 0, (-0.00011451, 0.25455045, 0)),
        (0, 4, -0.1, (0.23365603, 0.21626340, -0.16039825)),
        (1, 8, 0, (0.30997648, 0.00046060, 0.16405670)),
        (1, 8, -0.1, (0.34746112, -0.00092791, 0.00696980)),
    ]:
        tendon = rf.Tendon(tension, offset=[f"0.01 * {f}(2*pi*{turns}*s/L)" for f in ("cos", "sin")])
        load = rf.PointLoad(rod.end, force=(0, 0, force))
        bent = rf.solve_static(rf.Model(rod, actuators=tendon, supports=rf.Clamp(rod.start), loads=load))
        yield position(f"k = {turns}, τ = {tension}, F = {force}", "shooting", tip(bent), reference, 0.4)
