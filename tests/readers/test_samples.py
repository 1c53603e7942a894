"""Sampled inputs, from arrays and from files, against the functions that were sampled."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import rodfem as rf
from rodfem.scenario.stored import stored_scenario

T, S = np.array([0, 0.3, 0.5, 0.8, 1]), np.array([0, 0.2, 0.9, 1.5, 2])
ROD = rf.Rod.straight(2.0, stiffness=rf.Stiffness(1e4, 1e4, 1e4, 1, 1, 1), elements=6)
BENT = """
[parameters]
gain = 1.0
[[rod]]
length = 2
elements = 6
stiffness = { EA = 1e4, GA2 = 1e4, GA3 = 1e4, GJ = 1, EI2 = 1, EI3 = 1 }
[[support]]
kind = "clamped"
at = "rod.start"
[[actuator]]
kind = "curvature"
curvature = [0, 0, { file = "kappa.csv", column = "kappa", scale = "gain" }]
[analysis]
kind = "static"
"""


def kappa(s, t):
    return (0.1 + t**3) * s**2 / 2 - 0.2 * t


def turn(result):
    tangent = result.rod().frame(2.0)[:, 0]
    return np.arctan2(tangent[:, 1], tangent[:, 0])


@pytest.mark.parametrize("along", [{"s": S}, {"fraction": S / 2}])
def test_a_rod_follows_a_measured_curvature_and_then_holds_it(along):
    bend = rf.Curvature((0, 0, rf.Sampled(kappa(S, T[:, None]), t=T, **along)))
    run = rf.simulate(rf.Model(ROD, actuators=bend, supports=rf.Clamp(ROD.start)), 1.5, times=[0.4, 1, 1.5])
    t = np.minimum(run.times, 1)
    assert_allclose(turn(run), (0.1 + t**3) * 4 / 3 - 0.4 * t, atol=2e-4)


def test_straight_lines_put_a_node_at_each_kink():
    rod = rf.Rod.straight(2.0, rf.Circle(rf.Sampled([1, 3, 2], s=[0, 0.7, 2], degree=1)), rf.Elastic(1.0))
    assert rod.radius_at(0.35) == pytest.approx(2)
    assert rf.Curvature((0, 0, rf.Sampled([1, 3, 2], fraction=[0, 0.3, 1], degree=1))).breaks(2.0) == [0.6]


def test_samples_that_were_set_survive_a_checkpoint(tmp_path):
    model = rf.Model(ROD, actuators=rf.Curvature((0, 0, 0), name="bend"), supports=rf.Clamp(ROD.start))
    first, second = rf.Simulation(model), rf.Simulation(model)
    first.set("bend", curvature=(0, 0, rf.Sampled(T**2, t=T)))
    rf.save_checkpoint(first.snapshot(), tmp_path / "a.h5")
    second.restore(rf.load_checkpoint(tmp_path / "a.h5"))
    second.advance(0.6)
    assert turn(second.result())[-1] == pytest.approx(0.72, abs=1e-4)


def test_a_scenario_keeps_its_samples_and_has_a_gradient_in_their_scale(tmp_path):
    rows = "".join(f"{s},7,{s**2 / 10}\n" for s in S)
    (tmp_path / "kappa.csv").write_text("s,other,kappa\n" + rows)
    source = rf.Scenario(BENT, tmp_path, {"gain": 3})._source()
    assert turn(stored_scenario(source).run())[-1] == pytest.approx(0.8, abs=1e-6)
    asked = BENT + '[gradient]\nof = "rod.end.y"\nparameters = ["gain"]'
    found = rf.Scenario(asked, tmp_path, {"gain": 1e-3}).run()
    assert found.gradient["gain"] == pytest.approx(2**4 / 120, rel=1e-4)


@pytest.mark.parametrize(
    "text",
    [
        "t,s,kappa,note\n0,0,1,first\n0,0.5,2\n2,0,3\n2,0.5,4.5\n",
        "Run 7\nkappa [1/m];Arc length [m];Time (s)\n4,5;0,5;2\n1;0;0\n\n2;0,5;0\n3;0;2\n",
        "# t s/L kappa\n0 0 1\n0 0.25 2\n2 0 3\n2 0.25 4.5\n",
        "t\\s,0,0.5\n0,1,2\n2,3,4.5\n",
        "s/L \\ t\t0\t2\n0.25\t2\t4.5\n0\t1\t3\n",
    ],
)
def test_layouts_of_a_file(text, tmp_path):
    (tmp_path / "a.csv").write_text(text)
    found = rf.read_samples(tmp_path / "a.csv", scale=2)(np.array([0, 0.5]), np.array([[0], [2]]), 2.0)
    assert_allclose(found, [[2, 4], [6, 9]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,2\n3,4\n", "no samples under a header"),
        ("t,0,0.5\n0,1,2\n2,3,4\n", "what the numbers in its header are"),
        ("t,a,b\n0,1,2\n1,2,3\n", "name one column of values"),
        ("t [ms],a\n0,1\n1,2\n", "not in metres or seconds"),
        ("t,s,a\n0,0,1\n0,1,2\n1,0,3\n", "each combination exactly once"),
        ("t,a\n0,1\n1,NaN\n", "line 3, column 2: found 'NaN'"),
        ("s/L,a\n0,1\n35,2\n", "runs from 0 to 35"),
    ],
)
def test_bad_files(text, message, tmp_path):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(rf.InputError, match=f"a.csv: .*{message}"):
        rf.read_samples(tmp_path / "a.csv")


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: rf.Sampled(np.ones((2, 5)), t=T, s=[0, 1]), "time comes first"),
        (lambda: rf.Sampled([1, np.nan], t=[0, 1]), r"values\[1\] is not finite"),
        (lambda: rf.Sampled([1, 2], t=[1, 1]), "1 follows 1"),
        (lambda: rf.Circle(rf.Sampled(T, t=T)), "cannot depend on time"),
        (lambda: rf.Curvature((0, 0, np.ones((5, 5)))), "rodfem.Sampled"),
        (lambda: rf.Curvature((0, 0, "kappa.csv")), "rodfem.read_samples"),
    ],
)
def test_bad_samples(build, message):
    with pytest.raises(rf.InputError, match=message):
        build()


def test_gaps_and_other_units_do_not_pass(tmp_path):
    (tmp_path / "gap.csv").write_text("t,a,b\n0,,1\n1,5,2\n2,6,3\n")
    with pytest.raises(rf.InputError, match="name one column"):
        rf.read_samples(tmp_path / "gap.csv")
    with pytest.raises(rf.InputError, match="not finite"):
        rf.Sampled(np.ma.masked_equal([1, -999, 1.0], -999), t=[0, 1, 2])
    load = rf.DistributedLoad((0, rf.Sampled([1e-3, 0], s=[0, 2000]), 0))
    with pytest.warns(rf.AccuracyWarning, match="reach s = 2000"):
        rf.solve_static(rf.Model(ROD, supports=rf.Clamp(ROD.start), loads=load))
