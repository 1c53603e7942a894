import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from jobs import on_ranks
from numpy.testing import assert_allclose, assert_array_equal

import rodfem as rf
from rodfem.kernels import compiler

TAU = 0.1
STIFFNESS = rf.Stiffness(1e6, 1e6, 1e6, 2, 2, 2, TAU)
ROD = rf.Rod.straight(1.0, stiffness=STIFFNESS, elements=4)
MUSCLES = rf.PiecewiseCurvature([0.0] * 3, name="muscles")
TENDON = rf.Tendon(0.0, offset=(0.05, 0), end=0.5)
ARM = rf.Model(ROD, actuators=[MUSCLES, TENDON], supports=rf.Clamp(ROD.start), planar=True)
STRAIN = {"strain": rf.StrainSensor(ROD.at(0.5))}


def bending(**settings):
    """The arm, whose curvature is 1 − exp(−t/τ)."""
    sim = rf.Simulation(ARM, tolerance=1e-7, **settings)
    sim.set("muscles", values=[1.0] * 3)
    return sim


def test_set_restore_and_reset_are_exact_and_compile_nothing(monkeypatch):
    sim = bending(sensors=STRAIN)
    sim.advance(0.1)
    monkeypatch.setattr(compiler, "_build", None)
    loaded, saved, readings = set(compiler._loaded), sim.snapshot(), []
    for _ in range(2):
        sim.advance(0.1)
        readings.append(sim.observe()["strain"])
        sim.set(TENDON, tension="30 * t")
        sim.advance(0.1)
        sim.restore(saved)
    assert_array_equal(*readings)
    assert readings[0][2] == pytest.approx(1 - np.exp(-2), abs=1e-5)
    sim.reset()
    sim.advance(0.1)
    assert sim.time == pytest.approx(0.1)
    assert_allclose(sim.observe()["strain"], 0, atol=1e-12)
    assert set(compiler._loaded) == loaded


def test_a_controller_is_sampled_and_held():
    def controller(seen):
        calls.append(seen["time"])
        return {MUSCLES: {"values": [1 - 2 * seen["strain"][2]] * 3}}

    calls, expected = [], 0.0
    sim = rf.Simulation(ARM, sensors=STRAIN, controller=controller, rate=20, tolerance=1e-7)
    for duration in (0.03, 0.1, 0.07):
        sim.advance(duration)
    for _ in range(4):
        expected += (1 - 3 * expected) * (1 - np.exp(-0.05 / TAU))
    assert_allclose(calls, [0, 0.05, 0.1, 0.15], atol=1e-12)
    assert sim.observe()["strain"][2] == pytest.approx(expected, abs=1e-5)


def test_sensors_read_an_arc():
    sim = bending(sensors={"pose": rf.PoseSensor(ROD.end), "route": rf.TendonSensor(TENDON)})
    sim.advance(0.1)
    seen, k = sim.observe(), 1 - np.exp(-1)
    c, s = np.cos(k), np.sin(k)
    assert_allclose(seen["pose"], [(s / k, (1 - c) / k, 0), (c, s, 0), (-s, c, 0), (0, 0, 1)], atol=1e-5)
    assert seen["route"] == pytest.approx(0.5 * (1 - 0.05 * k), abs=1e-6)


def test_sensors_read_a_spinning_rod():
    rod = rf.Rod.straight(1.0, stiffness=STIFFNESS, inertia=rf.Inertia(1e-3), elements=4)
    hub = rf.Clamp(rod.start, rotation=(0, 0, "t**2 / 2"))
    model = rf.Model(rod, supports=hub, loads=rf.Gravity((0, -3, 0)), planar=True)
    sensors = {"imu": rf.InertialSensor(rod.end), "load": rf.StressSensor(rod.at(0.5))}
    sim = rf.Simulation(model, sensors=sensors, tolerance=1e-7)
    sim.advance(2.0)
    seen, along, across = sim.observe(), 3 * np.sin(2), 3 * np.cos(2)
    assert_allclose(np.ravel(seen["imu"]), (0, 0, 2, along - 4, across + 1, 0), atol=2e-3)
    expected = (-across / 8 - 5 / 48, 4 * 3 / 8 - along / 2, -across / 2 - 3 / 8)
    assert_allclose(seen["load"][2:5], 1e-3 * np.array(expected), atol=2e-6)


def test_the_skin_feels_weight_and_friction():
    rod = rf.Rod.straight(1.0, rf.Circle(0.01), rf.Elastic(1e7, density=1e3, viscosity=1e5), elements=2)
    model = rf.Model(rod, loads=[rf.Friction(0.1, 0.2, 0.3), rf.DistributedLoad((0, 2.0, 0))])
    sim = rf.Simulation(model, sensors={"skin": rf.SkinSensor(rod.at(0.5))})
    sim.advance(0.2)
    assert_allclose(sim.observe()["skin"], 0.1 * np.pi * 9.81 * np.array([0, -0.3, 1]), atol=1e-4)


def test_a_delayed_sensor_reads_the_past():
    sim = bending(sensors={"late": rf.StrainSensor(ROD.at(0.5), delay=0.1)}, step=0.002)
    sim.advance(0.05)
    assert sim.observe()["late"][2] == pytest.approx(0, abs=1e-12)
    sim.advance(0.151)
    assert sim.observe()["late"][2] == pytest.approx(1 - np.exp(-1.01), abs=1e-4)


def test_noise_depends_on_seed_and_time_alone():
    sensors = {str(i): rf.StrainSensor(ROD.end, noise=0.3) for i in range(100)}
    sim = rf.Simulation(ARM, sensors=sensors)

    def read(seed, *durations):
        sim.reset(seed)
        for duration in durations:
            sim.advance(duration)
            seen = sim.observe()
        return np.array([seen[name] for name in sensors])

    first = read(1, 0.3)
    assert_allclose(read(1, 0.1, 0.2), first, atol=1e-12)
    assert first.std(axis=0).mean() == pytest.approx(0.3, rel=0.1)
    for other in (read(2, 0.3), read(1, 0.4)):
        assert abs(np.corrcoef(first.ravel(), other.ravel())[0, 1]) < 0.15


def test_gait_measures_of_a_carried_and_bent_rod():
    rod = rf.Rod.straight(1.0, stiffness=STIFFNESS, inertia=rf.Inertia(1e-6), elements=4)
    carrier = rf.Clamp(rod.start, displacement=("3*t", "4*t", 0))
    model = rf.Model(rod, actuators=rf.Curvature((0, 0, "t + 0.1")), supports=carrier, planar=True)
    found = rf.gait(rf.simulate(model, 2.0, times=[1.0, 2.0], tolerance=1e-6), 1.0, 2.0)

    def center(k):
        return (1 - np.cos(k) + 1j * (k - np.sin(k))) / k**2

    moved, work = 3 + 4j + center(2) - center(1), 2 * (1.5 + TAU)
    expected = (abs(moved), np.angle(moved), 0.5, work, work / (9.81e-6 * abs(moved)))
    measures = (found.speed, found.heading, found.turn_rate, found.power, found.cost_of_transport)
    assert_allclose(measures, expected, rtol=1e-3)


@pytest.mark.parametrize("load", [0.0, 4.0])
def test_the_pattern_generator_has_adlers_frequency(load):
    generator = rf.PatternGenerator(MUSCLES, 1.0, 2.0, waves=0.0, bias=0.5, feedback=lambda seen: [load] * 3)
    times = np.arange(0, 8, 0.002)
    values = np.array([generator({"time": t})[MUSCLES]["values"][0] for t in times])[1500:]
    rising = np.flatnonzero(np.diff(np.sign(values - 0.5)) > 0)
    assert 0.002 * np.diff(rising).mean() == pytest.approx(
        2 * np.pi / np.sqrt(4 * np.pi**2 - load**2), rel=2e-3
    )
    assert (values.min(), values.max()) == pytest.approx((-1.5, 2.5), abs=1e-3)


def test_a_snapshot_keeps_the_generators_phases():
    sim = rf.Simulation(ARM, sensors=STRAIN, controller=rf.PatternGenerator(MUSCLES, 1.0, 2.0), rate=20)
    sim.advance(0.33)
    saved = sim.snapshot()
    sim.advance(0.3)
    first = sim.observe()["strain"]
    sim.restore(saved)
    sim.advance(0.3)
    assert_array_equal(sim.observe()["strain"], first)
    sim.reset()
    sim.advance(0.33)
    sim.advance(0.3)
    assert_array_equal(sim.observe()["strain"], first)


def test_the_environment_passes_the_checker_and_scales_actions():
    def reward(before, after):
        return after["strain"][2] - before["strain"][2]

    sensors = STRAIN | {"noisy": rf.PoseSensor(ROD.end, noise=0.01, delay=0.02)}
    actions = {(MUSCLES, "values"): (0, 2)}
    env = rf.Environment(ARM, actions, reward, interval=0.1, duration=0.2, sensors=sensors, tolerance=1e-6)
    check_env(env, skip_render_check=True)
    env.reset(seed=0)
    first, second = env.step(np.full(3, 0.5)), env.step(np.full(3, 0.5))
    assert first[1] == pytest.approx(1.5 * (1 - np.exp(-1)), abs=1e-4)
    assert (first[3], second[3]) == (False, True)


def closed_loop():
    rod = rf.Rod.straight(1.0, stiffness=STIFFNESS, inertia=rf.Inertia(0.1), elements=8)
    reel = rf.Tendon(pull=0.0, offset=(0.05, 0), end=0.8, stiffness=1e3)
    reflexes = [
        rf.Proprioception(0.3, shift=-0.4, delay=0.03),
        rf.Proprioception(0.5, kernel=lambda s, source_s: np.cos(3 * s - source_s)),
    ]
    model = rf.Model(rod, actuators=[reel, *reflexes], supports=rf.Clamp(rod.start), planar=True)
    sensors = {"tip": rf.PoseSensor(rod.end, noise=1e-3, delay=0.01), "route": rf.TendonSensor(reel)}
    sim = rf.Simulation(model, sensors=sensors, step=0.02)
    for _ in range(10):
        sim.set(reel, pull=0.1 * (0.5 - sim.observe()["tip"][0, 1]))
        sim.advance(0.04)
    seen = sim.observe()
    return [*seen["tip"][0].tolist(), *np.ravel(seen["route"]).tolist()]


def test_a_closed_loop_on_two_ranks_gives_the_serial_answer():
    serial = closed_loop()
    assert serial[1] > 0.1
    assert_allclose(on_ranks(2, closed_loop), serial, atol=1e-7)
