import json

import matplotlib
import pytest
from odecore_cases import PUBLIC, SECTIONS, build_problem, read_cases

import odecore as oc

matplotlib.use("Agg")


@pytest.fixture(autouse=True)
def private_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ODECORE_CACHE", str(tmp_path / "cache"))


@pytest.fixture(scope="session")
def references():
    document = json.loads(PUBLIC.read_text())
    return {entry["name"]: entry["reference"] for section in SECTIONS for entry in document[section]}


@pytest.fixture(scope="session")
def cases():
    return {case.name: case for case in read_cases(PUBLIC)}


@pytest.fixture(scope="session")
def solved(cases):
    """The default solution of a bundled case, by name."""
    found = {}

    def solution(name):
        if name not in found:
            found[name] = oc.solve(build_problem(cases[name]))
        return found[name]

    return solution


@pytest.fixture(scope="session")
def sleigh():
    return oc.catalogue.chaplygin_sleigh(2, 0.7, (0.5, 0.2)).with_pose()


@pytest.fixture(scope="session")
def mass():
    return oc.System("x", [[1]], velocities="v")
