import numpy as np
import pytest
from jobs import on_ranks

import rodfem as rf

START = {
    "radius": 0.02,
    "modulus": 1e7,
    "viscosity": 1e4,
    "speed": 0.1,
    "wave": 1.5,
    "spline": 0.8,
    "knot": 0.4,
}
START |= {"drag": 0.7, "mu": 0.2, "gain": 0.3, "lag": 0.2, "push": 0.3, "clamp": 0.2}


def lagging(section, memory, lag):
    return (section.curvature[2] - memory) / lag


def reflex(section, memory, gain):
    return section.stiffness * rf.wrench(moment=(0, 0, gain * memory))


def build(p):
    """One parameter of each kind."""
    material = rf.Elastic(p["modulus"], density=1000, viscosity=p["viscosity"])
    rod = rf.Rod.straight(
        p.get("length", 1.0),
        rf.Circle(p["radius"]),
        material,
        elements=4,
        velocity=(0, f"{p['speed']} * s", 0),
    )
    shape = "wave * cos(3*t + s) + bspline(s/L, [0, spline, 1, 0]) * table(t, [0, 0.2, 0.5], [0.1, knot, 1])"
    actuators = [
        rf.Curvature((0, 0, rf.Formula(shape, p))),
        rf.Actuator(reflex, {"gain": p["gain"], "lag": p["lag"]}, {"memory": rf.InternalState(lagging)}),
    ]
    loads = [
        rf.Drag(p["drag"], 2.0),
        rf.Friction(p["mu"], slip_speed=1e-2),
        rf.PointLoad(rod.end, (0, p["push"], 0)),
    ]
    return rf.Model(
        rod,
        actuators=actuators,
        loads=loads,
        supports=rf.Clamp(rod.start, rotation=(0, 0, f"{p['clamp']} * (t**2)")),
    )


def objective(trace):
    markers = trace.positions([0.4, 0.9])
    return (
        trace.center_of_mass[-1, 1]
        + ((markers - 0.1) ** 2).sum()
        + trace.energy("actuation")[-1]
        + trace.energy("elastic")[0] * trace.parameter("push")
    )


def taylor_orders(names=tuple(START), **run):
    found = rf.gradient(build, START, objective, **run)
    assert not found.differenced
    again = run | ({"steps": found.steps} if run else {})
    orders = {}
    for name in names:
        nudges = START[name] * np.array([4e-2, 1e-2])
        values = [
            rf.gradient(build, START | {name: START[name] + h}, objective, **again).value for h in nudges
        ]
        remainders = abs(np.array(values) - found.value - nudges * found.gradient[name])
        orders[name] = float(np.log(remainders[0] / remainders[1]) / np.log(4))
    return orders


def all_orders():
    static = taylor_orders(("radius", "modulus", "wave", "spline", "gain", "push"))
    return [static, taylor_orders(duration=0.4, times=[0.1], tolerance=1e-3)]


def test_taylor_remainders_are_second_order():
    for orders in all_orders():
        assert min(orders.values()) > 1.8, orders


def on_any_ranks():
    runs = ({}, {"duration": 0.4, "times": [0.1], "step": 0.05})
    return [rf.gradient(build, START, objective, **run).gradient for run in runs]


def test_ranks_do_not_matter():
    for found, expected in zip(on_ranks(2, on_any_ranks), on_any_ranks()):
        assert found == pytest.approx(expected, rel=1e-5, abs=1e-12)


def test_little_memory_gives_the_same_gradient():
    whole, tight = (rf.gradient(build, START, "rod.end.y", 0.4, memory=memory) for memory in (1e9, 1e3))
    assert len(whole.steps) > 12
    assert tight.gradient == pytest.approx(whole.gradient, rel=1e-8)


def test_a_cantilever_in_space_has_the_derivatives_of_beam_theory():
    def cantilever(p):
        rod = rf.Rod.straight(p["L"], stiffness=rf.Stiffness(1e4, 1e4, 1e4, 1, p["EI"], 1), elements=2)
        return rf.Model(rod, supports=rf.Clamp(rod.start), loads=rf.PointLoad(rod.end, (0, 0, p["P"])))

    p = {"L": 2.0, "EI": 3.0, "P": 1e-4}
    found, bending, shear = rf.gradient(cantilever, p, "rod.end.z"), 1e-4 * 2.0**3 / 9, 1e-4 * 2.0 / 1e4
    assert not found.differenced
    expected = {"L": (3 * bending + shear) / 2.0, "EI": -bending / 3.0, "P": (bending + shear) / 1e-4}
    assert found.gradient == pytest.approx(expected, rel=1e-6)


def test_a_misspelt_objective_names_the_nearest():
    with pytest.raises(rf.InputError, match="center_of_mass"):
        rf.gradient(build, START, "centre_of_mass.x")
