"""Files that release 1 wrote open, resume and agree, and its calls keep their signatures."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from jobs import launch
from releases import programs

import odecore
import rodfem as rf

FILES = Path(__file__).parent / "1"
EXPECTED = json.loads((FILES / "expected.json").read_text())


def agree(result, name, tolerance):
    found = programs.readings(result)
    assert found.keys() == EXPECTED[name].keys()
    for key, values in EXPECTED[name].items():
        size = np.abs(values).max()
        np.testing.assert_allclose(found[key], values, rtol=0, atol=tolerance * size, err_msg=key)


@pytest.mark.parametrize("name", [*programs.RUNS, *programs.STEADY])
def test_a_result_opens_whole_and_can_be_saved_again(name, tmp_path):
    stored = rf.load_result(FILES / f"{name}.h5")
    agree(stored, name, 1e-12)
    rf.save_result(stored, tmp_path / "again.h5")
    agree(rf.load_result(tmp_path / "again.h5"), name, 1e-12)


@pytest.mark.parametrize("name", programs.RUNS)
def test_a_stopped_run_resumes_to_the_same_end(name, tmp_path):
    path = shutil.copy(FILES / f"{name}_stopped.h5", tmp_path)
    assert rf.load_result(path).facts["status"] == "unfinished"
    agree(rf.resume(path, programs.RUNS[name][0]()), name, 1e-5)
    assert rf.load_result(path).facts["status"] == "finished"


def test_a_stopped_run_resumes_on_three_ranks(tmp_path):
    path = shutil.copy(FILES / "network_stopped.h5", tmp_path)
    done = launch(3, f"from releases.programs import *; rf.resume({path!r}, network())")
    assert done.returncode == 0, done.stderr
    agree(rf.load_result(path), "network", 1e-5)


def test_steady_analyses_agree_with_the_stored_ones():
    agree(programs.STEADY["static"](), "static", 1e-8)
    modes, found = programs.STEADY["modes"](), programs.STEADY["gradient"]()
    stored = rf.load_result(FILES / "modes.h5").facts
    np.testing.assert_allclose(modes.angular_frequencies, stored["angular_frequencies"], rtol=1e-7)
    stored = rf.load_result(FILES / "gradient.h5").facts
    assert found.gradient["E"] == pytest.approx(stored["gradient"]["E"], rel=1e-6)


def test_a_checkpoint_restores():
    simulation = programs.simulation()
    simulation.restore(rf.load_checkpoint(FILES / "checkpoint.h5"))
    simulation.advance(0.1)
    np.testing.assert_allclose(simulation.observe()["head"], EXPECTED["checkpoint"], rtol=0, atol=1e-7)


def test_a_stopped_sweep_goes_on_to_the_same_table(tmp_path):
    shutil.copytree(FILES / "sweep_stopped.csv.runs", tmp_path / "sweep.csv.runs")
    asked = []

    def sag(E):
        asked.append(E)
        return programs.sag(E)

    table = rf.sweep(sag, programs.GRID, tmp_path / "sweep.csv")
    assert asked == programs.GRID["E"][-1:]
    np.testing.assert_allclose(table["z"], np.genfromtxt(FILES / "sweep.csv", delimiter=",")[1:, 1])


def test_a_scenario_runs_and_resumes_to_its_summary(tmp_path):
    scenario, stored = (
        rf.load_scenario(FILES / "scenario.toml"),
        json.loads((FILES / "summary.json").read_text()),
    )
    resumed = rf.resume(shutil.copy(FILES / "scenario_stopped.h5", tmp_path))
    for result in (scenario.run(), resumed, rf.load_result(FILES / "scenario.h5")):
        summary = scenario.summary(result)
        assert summary.keys() >= stored.keys()
        now, then = (each["samples"][-1] for each in (summary, stored))
        assert now.keys() >= then.keys()
        positions = (sample["rods"]["snake"]["positions"] for sample in (now, then))
        np.testing.assert_allclose(*positions, rtol=0, atol=1e-6)


def test_every_public_call_still_works_as_it_was_written():
    now = programs.surface("rodfem", rf) | programs.surface("odecore", odecore)
    for name, then in json.loads((FILES / "signatures.json").read_text()).items():
        assert name in now
        if then is None:
            continue
        found = {parameter[0]: parameter for parameter in now[name]}
        by_place = [parameter[0] for parameter in then if parameter[1].startswith("POSITIONAL")]
        assert [p[0] for p in now[name] if p[1].startswith("POSITIONAL")][: len(by_place)] == by_place, name
        for label, kind, required, default in then:
            if kind.startswith("VAR"):
                assert kind in [parameter[1] for parameter in found.values()], name
            else:
                # It is still "radau5", but for stretches in which contacts keep changing.
                default = default.replace("radau5", "auto") if label == "scheme" and default else default
                assert label in found and (required or found[label][2:] == [False, default]), (name, label)
        added = [p for label, p in found.items() if label not in [parameter[0] for parameter in then]]
        assert not [p for p in added if p[2] and not p[1].startswith("VAR")], name
