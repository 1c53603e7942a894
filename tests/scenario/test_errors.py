"""A faulty scenario gets one message that names the cause; a harmless respelling changes nothing."""

import pytest

import rodfem as rf
from rodfem.cli import main
from rodfem.model import formula

GOOD = """[parameters]
a = 1.0
[[rod]]
name = "beam"
length = 1
elements = 4
stiffness = { EA = 1e4, GA2 = 1e4, GA3 = 1e4, GJ = 1, EI2 = 1, EI3 = 1 }
[[support]]
kind = "clamped"
at = "beam.start"
[[load]]
kind = "point"
at = "beam.end"
force = [0, "a", 0]
[analysis]
kind = "static"
"""


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"a"', "\"__import__('os')\"", "unknown function '__import__'"),
        ('"a"', '"b"', "unknown name 'b'"),
        ('"a"', '"9**9**9"', "overflow"),
        ('"a"', '"2*s"', "arc length s; remove it from '2*s'"),
        ('"a"', '"1/t"', "inf at t = 0"),
        ('"a"', "nan", "force[1] must be a finite number"),
        ('"a"', "true", "not true"),
        ("elements = 4", "elements = 1e9", "2,000,000"),
        ("elements = 4", "elemnts = 4", "did you mean 'elements'"),
        ("elements = 4", "normal = [2, 0, 0]", "lies along the tangent"),
        ("GJ = 1", "GJ = 0", "GJ must be greater than zero"),
        ("GJ = 1,", "", "GJ is missing"),
        ("length = 1", "length = 1,5", "line 5"),
        ('"beam.end"', '"beam.tip"', "unknown place 'beam.tip'"),
        ('"beam.end"', '{ rod = "beam", s = 2 }', "from 0 to 1, not 2"),
        ('"static"', '"dynamic"', "duration is missing"),
        ('"static"', '"dynamic"\nduration = 1\n[report]\ntimes = [2]', "not 2"),
        ('"static"', '"static"\n[report]\nstations = [2]', "s/L"),
        ('"static"', '"modes"', "no mass"),
        ("a = 1.0", "a = 1\nL = 2", "'L' is reserved"),
        ("a = 1.0", 'a = "b"\nb = "a"', "circle"),
        ("[parameters]", "format = 2\n[parameters]", "format = 2"),
        ("[[rod]]", "[rod]", "double brackets"),
    ],
)
def test_refusal(tmp_path, capsys, old, new, cause):
    (tmp_path / "a.toml").write_text(GOOD.replace(old, new))
    assert main(["run", str(tmp_path / "a.toml"), "--json"]) == 1
    out, err = capsys.readouterr()
    assert not out and err.count("\n") == 1 and cause in err


@pytest.mark.parametrize(
    ("setting", "cause"), [("b=1", "unknown parameter 'b'"), ("a=x", "unknown name 'x'")]
)
def test_a_bad_override_is_refused(tmp_path, capsys, setting, cause):
    (tmp_path / "a.toml").write_text(GOOD)
    assert main(["run", str(tmp_path / "a.toml"), "--set", setting]) == 1
    assert cause in capsys.readouterr().err


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_files_saved_on_windows(tmp_path, encoding):
    (tmp_path / "a.toml").write_bytes(GOOD.replace("beam", "bäm").replace("\n", "\r\n").encode(encoding))
    assert rf.load_scenario(tmp_path / "a.toml").model.rods[0].name == "bäm"


def test_formulas_of_parameters_load_in_linear_time(monkeypatch):
    checked, check = [], formula.check_parameter
    monkeypatch.setattr(formula, "check_parameter", lambda *pair: checked.append(1) or check(*pair))
    chain = "\n".join(f'p{i} = "p{i - 1} + 1"' for i in range(1, 2000))
    rod = 'length = "p1999"\nstiffness = { EA = 1, GA2 = 1, GA3 = 1, GJ = 1, EI2 = 1, EI3 = 1 }'
    scenario = rf.Scenario(f'[parameters]\np0 = 1\n{chain}\n[[rod]]\n{rod}\n[analysis]\nkind = "static"')
    assert scenario.model.rods[0].length == 2000 and len(checked) < 3 * 2000
