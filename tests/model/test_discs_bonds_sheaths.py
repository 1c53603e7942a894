"""Beyond their closed forms, which are validation cases: readings, motion, files and errors."""

import pytest
from pytest import approx

import rodfem as rf

BODY = {
    "stiffness": rf.Stiffness(1e4, 1e4, 1e4, 0.8, 1, 1, retardation_time=0.01),
    "inertia": rf.Inertia(1.0),
}
ROD = rf.Rod.straight(1.0, elements=4, degree=4, **BODY)


def test_two_sections_have_their_tensions_and_lengths_in_results_and_sensors(tmp_path):
    short = rf.Tendon(10.0, offset=(0.05, 0), end=0.5, name="short")
    long = rf.Tendon(pull=0.01, offset=(-0.05, 0), name="long")
    model = rf.Model(ROD, supports=rf.Clamp(ROD.start), actuators=[short, long])
    same, opposite = 0.05**2 + 1e-4, 1e-4 - 0.05**2  # shortening per length and tension
    tension = (0.01 - 0.5 * 10 * opposite) / same
    wanted = [10, 0.5 - 0.5 * (10 * same + tension * opposite), tension, 0.99]
    bent = rf.solve_static(model)
    assert [*bent.tendon(short)[0], *bent.tendon(long)[0]] == approx(wanted, rel=1e-6)
    rf.save_result(bent, tmp_path / "bent.h5")
    assert rf.load_result(tmp_path / "bent.h5").tendon("long")[0] == approx(wanted[2:], rel=1e-6)
    sensors = {
        f"{x.name} {what}": rf.TendonSensor(x, what) for x in (short, long) for what in ("tension", "length")
    }
    sim = rf.Simulation(model, sensors=sensors, start=bent)
    sim.advance(0.1)
    assert [sim.observe()[name] for name in sensors] == approx(wanted, rel=1e-5)
    with pytest.raises(rf.InputError, match="unknown tendon"):
        bent.tendon("third")


def test_a_scenario_has_all_three_and_its_ledger_closes():
    scenario = rf.Scenario("""
        [[rod]]
        name = "wire"
        length = 1
        elements = 8
        stiffness = { EA = 1e4, GA2 = 1e4, GA3 = 1e4, GJ = 0.8, EI2 = 1, EI3 = 1, retardation_time = 0.01 }
        inertia = { mass = 1 }
        [[rod]]
        name = "patch"
        length = 0.25
        start = [0.75, 0, 0.02]
        elements = 3
        stiffness = { EA = 1e4, GA2 = 1e4, GA3 = 1e4, GJ = 0.8, EI2 = 1, EI3 = 1, retardation_time = 0.01 }
        inertia = { mass = 1 }
        [[joint]]
        kind = "bond"
        between = [{ rod = "wire", s = 0.75 }, "patch.start"]
        [[support]]
        kind = "sheath"
        at = { rod = "wire", s = 0.5 }
        feed = "0.3 * sin(pi*t/2)**2"
        rotation = "t**2"
        [[actuator]]
        kind = "tendon"
        name = "steer"
        rod = "wire"
        tension = "10 * sin(pi*t/2)**2"
        offset = [0.05, 0]
        discs = 4
        [analysis]
        kind = "dynamic"
        duration = 1""")
    run = scenario.run()
    last, energy = scenario.summary(run)["samples"][-1], run.energy
    assert last["tendons"]["steer"]["tension"] == approx(10)
    assert last["rods"]["wire"]["positions"][0] == approx([0.3, 0, 0], abs=1e-6)
    assert run.rod("wire").position(0.1)[-1] == approx([0.4, 0, 0], abs=1e-6)
    beside = run.rod("wire").position(0.9)[-1] + 0.02 * run.rod("wire").frame(0.9)[-1, 2]
    assert run.rod("patch").position(0.15)[-1] == approx(beside, abs=1e-5)
    assert abs(energy.remainder).max() < 1e-2 * energy.actuation[-1]


def test_bad_descriptions_are_refused():
    across = rf.Rod.straight(1.0, tangent=(0, 0, 1), name="across", **BODY)
    beside = rf.Rod.straight(0.5, start=(0, 0.1, 0), name="beside", **BODY)
    for words, build in {
        "two rods": lambda: rf.Bond(ROD.start, ROD.end),
        "side by side": lambda: rf.Model([ROD, across], joints=rf.Bond(ROD.start, across.start)),
        "cannot be 0.8 long": lambda: rf.Model([ROD, beside], joints=rf.Bond(ROD.start, beside.start, 0.8)),
        "holds only 0.5": lambda: rf.Sheath(ROD.at(0.5), 0.6),
        "already fed": lambda: rf.Model(ROD, supports=[rf.Sheath(ROD.at(s)) for s in (0.2, 0.5)]),
        "discs": lambda: rf.Model(ROD, actuators=rf.Tendon(1.0, offset=(0.1, 0), discs=[0.5, 1.5])),
    }.items():
        with pytest.raises(rf.InputError, match=words):
            build()


def test_a_sheath_at_rest_can_be_set_to_feed_until_it_is_empty():
    sheath = rf.Sheath(ROD.at(0.5))
    sim = rf.Simulation(rf.Model(ROD, supports=sheath))
    sim.set(sheath, feed="0.1 * t**2")
    sim.advance(1.0)
    assert sim.result().position(ROD.start)[-1] == approx([0.1, 0, 0], abs=1e-6)
    with pytest.raises(rf.InputError, match=r"holds only 0\.5"):
        sim.advance(2.0)


def test_a_bond_refuses_to_tie_sections_that_are_not_beside_each_other():
    ahead = rf.Rod.straight(1.0, start=(0.5, 0.01, 0), name="ahead", **BODY)
    rf.Model([ROD, ahead], joints=rf.Bond(ROD.at(0.5), ahead.start))
    with pytest.raises(rf.InputError, match=r"0\.5 apart lengthwise"):
        rf.Model([ROD, ahead], joints=rf.Bond(ROD.start, ahead.start))
    arcs = [
        rf.Rod(rf.Shape.from_curvature(3 * r, (0, 0, 1 / r), (0, -r, 0)), name=name, **BODY)
        for name, r in (("inner", 1.0), ("outer", 1.01))
    ]
    rf.Model(arcs, joints=rf.Bond(arcs[0].start, arcs[1].start, 0.2))
    with pytest.raises(rf.InputError, match="apart lengthwise"):
        rf.Model(arcs, joints=rf.Bond(arcs[0].start, arcs[1].start))
