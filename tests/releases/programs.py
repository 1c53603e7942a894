"""Programs written against release 1. The files in `1/` came from them, so leave them as they are."""

import dataclasses
import inspect

import numpy as np
import ufl

import rodfem as rf

RUBBER = rf.Elastic(1e7, density=1e3, viscosity=2e4)


def activation_rate(section, activation, drive):
    return (drive - activation) / 0.1


def muscle(section, activation, strength):
    return rf.wrench(moment=(0, 0, strength * ufl.tanh(activation) * section.stiffness[2, 2]))


def crawler(strength=8.0):
    rod = rf.Rod.straight(0.3, rf.Circle(0.005), RUBBER, elements=4)
    parameters = {"drive": "cos(2*pi*(s/L + t))", "strength": strength}
    actuator = rf.Actuator(muscle, parameters, {"activation": rf.InternalState(activation_rate)}, name="m")
    return rf.Model(rod, actuators=actuator, loads=rf.Friction(0.11, 0.14, 0.20))


def network():
    upper = rf.Rod.straight(0.2, rf.Circle("0.006 - 0.01*s"), RUBBER, name="upper", elements=3)
    section = rf.Rectangle(0.008, 0.006)
    lower = rf.Rod.straight(0.1, section, RUBBER, name="lower", start=(0.2, 0, 0), elements=2, degree=2)
    side = rf.Rod.straight(
        0.1, section, RUBBER, name="side", start=(0.1, 0, 0), tangent=(0, 1, 0), elements=2
    )
    return rf.Model(
        [upper, lower, side],
        supports=rf.Clamp(upper.start, rotation=("0.2*(1 - cos(5*t))", 0, 0), name="base"),
        joints=[rf.Joint(upper.end, lower.start, "hinge", (0, 1, 0)), rf.Joint(upper.at(0.1), side.start)],
        bodies=rf.RigidBody(lower.end, 0.002, (1e-7, 1e-7, 1e-7)),
        loads=[rf.Gravity((0, 0, -2)), rf.Drag(0.1, 0.2), rf.PointLoad(side.end, (0.01, 0, 0))],
        actuators=[
            rf.Tendon(pull="0.002*t**2", offset=(0.003, 0), stiffness=1e3, rod=upper),
            rf.Proprioception(0.2, delay=0.05, rod=side),
            rf.HillMuscles("t", 0, offset=(0.003, 0), peak_force=0.5, rod=lower),
        ],
    )


def tumbler():
    rod = rf.Rod.straight(
        0.3,
        rf.Circle(0.005),
        rf.Elastic(1e7, density=1e3),
        elements=3,
        velocity=(0, lambda s: 0.2 * np.sin(10 * s), "s"),
    )
    return rf.Model(rod)


def slider():
    rod = rf.Rod.straight(
        0.2, rf.Circle(0.005), RUBBER, elements=4, start=(0, 0, 0.005), velocity=(0, 0.1, 0)
    )
    return rf.Model(rod, loads=[rf.Gravity(), rf.Ground(0.02), rf.Peg((0.1, 0.02, 0), 0.01, friction=0.1)])


def cantilever(p):
    rod = rf.Rod.straight(0.3, rf.Circle(0.005), rf.Elastic(p["E"], density=1e3), elements=4)
    return rf.Model(rod, supports=rf.Clamp(rod.start), loads=rf.PointLoad(rod.end, (0, 0.01, 0.02)))


#: Runs that were stopped half way, with their settings.
RUNS = {
    "crawler": (crawler, {}),
    "network": (network, {"scheme": "radau3"}),
    "tumbler": (tumbler, {"scheme": "conserving", "step": 0.01}),
    "slider": (slider, {}),
}
DURATION, TIMES = 0.4, [0.0, 0.1, 0.3, 0.4]
STEADY = {
    "static": lambda: rf.solve_static(cantilever({"E": 1e7})),
    "modes": lambda: rf.solve_modes(cantilever({"E": 1e7}), 3),
    "gradient": lambda: rf.gradient(cantilever, {"E": 1e7}, "rod.end.z"),
}
GRID = {"E": [1e7, 2e7, 4e7]}


def sag(E):
    return {"z": rf.solve_static(cantilever({"E": E})).rod().position(0.3)[0, 2]}


def simulation():
    model = crawler()
    return rf.Simulation(model, sensors={"head": rf.PoseSensor(model.rods[0].end, noise=1e-4, delay=0.05)})


def readings(result):
    """What a program reads from a result, as lists."""
    found = {"times": result.times, "center": result.center_of_mass, "elastic": result.energy.elastic}
    for name in result.layout.rods:
        rod = result.rod(name)
        s = rod.length * np.array([0.0, 0.4, 1.0])
        found |= {f"{name} {what}": getattr(rod, what)(s) for what in ("position", "frame", "stress")}
    found |= {f"reaction {name}": result.reaction(name) for name in result.layout.supports}
    return {name: np.asarray(values).tolist() for name, values in found.items()}


def _parameters(function):
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return None
    plain = bool | int | float | str | tuple | None
    return [
        [p.name, p.kind.name, p.default is p.empty, repr(p.default) if isinstance(p.default, plain) else ""]
        for p in parameters
    ]


def surface(name, thing):
    """By dotted name: each parameter's name, kind, whether it is required, and its default."""
    found = {name: _parameters(thing) if callable(thing) else None}
    if inspect.ismodule(thing):
        for member in thing.__all__:
            found |= surface(f"{name}.{member}", getattr(thing, member))
    elif inspect.isclass(thing):
        fields = dataclasses.fields(thing) if dataclasses.is_dataclass(thing) else ()
        found |= {f"{name}.{field.name}": None for field in fields if field.name[0] != "_"}
        for member, value in inspect.getmembers(thing):
            if member[0] != "_":
                found[f"{name}.{member}"] = _parameters(value) if inspect.isroutine(value) else None
    return found
