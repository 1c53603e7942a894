from pathlib import Path

import gmsh
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from rodfem.errors import InputError
from rodfem.model.rod import Place
from rodfem.readers.centerlines import read_gmsh

MESHES = Path(__file__).parents[2] / "meshes"


def position(network, place):
    return network.shapes[place.rod].poses(place.s)[0]


def lengths(network):
    return {name: shape.length for name, shape in network.shapes.items()}


def write(path, points, cells):
    """Format 2.2, from points in the plane and cells (node, node, geometric curve), all named "frame"."""
    lines = [
        "$MeshFormat",
        "2.2 0 8",
        "$EndMeshFormat",
        "$PhysicalNames",
        1,
        '1 1 "frame"',
        "$EndPhysicalNames",
    ]
    lines += ["$Nodes", len(points), *(f"{i} {x} {y} 0" for i, (x, y) in enumerate(points, 1)), "$EndNodes"]
    lines += ["$Elements", len(cells), *(f"{i} 1 2 1 {c} {a} {b}" for i, (a, b, c) in enumerate(cells, 1))]
    path.write_text("\n".join(map(str, [*lines, "$EndElements"])))
    return path


def meshed(path, script="", **options):
    path.with_suffix(".geo").write_text((MESHES / "branched_arm.geo").read_text() + script)
    gmsh.initialize(readConfigFiles=False, interruptible=False)
    try:
        gmsh.open(str(path.with_suffix(".geo")))
        for name, value in options.items():
            gmsh.option.setNumber(f"Mesh.{name}", value)
        gmsh.model.mesh.generate(1)
        gmsh.write(str(path))
    finally:
        gmsh.finalize()
    return path


FORMATS = [(4.1, 0, 1), (4.1, 1, 2), (2.2, 0, 3), (2.2, 1, 2)]


@pytest.mark.parametrize(("version", "binary", "order"), FORMATS)
def test_formats(tmp_path, version, binary, order):
    meshed(tmp_path / "arm.msh", MshFileVersion=version, Binary=binary, ElementOrder=order)
    arm = read_gmsh(tmp_path / "arm.msh", scale=10)
    assert lengths(arm) == pytest.approx({"trunk": 3, "left": np.pi / 2, "right": np.pi / 2}, rel=1e-6)
    assert_allclose(position(arm, arm.points["right_tip"]), (4, -1, 0), atol=1e-12)
    (fork,) = arm.junctions
    assert_allclose([position(arm, place) for place in fork], [(3, 0, 0)] * 3, atol=1e-12)


@pytest.mark.parametrize(("version", "binary", "order"), FORMATS)
def test_a_curve_in_two_groups_is_read_once(tmp_path, version, binary, order):
    script = 'Physical Curve("fingers") = {-2, 3};\n'
    path = meshed(tmp_path / "arm.msh", script, MshFileVersion=version, Binary=binary, ElementOrder=order)
    arm, chosen = read_gmsh(path, scale=10), read_gmsh(path, scale=10, groups=["left", "fingers"])
    assert lengths(arm) == pytest.approx(
        {"trunk": 3, "fingers_1": np.pi / 2, "fingers_2": np.pi / 2}, rel=1e-6
    )
    assert lengths(chosen) == pytest.approx({"left": np.pi / 2, "fingers": np.pi / 2}, rel=1e-6)
    assert "base" not in chosen.points
    with pytest.raises(InputError, match="did you mean 'fingers'"):
        read_gmsh(path, groups=["finger"])


def test_cells_of_one_geometric_curve_keep_their_own_groups(tmp_path):
    path = write(tmp_path / "a.msh", [(0, 0), (1, 0), (3, 0)], [(1, 2, 0), (2, 3, 0)])
    path.write_text(path.read_text().replace("2 1 2 1 0", "2 1 2 7 0"))
    assert lengths(read_gmsh(path)) == pytest.approx({"frame": 1, "curve7": 2})


def test_a_mesh_saved_with_everything(tmp_path):
    arm = read_gmsh(meshed(tmp_path / "arm.msh", SaveAll=1, SaveParametric=1))
    assert list(arm.shapes) == ["left", "right", "trunk"]


def test_a_file_is_never_run_as_a_script(tmp_path):
    path = write(tmp_path / "a.msh", [(0, 0), (1, 0)], [(1, 2, 1)])
    path.write_text(f'Printf("ran") > "{tmp_path / "ran"}";\n' + path.read_text())
    assert lengths(read_gmsh(path)) == pytest.approx({"frame": 1}) and not (tmp_path / "ran").exists()


def test_samples():
    bend, ring = read_gmsh(MESHES / "bend45.msh"), read_gmsh(MESHES / "ring.msh")
    assert lengths(bend) == pytest.approx({"bend": 25 * np.pi}, rel=1e-9)
    assert lengths(ring) == pytest.approx({"ring": 0.2 * np.pi}, rel=1e-6)
    assert ring.junctions == ((Place("ring", 0), Place("ring", ring.shapes["ring"].length)),)
    assert ring.points["west"].s == pytest.approx(0.1 * np.pi, rel=1e-6)
    with pytest.raises(InputError, match="did you mean 'tip'"):
        bend.points["tipp"]


@settings(max_examples=5, derandomize=True, deadline=None)
@given(st.permutations(range(6)), st.lists(st.booleans(), min_size=6, max_size=6))
def test_order_and_direction_of_cells_do_not_matter(tmp_path_factory, order, flips):
    points = [(0, 0), (1, 0), (2, 0), (2, 1), (0, 1), (-3, 0)]
    cells = [(1, 2), (2, 3), (3, 4), (4, 5), (5, 1), (1, 6)]
    shuffled = [(*cells[i][:: -1 if flip else 1], 1) for i, flip in zip(order, flips)]
    frame = read_gmsh(write(tmp_path_factory.mktemp("mesh") / "a.msh", points, shuffled))
    assert list(lengths(frame).values()) == pytest.approx([2, 1, 2, 1, 3])
    assert [len(group) for group in frame.junctions] == [3, 2, 2, 2]


@pytest.mark.parametrize("curves", [(1, 1, 1, 1), (1, 1, 2, 2)])
def test_a_slight_kink_is_kept(tmp_path, curves):
    points = [(0, 0), (1, 0), (2, 0), (3, 0.1), (4, 0.2)]
    frame = read_gmsh(write(tmp_path / "a.msh", points, [(i, i + 1, c) for i, c in enumerate(curves, 1)]))
    assert lengths(frame) == pytest.approx({"frame_1": 2, "frame_2": np.hypot(2, 0.2)})


def test_nodes_at_one_place_are_one_node(tmp_path):
    frame = read_gmsh(write(tmp_path / "a.msh", [(0, 0), (1, 0), (1, 1e-15), (3, 0)], [(1, 2, 1), (4, 3, 2)]))
    assert lengths(frame) == pytest.approx({"frame": 3})


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("$MeshFormat", "", "not a gmsh mesh"),
        ("2.2 0 8", "7 0 8", "save .*again"),
        ("$EndElements", "", "no complete"),
        ("$Nodes\n2", "$Nodes\n99999999999", "save .*again"),
        ("$Nodes\n2", "$Nodes\n1", "save .*again"),
        ("1.5", "1,5", "save .*again"),
        ("1.5", "nan", "not finite"),
        ("1.5", "0", "same place"),
        ("1 1 2 1 1 1 2", "1 1 2 1 1 1 7", "node.* 7"),
        ("1 1 2 1 1 1 2", "1 2 2 1 1 1 2 1", "not lines"),
    ],
)
def test_refusals(tmp_path, old, new, message):
    path = write(tmp_path / "a.msh", [(0, 0), (1.5, 0)], [(1, 2, 1)])
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        read_gmsh(path)
