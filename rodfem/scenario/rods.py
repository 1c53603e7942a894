"""The rods of a scenario: [[rod]] tables, and the curves of each [[network]]."""

from typing import Any

from rodfem.errors import InputError
from rodfem.model.concentric import Concentric, CurvedTube
from rodfem.model.joints import Joint
from rodfem.model.materials import Elastic, Inertia, Stiffness
from rodfem.model.rod import Place, Rod
from rodfem.model.sections import Circle, Ellipse, Rectangle, Tube
from rodfem.model.shapes import Shape
from rodfem.model.values import Value, positive
from rodfem.readers.delimited import naming
from rodfem.scenario.tables import Scope, Table, check_keys, keys_of, table, tables, take_kind

SECTIONS = {"circle": Circle, "tube": Tube, "rectangle": Rectangle, "ellipse": Ellipse}
#: The keys of each way to give a shape, under the key that selects it.
SHAPES = {
    "centerline": ("centerline", "columns", "unit", "decimal", "normal", "twist", "closed"),
    "points": ("points", "normal", "twist", "closed"),
    "length": ("length", "start", "tangent", "normal", "curvature"),
}
_SHAPE_KEYS = list(dict.fromkeys(key for keys in reversed(SHAPES.values()) for key in keys))
_BODY_KEYS = [key for key in keys_of(Rod)[0] if key not in ("shape", "name")]
_NETWORK_KEYS = ("file", "scale", "kink_angle", "groups")


def _shape(given: Table, scope: Scope) -> tuple[Shape, Value | None]:
    """A shape, and the radius if its file has one."""
    way = next((key for key in SHAPES if key in given), None)
    if way is None:
        raise InputError("length is missing; add it, or else points or a centerline file")
    if stray := [key for key in given if key not in SHAPES[way]]:
        raise InputError(f"{stray[0]} cannot be given with {way}; remove one of them")
    if way == "length":
        scope = scope.on(positive(scope.value("length", given["length"]), "length"))
        usual: Table = {"curvature": (0, 0, 0), "normal": [0, 1, 0]}
        return Shape.from_curvature(**usual | scope.read(given, SHAPES[way])), None
    values = scope.read(given, SHAPES[way])
    if way == "points":
        return Shape.from_points(**values), None
    from rodfem.readers.centerlines import read_centerline

    if "columns" in values:
        values["columns"] = [name or None for name in values["columns"]]
    line = read_centerline(values.pop("centerline"), **values)
    return line.shape, line.radius


def _initial(given: Table, own: Table, scope: Scope) -> Shape:
    check_keys(given, _SHAPE_KEYS)
    if "points" not in given and "centerline" not in given:
        given = (own if "length" in own else {}) | {"length": scope.length} | given
    return _shape(given, scope)[0]


def _section(given: Table, radius: Value | None, scope: Scope) -> Any:
    section = SECTIONS[take_kind(given, SECTIONS, "shape")]
    if radius is not None and section in (Circle, Tube) and "radius" not in given:
        return scope.make(section, given, radius=radius)
    return scope.make(section, given)


def _stiffness(given: Table, scope: Scope) -> Stiffness:
    if "matrix" in given:
        return Stiffness.from_matrix(**scope.read(given, ("matrix", "retardation_time")))
    return scope.make(Stiffness, given)


def _rod(name: str, shape: Shape, radius: Value | None, given: Table, own_shape: Table, scope: Scope) -> Rod:
    scope = scope.on(shape.length)
    readers = {
        "section": lambda part: _section(part, radius, scope),
        "material": lambda part: scope.make(Elastic, part),
        "stiffness": lambda part: _stiffness(part, scope),
        "inertia": lambda part: scope.make(Inertia, part),
        "initial": lambda part: _initial(part, own_shape, scope),
    }
    parts = {} if radius is None else {"section": Circle(radius)}
    for key, read in readers.items():
        if key in given:
            with naming(key):
                parts[key] = read(table(given[key]))
    plain = {key: value for key, value in given.items() if key not in readers}
    try:
        return Rod(shape, name=name, **parts, **scope.read(plain, _BODY_KEYS))  # type: ignore[arg-type]
    except InputError as error:
        raise InputError(str(error).removeprefix(f"rod {name!r}: ")) from None


def read_rod(given: Table, scope: Scope) -> Rod:
    check_keys(given, ["name", *_SHAPE_KEYS, *_BODY_KEYS])
    name = scope.value("name", given.pop("name", "rod"))
    own_shape = {key: given.pop(key) for key in _SHAPE_KEYS if key in given}
    return _rod(name, *_shape(own_shape, scope), given, own_shape, scope)


def read_network(given: Table, scope: Scope) -> tuple[list[Rod], list[Joint], dict[str, Place]]:
    """A rod for each curve of a gmsh file, the joints where they meet, and the named points."""
    from rodfem.readers.centerlines import read_gmsh

    check_keys(given, [*_NETWORK_KEYS, "joints", "curves", *_BODY_KEYS], ["file"])
    source = scope.read({key: given.pop(key) for key in _NETWORK_KEYS if key in given}, _NETWORK_KEYS)
    network = read_gmsh(source.pop("file"), **source)
    kind = take_kind({"joints": given.pop("joints", "rigid")}, ("rigid", "ball", "none"), "joints")
    with naming("curves"):
        changes = table(given.pop("curves", {}))
        check_keys(changes, list(network.shapes))
    rods = []
    for name, shape in network.shapes.items():
        with naming(f"curve {name!r}"):
            own = table(changes.get(name, {}))
            check_keys(own, _BODY_KEYS)
            rods.append(_rod(name, shape, None, given | own, {}, scope))
    junctions = () if kind == "none" else network.junctions
    joints = [Joint(first, other, kind) for first, *others in junctions for other in others]
    return rods, joints, dict(network.points)


def read_concentric(given: Table, scope: Scope) -> Concentric:
    check_keys(given, keys_of(Concentric)[0], ["tubes"])
    tubes = []
    for where, tube in tables(given, "tubes"):
        with naming(where):
            check_keys(tube, *keys_of(CurvedTube))
            tubes.append(
                scope.on(positive(scope.value("length", tube["length"]), "length")).make(CurvedTube, tube)
            )
    return scope.make(Concentric, {key: value for key, value in given.items() if key != "tubes"}, tubes=tubes)
