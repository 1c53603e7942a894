"""The bundled reference cases, and the reader of case files."""

import json
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

import odecore as oc
from odecore.symbolic.parsing import parse
from scripts.validation import validate_odecore

CONTROL = """suslov_velocity sleigh_velocity sleigh_velocity_torque_only sleigh_parking
    particle_potential knife_edge_steering_only""".split()


@pytest.mark.parametrize("name", CONTROL)
def test_control_cases(name, solved, references):
    solution, reference = solved(name), references[name]
    assert solution.cost == pytest.approx(reference["cost"], rel=1e-10)
    assert_allclose(solution.costates[0], reference["p0"], rtol=0, atol=1e-8)
    assert_allclose(solution.input_at(0), reference["u0"], rtol=0, atol=1e-8)
    assert_allclose(solution.state_at(solution.duration / 2), reference["x_half_time"], rtol=0, atol=1e-8)
    assert solution.hamiltonian[0] == pytest.approx(reference["hamiltonian"], rel=1e-9)
    assert solution.hamiltonian_drift < 1e-7
    assert solution.error_estimate <= 1e-8
    assert solution.conjugate_times == ()


@pytest.fixture
def document(case_file):
    """The bundled motions and one control case, with no references."""
    document = json.loads(case_file.read_text())
    del document["optimal_control"][1:]
    for section in ("free_dynamics", "chetaev_dynamics", "optimal_control"):
        for case in document[section]:
            case.pop("reference"), case.pop("baseline", None)
    return document


def test_the_validator_solves_cases_from_their_statements(document, capsys, references, tmp_path):
    (tmp_path / "cases.json").write_text(json.dumps(document), encoding="utf-16")
    assert validate_odecore.main([str(tmp_path / "cases.json"), "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert printed.pop("suslov_velocity")["cost"] == pytest.approx(
        references["suslov_velocity"]["cost"], rel=1e-10
    )
    assert len(printed) == 6
    for name, results in printed.items():
        for key, value in results.items():
            assert_allclose(value, references[name][key], rtol=0, atol=1e-11)


def test_each_bad_case_is_named(document, capsys, tmp_path):
    free, systems = document["free_dynamics"][0], document["systems"]
    systems["hostile"] = systems["suslov"] | {"potential": "__import__('os')"}
    systems["undefined"] = systems["suslov"] | {
        "parameters": systems["suslov"]["parameters"] | {"I11": float("nan")}
    }
    changes = {
        "lacks 'T'": {"T": None},
        "did you mean 'suslov'": {"system": "suslof"},
        "needs 5 values": {"x0": [1, 2]},
        "unknown function": {"system": "hostile"},
        "I11 must be a finite": {"system": "undefined"},
    }
    document["free_dynamics"] = [
        free | change | {"name": f"case {k}"} for k, change in enumerate(changes.values())
    ]
    document["chetaev_dynamics"], document["optimal_control"][0]["input_kind"] = [], "torque"
    (tmp_path / "cases.json").write_text(json.dumps(document), encoding="utf-8-sig")
    assert validate_odecore.main([str(tmp_path / "cases.json")]) == 1
    errors = capsys.readouterr().err
    assert all(
        words in line for words, line in zip([*changes, "input_kind"], errors.splitlines(), strict=True)
    )


@pytest.mark.parametrize(
    "document, words",
    [({"format": 2, "free_dynamics": []}, "format 2"), ({"free_dynamics": [{"name": "a"}] * 2}, "two cases")],
)
def test_a_bad_file_is_refused(document, words, capsys, tmp_path):
    (tmp_path / "cases.json").write_text(json.dumps(document))
    assert validate_odecore.main([str(tmp_path / "cases.json")]) == 2 and words in capsys.readouterr().err


@pytest.mark.parametrize(
    "text",
    [
        "x.__class__",
        "open('f')",
        "9**9**9",
        "((9**99)**99)**99",
        "eye(10**6)",
        "[1][0]",
        "lambda: 1",
        "'a'",
        "1e999",
        "x # y",
        "(" * 500 + "1" + ")" * 500,
        "1+" * 20_000 + "1",
        "sin(1, 2)",
        "[[1, 2], [3]]",
        "exp(exp(99))",
        "True",
        "1j",
        "",
    ],
    ids=lambda text: text[:20],
)
def test_the_parser_refuses(text):
    with pytest.raises(oc.InputError):
        parse(text, {"x": oc.SE2.coordinates[0]}, "a formula")


def test_the_parser_reads_exact_decimals_carets_and_keywords():
    symbol = oc.SE2.coordinates[0]
    assert parse("0.1*3 - 3/10 + 2*lambda^2", {"lambda": symbol}, "f") == 2 * symbol**2
    assert np.array_equal(parse("diag(1, 2*eye(2))", {}, "f"), np.diag([1, 2, 2]))


def test_importing_loads_no_heavy_package():
    code = "import sys, odecore; sys.exit(bool({'mpi4py', 'rodfem', 'matplotlib'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
