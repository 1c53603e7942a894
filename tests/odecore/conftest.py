import functools
import json
from pathlib import Path

import matplotlib
import pytest

import odecore as oc
from odecore.control.workers import available
from odecore.symbolic.expressions import as_matrix, as_symbols, vocabulary

ROOT = Path(__file__).parents[2]
matplotlib.use("Agg")


@pytest.fixture(autouse=True)
def private_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ODECORE_CACHE", str(tmp_path / "cache"))


@pytest.fixture(autouse=True)
def one_worker_unless_asked(monkeypatch):
    """The tests already run side by side."""
    monkeypatch.setattr("odecore.control.solve.available", lambda asked: available(asked or 1))


@pytest.fixture(scope="session")
def case_file():
    return ROOT / "scripts" / "validation" / "data" / "odecore_cases.json"


@pytest.fixture(scope="session")
def cases(case_file):
    document = json.loads(case_file.read_text())
    sections = ("free_dynamics", "chetaev_dynamics", "optimal_control")
    return {
        entry["name"]: entry | {"model": document["systems"].get(entry.get("system"))}
        for section in sections
        for entry in document[section]
    }


@pytest.fixture(scope="session")
def references(cases):
    return {name: case["reference"] for name, case in cases.items()}


@pytest.fixture(scope="session")
def solved(cases):
    """The default solution of a bundled case, by name."""

    @functools.cache
    def solution(name):
        case, model = cases[name], cases[name]["model"]
        names = vocabulary(as_symbols(model["q"], "q"), model["parameters"])
        W, inertia = (as_matrix(model[key], names, key) for key in ("velocity_map", "inertia"))
        parts = (model[key] for key in ("potential", "constraints", "frame"))
        system = oc.System(model["q"], W.T * inertia * W, *parts, parameters=model["parameters"])
        problem = oc.ControlProblem(
            system.velocity_subsystem() if case["state"] == "y" else system,
            (oc.Forces if case["input_kind"] == "force" else oc.Accelerations)(case["input_matrix"]),
            start=case["x0"],
            end=case["xT"],
            duration=case["T"],
            running_cost=case["running_cost"],
        )
        return oc.solve(problem, workers=1)

    return solution


@pytest.fixture(scope="session")
def sleigh():
    return oc.catalogue.chaplygin_sleigh(2, 0.7, (0.5, 0.2)).with_pose()


@pytest.fixture(scope="session")
def mass():
    return oc.System("x", [[1]], velocities="v")


@pytest.fixture(scope="session")
def stroke():
    return oc.optimal_gait(oc.catalogue.purcell_swimmer(), shape_bounds=(-2, 2), starts=3, workers=1)
