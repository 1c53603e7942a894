"""Results in pickles and in files."""

import io
import json
import multiprocessing
import pickle
import zipfile

import numpy as np
import pytest
import sympy as sp
from numpy.testing import assert_allclose, assert_array_equal

import odecore as oc
from odecore.storage import archive

x = sp.Symbol("x", real=True)
BALL = oc.System("y", [[1]], "g*y", velocities="v", parameters={"g": 9.81})
SLEIGH = oc.catalogue.chaplygin_sleigh()
RUNS = {
    "function": lambda: oc.simulate(SLEIGH, [1, 0], 3, inputs=oc.Forces(), control=lambda t: [np.sin(t), 1]),
    "high order": lambda: oc.simulate(SLEIGH.velocity_subsystem(), [1, 0], 1, method=oc.Gauss(5), step=0.1),
    "events": lambda: oc.simulate(BALL, [1, 0], 1, step=0.1, events=oc.Event("y", reset=lambda t, x: -x)),
    "pieces": lambda: oc.simulate(
        oc.FirstOrderSystem([x], [sp.Piecewise((0.1 * abs(x), x > 0), (sp.pi, True))]), [1], 1
    ),
    "constrained": lambda: oc.simulate(
        oc.LagrangianSystem("u**2 + w**2", "x y", "u w", ["u - t*w"]), [0, 0, 0, 1], 1
    ),
    "in space": lambda: oc.simulate(oc.catalogue.suslov_body().with_pose(), [1, 0, 0, 0, 1, 1], 1),
    "Birkhoff": lambda: oc.simulate(
        oc.Birkhoffian("q p", ["p", 0], "p**2 + q**2"), [1, 0], 1, method=oc.DiscreteBirkhoff(), step=0.1
    ),
    "plan": lambda: plan(oc.Shooting(oc.Gauss(4), 10)),
    "gait": lambda: oc.optimal_gait(oc.catalogue.purcell_swimmer(), design={"middle": (0.3, 3)}, starts=1),
}


def plan(method=None):
    return oc.solve(
        oc.ControlProblem(SLEIGH, oc.Forces(), start=[1, None], end=[0, 1], duration=1), method, starts=2
    )


@pytest.mark.parametrize("name", RUNS)
def test_a_result_survives_a_pickle_and_a_file(name, tmp_path):
    run = RUNS[name]()
    run.save(tmp_path / "result")
    times = np.linspace(run.times[0], run.times[-1], 37)
    for copy in (pickle.loads(pickle.dumps(run)), oc.load(tmp_path / "result")):
        assert type(copy) is type(run) and repr(copy) == repr(run) and len(copy.events) == len(run.events)
        assert_array_equal(copy.states, run.states)
        assert_array_equal(copy.inputs, run.inputs)
        assert_allclose(copy.state_at(times), run.state_at(times), atol=1e-12)
        assert_allclose(copy.input_at(times), run.input_at(times), atol=1e-10)
        assert_allclose(copy.system.rate(run.states[-1], 1), run.system.rate(run.states[-1], 1), rtol=1e-14)
        assert not copy.states.flags.writeable


def test_a_worker_returns_a_plan_that_can_be_solved_again(tmp_path):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        problem = oc.ControlProblem(SLEIGH, oc.Forces(), start=[1, 0], end=[0, 1], duration=1)
        returned = pool.apply(oc.solve, (problem,), {"starts": 2})
    returned.save(tmp_path / "plan")
    nearby = oc.load(tmp_path / "plan").resolve(end=[0, 1.01])
    assert nearby.cost == pytest.approx(oc.solve(problem.moved(end=[0, 1.01]), starts=2).cost, rel=1e-10)


def test_a_stored_run_gives_only_the_sensitivities_that_it_can():
    run = RUNS["function"]()
    assert_allclose(pickle.loads(pickle.dumps(run)).sensitivity("m"), run.sensitivity("m"), atol=1e-8)
    with pytest.raises(oc.InputError, match="before saving"):
        pickle.loads(pickle.dumps(RUNS["events"]())).sensitivity("g")


@pytest.fixture
def file(tmp_path):
    oc.simulate(BALL, [1, 0], 1).save(tmp_path / "run")
    return tmp_path / "run"


def rewrite(file, name, change):
    with zipfile.ZipFile(file) as old:
        members = {member: old.read(member) for member in old.namelist()}
    with zipfile.ZipFile(file, "w") as new:
        for member, content in (members | {name: change(members[name])}).items():
            new.writestr(member, content)


@pytest.mark.parametrize(
    "change, words",
    [
        ({"format": 2}, "format 2"),
        ({"formulas": [["eval", 0]]}, "not one that this version writes"),
        ({"formulas": [["Rational", 9**9, 1], ["Pow", 0, 0]]}, "exponent"),
        ({"objects": [{"kind": "Popen", "fields": {}}]}, "does not know"),
        ({"objects": [{"kind": "Gauss", "fields": {}}]}, "no run or plan"),
        ({"objects": 3}, "damaged"),
    ],
)
def test_a_changed_description_is_refused(file, change, words):
    rewrite(file, "odecore.json", lambda text: json.dumps(json.loads(text) | change))
    with pytest.raises(oc.InputError, match=words):
        oc.load(file)


def test_other_bad_files_are_refused(file, monkeypatch):
    whole, pickled = file.read_bytes(), io.BytesIO()
    np.save(pickled, np.array([{}]), allow_pickle=True)
    rewrite(file, "0.npy", lambda _: pickled.getvalue())
    with pytest.raises(oc.InputError, match="allow_pickle"):
        oc.load(file)
    for content in (b"", whole[: len(whole) // 2], whole.replace(b"9.81", b"9.18")):
        file.write_bytes(content)
        with pytest.raises(oc.InputError, match="damaged"):
            oc.load(file)
    file.write_bytes(whole)
    with pytest.raises(oc.InputError, match="cannot write"):
        oc.load(file).save(file.parent / "missing" / "run")
    monkeypatch.setattr(archive, "MAX_DESCRIPTION", 10)
    with pytest.raises(oc.InputError, match="limits"):
        oc.load(file)
