import numpy as np
import pytest
import pyvista

import rodfem as rf

CORNERS = "v 0 0 0\nv 1 0 0\nv 0 1 0\nv 5 5 5\n"


def test_lines_and_points_are_no_part_of_a_surface(tmp_path):
    (path := tmp_path / "a.obj").write_text(CORNERS + "p 4\nl 1 4\nf 1 2 3\n", "utf-8-sig")
    np.testing.assert_allclose(rf.TriangleMesh(path).nearest(np.full((1, 3), 5.0)).anchor, [(0.5, 0.5, 0)])


def test_an_index_out_of_range_is_refused(tmp_path):
    (path := tmp_path / "a.obj").write_text(CORNERS + "f 1 2 99999999\n")
    for surface in (path, pyvista.PolyData(np.eye(3), [3, 0, 1, 99999998])):
        with pytest.raises(rf.InputError, match="99999998"):
            rf.TriangleMesh(surface)


@pytest.mark.parametrize(
    ("name", "binary", "cut"),
    [("a.ply", True, 1), ("a.ply", True, 9000), ("a.ply", False, 1000), ("a.stl", True, 1000)],
)
def test_a_truncated_file_is_refused(tmp_path, name, binary, cut):
    pyvista.Sphere().save(path := tmp_path / name, binary=binary)
    path.write_bytes(path.read_bytes()[:-cut])
    with pytest.raises(rf.InputError, match=f"cannot read .*{name}"):
        rf.TriangleMesh(path)
