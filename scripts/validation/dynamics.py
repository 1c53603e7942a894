"""Cases 13 to 17, and those shared with PyElastica. docs/validation.md lists the sources."""

import numpy as np

import rodfem as rf
from scripts.benchmarks import peer_models
from scripts.validation.checks import Check, beam, case, data


@case(
    "13 Timoshenko",
    {
        "thick, clamped": (400, True, (3.489151, 20.937379, 55.152966, 100.211644)),
        "thick, free": (400, False, (21.620444, 56.310336, 102.865940, 157.198936)),
        "thin, clamped": (4e8, True, (3.516015, 22.034490, 61.697206, 120.901887)),
        "thin, free": (4e8, False, (22.373285, 61.672817, 120.903367, 199.859382)),
    },
)
def timoshenko(shear, clamped, reference):
    rod = beam((3 * shear, shear, shear, 1, 1, 1), inertia=rf.Inertia(1.0, np.array([2, 1, 1]) / (3 * shear)))
    modes = rf.solve_modes(rf.Model(rod, supports=[rf.Clamp(rod.start)] * clamped, planar=True), 10)
    bending = abs(modes.shapes[..., 3]).max(axis=1) < 1e-3
    found = modes.angular_frequencies[bending & (modes.angular_frequencies > 0)]
    yield Check("ω", "transfer matrix", found[:4], reference)


def swept_blade(sweep, rpm):
    """The first three flap frequencies and the first lag frequency, in Hz."""
    stiffness, angle = (667800, 210000, 17231, 320.16, 220.87, 55650), np.radians(sweep)
    inertia, cos, sin = rf.Inertia(1.5813e-5, (1.323e-6, 5.23e-9, 1.3178e-6)), np.cos(angle), np.sin(angle)
    inner = beam(stiffness, 31.5, inertia=inertia, start=(2.5, 0, 0), name="inner")
    placement = {"start": (34, 0, 0), "tangent": (cos, -sin, 0), "normal": (sin, cos, 0)}
    outer = beam(stiffness, 6.0, 2, inertia=inertia, name="outer", **placement)
    hub, joint = rf.Clamp(inner.start), rf.Joint(inner.end, outer.start)
    spin = rf.RotatingFrame((0, 0, rpm * np.pi / 30))
    modes = rf.solve_modes(rf.Model([inner, outer], supports=hub, joints=joint, loads=spin), 5)
    size, hertz = abs(modes.shapes).max(axis=1), modes.angular_frequencies / (2 * np.pi)
    flap = size[:, 5] > size[:, 4]
    return [*hertz[flap][:3], hertz[~flap][0]]


@case("14 rotating beam")
def rotating_beam():
    found = {(sweep, rpm): swept_blade(sweep, rpm) for sweep in (0, 15, 30, 45) for rpm in (0, 500, 750)}
    for (sweep, rpm), reference in {
        (0, 0): (1.48717, 9.31872, 26.08720, 23.59304),
        (0, 500): (9.19082, 23.83438, 44.54283, 24.02152),
        (0, 750): (13.54961, 34.00044, 59.47850, 24.53872),
        (45, 0): (1.51391, 9.53948, 23.48095, 23.97944),
        (45, 500): (9.20429, 21.18636, 33.89744, 24.39632),
        (45, 750): (13.56441, 26.07965, 42.99343, 24.90041),
    }.items():
        label = f"{sweep}°, {rpm} rpm, flap 1 to 3 and lag"
        yield Check(label, "spectral elements", found[sweep, rpm], reference, 1e-4)
    table = data("epps_chandra_rotating_beam.csv")
    for (sweep, rpm), hertz in found.items():
        measured = np.sort(table["measured_hz"][(table["rpm"] == rpm) & (table["sweep_deg"] == sweep)])
        scale = np.maximum(measured, 0.35 / 0.11)
        yield Check(f"{sweep}°, {rpm} rpm, flap", "measured [GX]", hertz[:3], measured, 0.11, scale)


def spaghetti(axial=1e4, retardation=0.0, elements=8, degree=5):
    rod = rf.Rod.straight(
        10.0,
        stiffness=rf.Stiffness(*[axial] * 3, *[500] * 3, retardation_time=retardation),
        inertia=rf.Inertia(1.0, (20, 10, 10)),
        start=(0, 0, 8),
        tangent=(6, 0, -8),
        elements=elements,
        degree=degree,
    )
    pulse = "table(t, [0, 2.5, 5], [0, {}, 0])".format
    return rf.Model(rod, loads=rf.PointLoad(rod.end, (pulse(20), 0, 0), (0, pulse(200), pulse(100))))


def total_energy(run):
    return run.energy.kinetic + run.energy.elastic


@case("15 spaghetti")
def flying_spaghetti():
    run = rf.simulate(spaghetti(), 15.0, times=[5, 10, 15], tolerance=1e-6)
    ends = [
        [(12.95300, 3.02877, 6.80943), (19.21360, -2.12724, 1.62556)],
        [(38.31212, 4.25154, 5.19817), (42.83215, -4.38629, 3.69268)],
        [(66.09905, 4.96114, 4.04936), (64.50025, -4.87357, 3.83111)],
    ]
    for time, found, reference in zip(run.times, run.rod().position([0, 10]), ends, strict=True):
        yield Check(f"ends at t = {time:g}", "spectral elements", found, reference, 1e-3, 1)
    yield Check("momentum at t = 15", "exact", run.momentum[-1], (50, 0, 0), 1e-4, 50)
    yield Check("centre of mass", "exact", run.center_of_mass[-1], (65.5, 0, 4), 1e-3, 1)
    yield Check("energy", "spectral elements", total_energy(run), 724.4361, 1e-4)
    spin = run.angular_momentum[-1]
    yield Check("angular momentum", "spectral elements", spin, (0, 532.2929, 308.9862), 1e-4, 532.2929)


@case(
    "15 to t = 1000,",
    {
        f"{scheme}, EA = {axial:g}": (scheme, axial)
        for scheme in ("conserving", "radau5")
        for axial in (1e4, 1e8)
    },
)
def long_flight(scheme, axial):
    model = spaghetti(axial, elements=4, degree=3)
    run = rf.simulate(model, 1000.0, times=np.arange(5, 1001, 5), step=0.1, scheme=scheme)
    energy = total_energy(run)
    if scheme == "conserving":
        kept = {"energy": energy, "momentum": run.momentum, "angular momentum": run.angular_momentum}
        for name, values in kept.items():
            yield Check(
                f"drift of {name}", "identity", abs(values - values[0]).max(), 0, 1e-8, abs(values[0]).max()
            )
    else:
        yield Check("gain of energy", "identity", energy.max() - energy[0], 0, 1e-8, energy[0])


@case("15 over 1e5 steps")
def frames_stay_rotations():
    model = spaghetti(elements=2, degree=3)
    run = rf.simulate(model, 1000.0, times=[1000], step=0.01, scheme="conserving")
    frames = run.rod().frame()[-1]
    yield Check("RᵀR − I", "identity", abs(frames.transpose(0, 2, 1) @ frames - np.eye(3)).max(), 0, 1e-10, 1)


def last_period(run):
    """The distance that the centre of mass covers between the two frames, positive head first."""
    shift, nodes = np.diff(run.center_of_mass, axis=0)[0], run.rod().position()[-1]
    return np.copysign(np.linalg.norm(shift), shift @ (nodes[-1] - nodes[0]))


def swim(wave, ratio):
    rod, muscle = beam((1e8, 1e8, 1e8, 1e4, 1e4, 1e4)), rf.Curvature((0, 0, f"min(1, 2*t) * {wave}"))
    model = rf.Model(rod, actuators=muscle, loads=rf.Drag(1.0, ratio), planar=True)
    return rf.simulate(model, 2.0, times=[1, 2], tolerance=1e-7)


@case("16 swimmer")
def swimmer():
    for amplitude, waves, ratio, advance, loss in [
        (0.4 * np.pi, 2, 2, 0.0022879, 0.002294),
        (7, 1, 2, 0.1821172, 0.528605),
        (7, 1, 40, 0.6598225, 0.950045),
        (7, 1, 1, 0, 0.381415),
    ]:
        run = swim(f"{amplitude} * cos(2*pi*({waves}*s + t))", ratio)
        label, bound = f"a = {amplitude:.3g}, ξ = {ratio}", (2e-3,) if advance else (1e-6, 1)
        yield Check(f"{label}, advance", "prescribed shape", last_period(run), advance, *bound)
        yield Check(f"{label}, dissipation", "prescribed shape", np.diff(run.energy.drag), loss, 2e-3)
    standing = swim("7 * cos(2*pi*s) * cos(2*pi*t)", 2)
    yield Check("standing wave, advance", "scallop theorem", last_period(standing), 0, 1e-6, 1)


def crawler(loads, length=0.3, period=2.0):
    """The snake of case 17, whose wave grows from a straight rod over the first period."""
    force, inertia = length**2 / period**2, rf.Inertia(1.0, np.array([2, 1, 1]) * 1e-7 * length**2)
    rod = beam([1e7 * force] * 3 + [1e3 * force * length**2] * 3, length, 6, 4, inertia=inertia)
    wave = f"sin(pi/2 * min(1, t/{period}))**4 * 7/L * cos(2*pi*(s/L + t/{period}))"
    return rf.Model(rod, actuators=rf.Curvature((0, 0, wave)), loads=loads, planar=True)


@case(
    "17 snake",
    {
        "ε = 1e-3": ((0.11, 0.14, 0.20), 1e-3, 0.136784, 0.083737),
        "ε = 1e-5": ((0.11, 0.14, 0.20), 1e-5, 0.136784, 0.083737),
        "ε = 0.1": ((0.11, 0.14, 0.20), 0.1, 0.138402, 0.082084),
        "μn = 1.1": ((0.11, 0.14, 1.1), 1e-3, 0.521278, 0.109130),
        "isotropic": ((0.11, 0.11, 0.11), 1e-3, -0.004123, 0.062159),
    },
)
def snake(coefficients, slip, advance, work):
    friction = rf.Friction(*coefficients, gravity=9.81, slip_speed=slip * 0.3 / 2)
    run = rf.simulate(crawler(friction), 10.0, times=[8, 10])
    bound = (0.01,) if len(set(coefficients)) > 1 else (0.002, 1)
    yield Check("advance", "prescribed shape", last_period(run) / 0.3, advance, *bound)
    yield Check(
        "friction work", "prescribed shape", np.diff(run.energy.friction) / (9.81 * 0.3**2), work, 0.01
    )


@case("benchmark", {name: (name,) for name in "ABCD"})
def benchmark(name):
    _, miss = peer_models.run_benchmark(name, elements=6, tolerance=1e-5)
    yield Check("largest miss, in L", "spectral solution", miss, 0, 1e-4, 1)


@case("planar snake")
def planar_snake():
    yield Check(
        "speed", "PyElastica, extrapolated", peer_models.speed(peer_models.snake(8), 2.0, 5)[1], 0.02781, 1e-3
    )


@case(
    "flagellum",
    {
        "F4, constant drag": ("flag4", False, 0.013359, 5e-3),
        "F4, stretching drag": ("flag4", True, 0.013359, 2e-3),
        "F20, stretching drag": ("flag20", True, 0.05599, 2e-3),
    },
)
def flagellum(gait, stretching, speed, tolerance):
    model = peer_models.flagellum(gait, 12, stretching=stretching)
    yield Check(
        "speed in period 10", "spectral solution", peer_models.speed(model, 1.0, 10)[1], speed, tolerance
    )
