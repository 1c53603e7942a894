"""The model of a scenario. A table's keys are the fields of the class that its kind names."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from rodfem.errors import InputError, unknown_name
from rodfem.model import (
    actuators,
    bodies,
    fluids,
    ground,
    inelastic,
    joints,
    loads,
    magnets,
    muscles,
    obstacles,
    stokes,
    supports,
)
from rodfem.model.bonds import Bond
from rodfem.model.chains import MAX_LINKS, PER_HINGE, Chain
from rodfem.model.component import Component
from rodfem.model.materials import Elastic
from rodfem.model.model import Model
from rodfem.model.rod import Place, Rod
from rodfem.model.sheaths import Sheath
from rodfem.model.thermal import ThermalBath
from rodfem.model.values import count
from rodfem.readers.delimited import naming
from rodfem.scenario.rods import read_concentric, read_network, read_rod
from rodfem.scenario.tables import Scope, Table, check_keys, keys_of, shown, table, tables, take_kind

KINDS: dict[str, dict[str, type[Component]]] = {
    "actuator": {
        "stress": actuators.Stress,
        "curvature": actuators.Curvature,
        "tendon": muscles.Tendon,
        "traveling_wave": actuators.TravelingWave,
        "stress_gradient": actuators.StressGradient,
        "piecewise_curvature": actuators.PiecewiseCurvature,
        "segment_curvature": actuators.SegmentCurvature,
        "stiffening": actuators.Stiffening,
        "strain_feedback": actuators.StrainFeedback,
        "gravity_feedback": actuators.GravityFeedback,
        "proprioception": actuators.Proprioception,
        "pressure_chamber": muscles.PressureChamber,
        "hill_muscles": muscles.HillMuscles,
    },
    "load": {
        "point": loads.PointLoad,
        "distributed": loads.DistributedLoad,
        "gravity": loads.Gravity,
        "magnetic": magnets.Magnetic,
        "rotating_frame": loads.RotatingFrame,
        "drag": fluids.Drag,
        "thermal_bath": ThermalBath,
        "fluid": fluids.Fluid,
        "stokes": stokes.Stokes,
        "friction": ground.Friction,
        "ground": ground.Ground,
        "rod_contact": obstacles.RodContact,
    },
    "law": {"growth": inelastic.Growth, "creep": inelastic.Creep, "plasticity": inelastic.Plasticity},
    "obstacle": {
        "sphere": obstacles.Sphere,
        "capsule": obstacles.Capsule,
        "peg": obstacles.Peg,
        "pipe": obstacles.Pipe,
        "box": obstacles.Box,
        "triangle_mesh": obstacles.TriangleMesh,
    },
    "support": {
        "clamped": supports.Clamp,
        "pinned": supports.Pin,
        "general": supports.Support,
        "knife_edge": supports.KnifeEdge,
        "sheath": Sheath,
    },
}
#: Each table of components, and the argument of Model that it goes to.
_GROUPS = {
    "joint": "joints",
    "support": "supports",
    "body": "bodies",
    "load": "loads",
    "obstacle": "loads",
    "actuator": "actuators",
    "law": "laws",
}
TABLES = ("rod", "network", "concentric", "chain", *_GROUPS)
# Python has defaults for these, but in a file their absence is a slip.
_ALSO_REQUIRED = {
    ground.Friction: ["forward"],
    supports.Support: ["fixed"],
    actuators.Curvature: ["curvature"],
}


class _Components:
    """Reads the tables that refer to rods."""

    def __init__(self, rods: Mapping[str, Rod], points: Mapping[str, Place], scope: Scope) -> None:
        self.rods, self.points, self.scope = rods, points, scope

    def rod(self, name: str) -> Rod:
        if self.scope.value("rod", name) not in self.rods:
            raise unknown_name("rod", name, self.rods)
        return self.rods[name]

    def place(self, value: object) -> Place:
        if isinstance(value, dict):
            check_keys(value, ("rod", "s"), ("s",) if implied_length([*self.rods.values()]) else ("rod", "s"))
            rod = self.rod(value.get("rod", next(iter(self.rods))))
            return rod.at(self.scope.on(rod.length).value("s", value["s"]))
        if not isinstance(value, str):
            raise InputError(
                f'a place is "NAME.start", "NAME.end" or {{ rod = "NAME", s = 0.3 }}, not {shown(value)}'
            )
        name, _, end = value.rpartition(".")
        if name in self.rods and end in ("start", "end"):
            return self.rods[name].start if end == "start" else self.rods[name].end
        if value in self.points:
            return self.points[value]
        ends = [f"{name}.{end}" for name in self.rods for end in ("start", "end")]
        raise unknown_name("place", value, [*ends, *self.points])

    def joint(self, given: Table) -> Component:
        kind = take_kind(given, ("rigid", "ball", "hinge", "bond"))
        keys = keys_of(Bond)[0][2:] if kind == "bond" else keys_of(joints.Joint)[0][3:]
        check_keys(given, ["between", *keys], ["between"])
        between = given.pop("between")
        if not isinstance(between, list) or len(between) != 2:
            raise InputError(f"between must be a list of two places, not {shown(between)}")
        with naming("between"):
            first, second = map(self.place, between)
        if kind == "bond":
            return self.scope.make(Bond, given, first=first, second=second)
        return self.scope.make(joints.Joint, given, first=first, second=second, kind=kind)

    def read(self, name: str, given: Table) -> Component:
        if name == "joint":
            return self.joint(given)
        kind = bodies.RigidBody if name == "body" else KINDS[name][take_kind(given, KINDS[name])]
        known, required = keys_of(kind)
        if kind in (supports.Clamp, supports.Pin):
            known.remove("fixed")
        check_keys(given, known, required + _ALSO_REQUIRED.get(kind, []))
        if "at" in given:
            with naming("at"):
                at = self.place(given.pop("at"))
            if (other := given.pop("rod", at.rod)) != at.rod:
                raise InputError(f"rod is {shown(other)} but `at` lies on {at.rod!r}; remove rod")
            return self.scope.on(self.rods[at.rod].length).make(kind, given, at=at)
        scope = self.scope.on(self.rod(given["rod"]).length) if "rod" in given else self.scope
        return scope.make(kind, given)


def implied_length(rods: Sequence[Rod]) -> float | None:
    """What L means in a table that names no rod."""
    lengths = [rod.length for rod in rods if not rod._carries]
    return lengths[0] if len(lengths) == 1 else None


def _read_chain(given: Table, scope: Scope) -> Chain:
    check_keys(given, *keys_of(Chain))
    ready = {"material": scope.make(Elastic, table(given.pop("material")))} if "material" in given else {}
    hinges, known = count(scope.value("count", given["count"]), "count", 2, MAX_LINKS) - 1, scope.parameters
    for key in (key for key in PER_HINGE if isinstance(given.get(key), str)):
        text = given.pop(key)
        ready[key] = [replace(scope, parameters={**known, "j": j}).value(key, text) for j in range(hinges)]
    return scope.make(Chain, given, **ready)


def read_model(document: Table, scope: Scope, planar: bool) -> Model:
    rods: list[Rod] = []
    points: dict[str, Place] = {}
    groups: dict[str, Any] = {group: [] for group in _GROUPS.values()}
    for where, given in tables(document, "rod"):
        with naming(where):
            rods.append(read_rod(given, scope))
    for where, given in tables(document, "network"):
        with naming(where):
            curves, junctions, named = read_network(given, scope)
            if repeated := sorted(points.keys() & named.keys()):
                raise InputError(f"another network has a point {repeated[0]!r}; rename one of them")
        rods += curves
        groups["joints"] += junctions
        points |= named
    for where, given in tables(document, "concentric"):
        with naming(where):
            groups["laws"].append(robot := read_concentric(given, scope))
        rods.append(robot.rod)
    for where, given in (entry for entry in tables(document, "body") if "at" not in entry[1]):
        with naming(where):
            groups["bodies"].append(
                body := scope.make(bodies.FreeBody, {"name": f"body {len(groups['bodies'])}"} | given)
            )
        points[body.name] = body.at
    for where, given in tables(document, "chain"):
        with naming(where):
            parts = _read_chain(given, scope).parts
        rods += parts.get("rods", ())
        groups["bodies"] += parts.get("bodies", ())
        groups["joints"] += parts["joints"]
        points |= {body.name: body.at for body in parts.get("bodies", ())}
    brought: dict[str, Any] = {name: list(groups[name]) for name in ("laws", "bodies")}
    with naming("[[rod]]"):
        rods = list(Model(rods, **brought).rods)
    reader = _Components({rod.name: rod for rod in rods}, points, scope.on(implied_length(rods)))
    found = []
    for name, group in _GROUPS.items():
        for where, given in (entry for entry in tables(document, name) if name != "body" or "at" in entry[1]):
            with naming(where):
                groups[group].append(reader.read(name, given))
            found.append((where, group, groups[group][-1]))
    try:
        return Model(rods, planar=planar, **groups)
    except InputError:
        for where, group, component in found:  # only to name the table at fault
            with naming(where):
                alone: dict[str, Any] = {group: [*brought.get(group, ()), component]}
                Model(rods, planar=planar, **brought | alone)
        raise
