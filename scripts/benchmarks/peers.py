"""PyElastica and Exudyn on the peer cases, each with its best settings, for the benchmarks.

The axes are PyElastica's: a rod starts along +z, and +y is up.
"""

import json
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
CASES = json.loads((Path(__file__).parent / "data" / "peer_cases.json").read_text())
UP = np.array([0.0, 1.0, 0.0])


@dataclass(frozen=True)
class Accuracy:
    """`error` is the largest distance, over the length, from the reference for the peer's own law."""

    cpu_seconds: float  # stepping alone
    startup_seconds: float  # CPU, for the import, the set-up and compilation
    step: float
    error: float


@dataclass(frozen=True)
class Locomotion:
    """`error` is the last speed's relative distance from the reference; None if there is none."""

    cpu_seconds: float
    startup_seconds: float
    step: float
    speeds: tuple[float, ...]  # of the centre of mass, in each period
    headings: tuple[float, ...]  # degrees from +z towards +x
    error: float | None


def _add_wave(torques: Array, t: float, sines: Array, cosines: Array, rate: float, ramp: float) -> None:
    """An internal couple, ramp · (sines · sin(rate t) + cosines · cos(rate t)), in section axes."""
    sine, cosine = ramp * math.sin(rate * t), ramp * math.cos(rate * t)
    for axis in range(2):
        for node in range(sines.shape[1]):
            couple = sines[axis, node] * sine + cosines[axis, node] * cosine
            torques[axis, node] += couple
            torques[axis, node + 1] -= couple


def _add_transport(
    torques: Array, kappa: Array, h: float, t: float, sines: Array, cosines: Array, rate: float, ramp: float
) -> None:
    """The term K × M of the same couple, shared between the segments beside each node."""
    sine, cosine = 0.5 * h * ramp * math.sin(rate * t), 0.5 * h * ramp * math.cos(rate * t)
    for node in range(sines.shape[1]):
        first = sines[0, node] * sine + cosines[0, node] * cosine
        second = sines[1, node] * sine + cosines[1, node] * cosine
        for segment in (node, node + 1):
            torques[0, segment] -= kappa[2, node] * second
            torques[1, segment] += kappa[2, node] * first
            torques[2, segment] += kappa[0, node] * second - kappa[1, node] * first


def _add_drag(forces: Array, velocity: Array, frames: Array, normal: float, tangential: float) -> None:
    """Resistive drag, with coefficients per segment: each half acts on the node that it touches."""
    for segment in range(frames.shape[2]):
        for node in (segment, segment + 1):
            axial = 0.0
            for i in range(3):
                axial += velocity[i, node] * frames[2, i, segment]
            for i in range(3):
                along = (tangential - normal) * axial * frames[2, i, segment]
                forces[i, node] -= 0.5 * (normal * velocity[i, node] + along)


def _add_weight(forces: Array, mass: Array, gravity: float) -> None:
    for node in range(len(mass)):
        forces[1, node] -= gravity * mass[node]


@cache
def _compiled(kernel: Callable[..., None]) -> Any:
    import numba

    return numba.njit(cache=True)(kernel)


class _Elastica:
    """One PyElastica rod, and the clock for its start-up."""

    def __init__(self, p: dict[str, Any], elements: int, inside_wall: float = 0.0) -> None:
        self.launched = time.process_time()
        import elastica as ea

        class Simulator(ea.BaseSystemCollection, ea.Constraints, ea.Forcing, ea.Contact, ea.Damping):
            pass

        self.ea, self.simulator = ea, Simulator()
        self.rod = ea.CosseratRod.straight_rod(
            elements,
            start=np.array([0.0, 0.0, -inside_wall]),
            direction=np.array([0.0, 0.0, 1.0]),
            normal=np.array([1.0, 0.0, 0.0]),
            base_length=p["L"] + inside_wall,
            base_radius=p["r"],
            density=p["rho"],
            youngs_modulus=p["E"],
            shear_modulus=p["G"],
        )
        self.simulator.append(self.rod)

    def load(self, apply: Callable[[Any, float], None]) -> None:
        class Load(self.ea.NoForces):
            def apply_forces(self, system: Any, time: float = 0.0) -> None:
                apply(system, time)

        self.simulator.add_forcing_to(self.rod).using(Load)

    def run(
        self, step: float, steps: int, samples: int, read: Callable[[], Array]
    ) -> tuple[float, float, Array]:
        """Stepping time, start-up time, and a reading after every `steps` steps."""
        self.simulator.finalize()
        advance, simulator = self.ea.PositionVerlet().step, self.simulator
        now = advance(simulator, 0.0, step)  # compiles
        started, readings = time.process_time(), []
        for sample in range(samples):
            for _ in range(steps - (sample == 0)):
                now = advance(simulator, now, step)
            # An unstable run may stay finite, but not nearly unstretched.
            if not np.abs(self.rod.dilatation - 1).max() < 0.2:
                raise RuntimeError(f"PyElastica diverged by t = {now:.3g}; pass a step below {step:.3g}")
            readings.append(read())
        return time.process_time() - started, started - self.launched, np.array(readings)


def _stability_limit(p: dict[str, Any], elements: Any) -> Any:
    """An estimate for the unloaded rod, from its fastest stretching and shearing modes."""
    shear = CASES["shear_coefficient"] * p["G"] / p["r"] ** 2
    return np.sqrt(p["rho"] / (p["E"] * (elements / p["L"]) ** 2 + shear))


def _distance(positions: Array, reference: Any, length: float) -> float:
    return float(np.linalg.norm(positions - np.array(reference), axis=-1).max() / length)


def _at_stations(arc: Array, nodes: Array, stations: Sequence[float]) -> Array:
    from scipy.interpolate import CubicSpline

    return CubicSpline(arc, nodes, axis=1)(stations)


def elastica_benchmark(name: str, elements: int, step: float | None = None) -> Accuracy:
    """Case A, B, C or D, by default at 0.95 of the measured stability limit."""
    case = CASES["benchmarks"][name]
    p, stable = case["parameters"], case["pyelastica_stable_steps"]
    if step is None:
        fractions = np.array(stable["step"]) / _stability_limit(p, np.array(stable["elements"]))
        step = float(np.interp(elements, stable["elements"], fractions) * _stability_limit(p, elements))
    steps = math.ceil(case["times"][0] / step - 1e-3)
    step = case["times"][0] / steps
    # The clamp freezes a whole segment. Hiding half of it in the wall keeps the second order.
    h = p["L"] / (elements - 0.5 * p["clamp"])
    peer = _Elastica(p, elements, inside_wall=0.5 * h * p["clamp"])
    arc = p["L"] - h * np.arange(elements, -1, -1)

    x = arc[1:-1] / p["L"]
    size = p["E"] * np.pi * p["r"] ** 4 / 4 * p["k0"] * np.sin(np.pi * x) ** 2
    sin, cos = size * np.sin(2 * np.pi * x), size * np.cos(2 * np.pi * x)
    wave = np.array([-cos, 0.5 * sin]), np.array([sin, 0.5 * cos]), 2 * np.pi * p["f"]
    add_wave, add_transport, add_drag, add_weight = map(
        _compiled, (_add_wave, _add_transport, _add_drag, _add_weight)
    )

    def loads(rod: Any, t: float) -> None:
        ramp = 1 - math.exp(-((t / p["tau"]) ** 2))
        if p["k0"]:
            add_wave(rod.external_torques, t, *wave, ramp)
            add_transport(rod.external_torques, rod.kappa, h, t, *wave, ramp)
        if p["cn"]:
            add_drag(
                rod.external_forces,
                rod.velocity_collection,
                rod.director_collection,
                p["cn"] * h,
                p["ct"] * h,
            )
        if p["g"]:
            add_weight(rod.external_forces, rod.mass, p["g"] * ramp)

    peer.load(loads)
    if p["clamp"]:
        peer.simulator.constrain(peer.rod).using(
            peer.ea.OneEndFixedBC, constrained_position_idx=(0,), constrained_director_idx=(0,)
        )
    cpu, startup, nodes = peer.run(
        step, steps, len(case["times"]), lambda: peer.rod.position_collection.T.copy()
    )
    error = _distance(_at_stations(arc, nodes, case["stations"]), case["peer_law_spectral"]["X"], p["L"])
    return Accuracy(cpu, startup, step, error)


def _add_muscles(peer: _Elastica, p: dict[str, Any]) -> None:
    peer.simulator.add_forcing_to(peer.rod).using(
        peer.ea.MuscleTorques,
        base_length=p["L"],
        b_coeff=np.array(p["b"], dtype=float),
        period=p["P"],
        wave_number=2 * np.pi / p["lam"],
        phase_shift=0.0,
        direction=UP,
        rest_lengths=peer.rod.rest_lengths,
        ramp_up_time=p["P"],
        with_spline=True,
    )


def _travel(
    peer: _Elastica, p: dict[str, Any], step: float, periods: int, reference: float | None
) -> Locomotion:
    steps = math.ceil(p["P"] / step - 1e-3)
    step = p["P"] / steps
    peer.simulator.dampen(peer.rod).using(
        peer.ea.AnalyticalLinearDamper, damping_constant=p["nu"], time_step=step
    )
    start = np.array([0.0, 0.0, 0.5 * p["L"]])
    cpu, startup, centers = peer.run(step, steps, periods, peer.rod.compute_position_center_of_mass)
    x, _, z = np.diff(np.vstack([start, centers]), axis=0).T / p["P"]
    speeds, headings = np.hypot(x, z).tolist(), np.degrees(np.arctan2(x, z)).tolist()
    error = None if reference is None else abs(speeds[-1] / reference - 1)
    return Locomotion(cpu, startup, step, tuple(speeds), tuple(headings), error)


def elastica_snake(
    elements: int,
    periods: int,
    *,
    coefficients: Sequence[float] | None = None,
    wavelength: float | None = None,
    period: float | None = None,
    lift: float = 0.0,
    lift_phase: float = 0.5 * math.pi,
    step: float | None = None,
) -> Locomotion:
    """The published snake, unable to roll. Its speed has settled by the third period.

    `coefficients` are the muscle's spline values in N m, from the head; `wavelength` is a fraction
    of the length. `lift` adds a vertical wave for sidewinding, about each section's side axis:
    that multiple of the lateral couple, `lift_phase` radians ahead of it.
    """
    case = CASES["published"]["snake"]
    p = dict(case["parameters"])
    changes = {"b": coefficients, "lam": wavelength, "P": period}
    p.update({key: value for key, value in changes.items() if value is not None})
    peer = _Elastica(p, elements)
    ea, simulator, rod = peer.ea, peer.simulator, peer.rod
    # The ground cancels only the forces that were added before it.
    simulator.add_forcing_to(rod).using(ea.GravityForces, acc_gravity=-p["g"] * UP)
    _add_muscles(peer, p)
    if lift:
        _add_lift(peer, p, lift, lift_phase)
    ground = ea.Plane(plane_origin=-p["r"] * UP, plane_normal=UP)
    simulator.append(ground)
    simulator.detect_contact_between(rod, ground).using(
        ea.RodPlaneContactWithAnisotropicFriction,
        k=1.0,
        nu=1e-6,
        slip_velocity_tol=1e-8,
        static_mu_array=np.zeros(3),
        kinetic_mu_array=p["mu"] * np.array([1.0, 1.5, 2.0]),
    )
    held = slice(2, 3) if lift else slice(0, 3, 2)

    class NoRoll(ea.FreeBC):
        def constrain_rates(self, system: Any, time: float) -> None:
            system.omega_collection[held] = 0.0

    simulator.constrain(rod).using(NoRoll)
    published = all(value is None for value in changes.values()) and not lift
    reference = case["reference_speed"]["peer_law"] if published else None
    # With 50 elements, the run survives 0.88 of the unloaded limit and blows up at 0.96.
    return _travel(peer, p, step or 0.87 * float(_stability_limit(p, elements)), periods, reference)


def _add_lift(peer: _Elastica, p: dict[str, Any], lift: float, phase: float) -> None:
    from scipy.interpolate import BSpline

    from_head = np.linspace(1.0, 0.0, peer.rod.n_elems + 1)[1:-1]
    knots = np.pad(np.linspace(0.0, 1.0, len(p["b"]) - 2), 3, mode="edge")
    size, angle = -lift * BSpline(knots, p["b"], 3)(from_head), phase - 2 * np.pi * from_head / p["lam"]
    wave = np.outer([1.0, 0.0], size * np.cos(angle)), np.outer([1.0, 0.0], size * np.sin(angle))
    rate, h = 2 * np.pi / p["P"], p["L"] / peer.rod.n_elems
    add_wave, add_transport = _compiled(_add_wave), _compiled(_add_transport)

    def couple(rod: Any, t: float) -> None:
        ramp = min(1.0, t / p["P"])
        add_wave(rod.external_torques, t, *wave, rate, ramp)
        add_transport(rod.external_torques, rod.kappa, h, t, *wave, rate, ramp)

    peer.load(couple)


def elastica_flagellum(gait: str, elements: int, periods: int, step: float | None = None) -> Locomotion:
    """The published flagellum. Gait "flag4" settles in 3 periods, and "flag20" in 6."""
    case = CASES["published"][{"F4": "flag4", "F20": "flag20"}.get(gait, gait)]
    p = case["parameters"]
    peer = _Elastica(p, elements)
    _add_muscles(peer, p)
    peer.simulator.add_forcing_to(peer.rod).using(peer.ea.SlenderBodyTheory, dynamic_viscosity=p["visc"])
    if step is None:
        # The drag is explicit too, which limits its rate times the step to 2.
        drag_rate = 4 * p["visc"] / (math.log(p["L"] / p["r"]) * p["rho"] * p["r"] ** 2)
        step = min(0.87 * float(_stability_limit(p, elements)), 1.75 / drag_rate)
    return _travel(peer, p, step, periods, case["reference_speed"]["peer_law"])


def exudyn_cantilever(elements: int, steps: int) -> Accuracy:
    """Case C with Exudyn's SE(3) beam and generalized-alpha; `steps` is a multiple of 20."""
    launched = time.process_time()
    import exudyn
    from exudyn import itemInterface as items

    case = CASES["benchmarks"]["C"]
    p, samples = case["parameters"], len(case["times"])
    if steps % samples:
        raise ValueError(f"steps must be a multiple of {samples}, to land on the sample times, not {steps}")
    area, moment = np.pi * p["r"] ** 2, np.pi * p["r"] ** 4 / 4
    shear, bending = CASES["shear_coefficient"] * p["G"] * area, p["E"] * moment
    section = exudyn.BeamSection()
    section.stiffnessMatrix = np.diag([p["E"] * area, shear, shear, 2 * p["G"] * moment, bending, bending])
    section.inertia = p["rho"] * moment * np.diag([2.0, 1.0, 1.0])
    section.massPerLength = p["rho"] * area

    container = exudyn.SystemContainer()
    system = container.AddSystem()
    arc = np.linspace(0.0, p["L"], elements + 1)
    nodes = [system.AddNode(items.NodeRigidBodyRxyz(referenceCoordinates=[s, 0, 0, 0, 0, 0])) for s in arc]
    for pair in zip(nodes, nodes[1:]):
        beam = items.ObjectBeamGeometricallyExact(nodeNumbers=list(pair), length=arc[1], sectionData=section)
        marker = system.AddMarker(items.MarkerBodyMass(bodyNumber=system.AddObject(beam)))
        system.AddLoad(items.LoadMassProportional(markerNumber=marker, loadVector=[0, 0, 0]))
    ground = system.AddNode(items.NodePointGround())
    fixed = system.AddMarker(items.MarkerNodeCoordinate(nodeNumber=ground, coordinate=0))
    for coordinate in range(6):
        root = system.AddMarker(items.MarkerNodeCoordinate(nodeNumber=nodes[0], coordinate=coordinate))
        system.AddObject(items.CoordinateConstraint(markerNumbers=[fixed, root]))
    position = exudyn.OutputVariableType.Position
    sensors = [
        system.AddSensor(items.SensorNode(nodeNumber=node, outputVariableType=position, storeInternal=True))
        for node in nodes
    ]

    def ramp_gravity(system: Any, t: float) -> bool:
        """Once a step, with t at its end, which costs less than a user function on each load."""
        gravity = [0.0, -p["g"] * (1 - math.exp(-((t / p["tau"]) ** 2))), 0.0]
        for load in range(elements):
            system.SetLoadParameter(load, "loadVector", gravity)
        return True

    system.SetPreStepUserFunction(ramp_gravity)
    system.Assemble()
    settings = exudyn.SimulationSettings()
    settings.solution.file.write = False
    settings.solution.sensors.writePeriod = p["T"] / samples
    settings.linearSolver.solverType = exudyn.LinearSolverType.EigenSparse
    settings.timeIntegration.endTime = p["T"]
    settings.timeIntegration.numberOfSteps = steps
    settings.timeIntegration.verboseMode = 0
    settings.timeIntegration.generalizedAlpha.spectralRadius = 0.9
    settings.timeIntegration.adaptiveStep = False
    # Tighter tolerances cost time and barely change the error.
    settings.timeIntegration.newton.relativeTolerance = 1e-5
    settings.timeIntegration.newton.absoluteTolerance = 1e-5
    settings.timeIntegration.newton.useModifiedNewton = True
    started = time.process_time()
    system.SolveDynamic(settings)
    cpu = time.process_time() - started

    # Each row is t, x, y, z, and Exudyn's beam lies along x.
    history = np.stack([system.GetSensorStoredData(sensor)[1:, :0:-1] for sensor in sensors], axis=1)
    error = _distance(_at_stations(arc, history, case["stations"]), case["simo_reissner"]["X"], p["L"])
    return Accuracy(cpu, started - launched, p["T"] / steps, error)
