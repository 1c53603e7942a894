"""Gradients asked for by a scenario's [gradient] table, against closed forms."""

import json

import pytest

import rodfem as rf
from rodfem.cli import main

PUSHED = """
[parameters]
f = 0.5
m = 2.0
v = 0.3
T = 1.5

[[rod]]
length = 1
elements = 2
velocity = [0, "v", 0]
stiffness = { EA = 1e4, GA2 = 1e4, GA3 = 1e4, GJ = 1, EI2 = 1, EI3 = 1 }
inertia = { mass = "m", rotary = [2e-3, 1e-3, 1e-3] }

[[load]]
kind = "distributed"
force = [0, "f", 0]

[gradient]
of = "center_of_mass.y"
parameters = ["f", "m", "v", "T"]

[analysis]
kind = "dynamic"
duration = "T"
"""
# Of y = v T + f T² / (2 m).
EXACT = {"f": 0.5625, "m": -0.140625, "v": 1.5, "T": 0.675}


@pytest.mark.parametrize("extra", ["", "frame_rate = 10"])
def test_a_dynamic_gradient_is_printed_and_saved(tmp_path, capsys, extra):
    (tmp_path / "pushed.toml").write_text(PUSHED + extra)
    assert main(["run", str(tmp_path / "pushed.toml"), "--json", "--out", str(tmp_path / "out")]) == 0
    assert json.loads(capsys.readouterr().out)["gradient"] == pytest.approx(EXACT, rel=1e-7)
    saved = rf.load_result(tmp_path / "out" / "result.h5")
    assert saved.facts["gradient"] == pytest.approx(EXACT, rel=1e-7)


def test_a_static_gradient_through_times_is_refused():
    with pytest.raises(rf.InputError, match="remove times"):
        rf.Scenario(PUSHED.replace('"dynamic"\nduration = "T"', '"static"\ntimes = [0, 1]'))
