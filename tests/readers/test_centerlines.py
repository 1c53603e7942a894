from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from rodfem.errors import InputError
from rodfem.readers.centerlines import read_centerline

MESHES = Path(__file__).parents[2] / "meshes"
# A straight line of length 1.5 along (1, 2, 2), with unevenly spaced points.
ROWS = ["0.5,0,-1,0.04", "0.6,0.2,-0.8,0.036", "1,1,0,0.02"]
BODY = "\n".join(ROWS) + "\n"
PLAIN = "x,y,z,radius\n" + BODY
MILLIMETRES = "500,0,-1000,40\n600,200,-800,36\n1000,1000,0,20\n"


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "line.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_centerline(path, **options)

    return read


def numbered(rows):
    return "".join(f"{i},{row}\n" for i, row in enumerate(rows))


SPELLINGS = {
    "plain": PLAIN,
    "no header": BODY,
    "bom": BODY.encode("utf-8-sig"),
    "utf-16": PLAIN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "utf-16 without a mark": PLAIN.encode("utf-16-be"),
    "decimal commas": PLAIN.replace(",", ";").replace(".", ","),
    "spaces and decimal commas": BODY.replace(",", "  ").replace(".", ","),
    "quoted decimal commas": "".join(
        '"' + row.replace(",", '";"').replace(".", ",").replace(";", ",") + '"\n' for row in ROWS
    ),
    "title": "Centre line, 2nd scan\n\n" + PLAIN.replace("\n", ",,\r") + ",,,\n",
    "comments": "# by hand\n# x y z r\n" + BODY.replace(",", " ").replace("\n", " # seen\n"),
    "typography": PLAIN.replace("-", "\u2212").replace("0.04", "4.0D-02"),
    "reordered": "R,Z,pos_y,X,note\n" + "".join(",".join(row.split(",")[::-1]) + ",ok\n" for row in ROWS),
    "index": ",x,y,z,r\n" + numbered(ROWS),
    "index without a title": "x,y,z,r\n" + numbered(ROWS),
    "index without a header": numbered(ROWS),
    "units": "x [mm],y (mm),z_mm,r/mm\n" + MILLIMETRES,
    "units between spaces": "x [mm] y [mm] z [mm] r [mm]\n" + MILLIMETRES.replace(",", " "),
    "row of units": "x,y,z,r\nmm,mm,mm,mm\n" + MILLIMETRES,
    "diameter": "x m,y m,z m,diameter µm\n.5,0,-1,8e4\n.6,.2,-.8,72000\n1,1,0,4e4".encode("cp1252"),
    "thousands": "x mm;y mm;z mm;r mm\n500;0;-1.000,0;40\n600;200;-800;36\n1.000;1 000;0;20\n",
}


def check(line):
    assert line.shape.length == pytest.approx(1.5)
    assert_allclose(line.shape.poses([0, 1.5])[0], [(0.5, 0, -1), (1, 1, 0)], atol=1e-14)
    assert_allclose(line.radius(np.array([0, 0.3, 0.75, 1.5])), [0.04, 0.036, 0.03, 0.02])


@pytest.mark.parametrize("name", SPELLINGS)
def test_spellings(read, name):
    check(read(SPELLINGS[name]))


@pytest.mark.parametrize("row", ROWS)
def test_a_repeated_point_counts_once(read, row):
    check(read(PLAIN.replace(row, f"{row}\n{row}\n{row}")))


def test_options_settle_doubts(read):
    check(read("# in mm\n" + MILLIMETRES, unit="mm"))
    check(read("a,b,c,d,e\n" + numbered(ROWS), columns=(None, "x", "y", "z", "radius")))
    assert read("x;y\n0;0\n1,250;0\n", decimal=",").shape.length == pytest.approx(1.25)


REFUSALS = {
    "no points": "x,y,z\n",
    "one point": "x,y\n1,2\n",
    "not a text": b"PK\x03\x04\x00" + bytes(range(1, 200)),
    "line 3, column 2": PLAIN.replace("0.2,", "NaN,"),
    "line 4, column 4": PLAIN.replace(",0.02", ""),
    "line 1, column 1": BODY.replace("0.5", "O.5"),
    "line 3, column 1": PLAIN.replace("0.6", "#DIV/0!"),
    "line 1: .*#N/A": BODY.replace("0.5,0,-1,0.04", "#N/A,#N/A,#N/A,#N/A"),
    "line 5, column 1": PLAIN + "Total,2,3,4\n",
    "line 2: 'n/a": PLAIN.replace(ROWS[0], "n/a,n/a,n/a,n/a"),
    "line 5 repeats .* another radius": PLAIN + ROWS[-1].replace("0.02", "0.01"),
    "double back": PLAIN + ROWS[0],
    "greater than zero": PLAIN.replace("0.036", "0"),
    "'raduis'": PLAIN.replace("radius", "raduis"),
    "2 columns for x": PLAIN.replace("z", "x"),
    "names no x and y": "east,north,up,size\n" + BODY,
    "under 4 titles": PLAIN.replace(".", ","),
    "row number": "0,0,0\n1,0.5,0\n2,0.7,0\n",
    "arc length": "0,1,1,1\n0.5,1.5,1,1\n0.7,1.7,1,1\n",
    "column numbers": "0,1,2,3\n" + BODY,
    "out of order": "id,x,y\n1,0,0\n3,1,1\n2,2,1\n",
    "unknown unit 'px'": "x [px],y [px]\n0,0\n1,1\n",
    "mentions mm": "# units: mm\n" + MILLIMETRES,
    "mentions cm": "x,y,z,r [cm]\n" + BODY,
    "mentions in": "# units: in\n" + BODY,
    "decimals or thousands": "x;y\n0;0\n1,250;0\n",
    "one decimal mark": "x;y\n0,5;0\n1.5;0\n",
}


@pytest.mark.parametrize("message", REFUSALS)
def test_refusals(read, message):
    with pytest.raises(InputError, match=f"line.csv: .*{message}"):
        read(REFUSALS[message])


def test_a_line_that_returns_is_closed(read):
    ring = read("x,y,r\n1,0,0.1\n0,1,0.1\n-1,0,0.1\n0,-1,0.1\n1,0,0.1\n")
    first, last = ring.shape.poses([0, ring.shape.length])[1]
    assert (abs(first @ last), ring.radius) == pytest.approx((1, 0.1))


def test_samples():
    helix, snake = (read_centerline(MESHES / name) for name in ("helix.csv", "tapered_snake.csv"))
    assert helix.shape.length == pytest.approx(3 * np.hypot(0.04 * np.pi, 0.015), rel=1e-5)
    assert helix.radius is None
    assert_allclose(snake.radius([0, 0.35]), [0.001, 0.003])
