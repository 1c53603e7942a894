"""The bundled reference cases, and the reader of case files."""

import json
import subprocess
import sys

import numpy as np
import pytest
import validate_odecore
from numpy.testing import assert_allclose
from odecore_cases import PUBLIC, read_cases, solve_case

import odecore as oc
from odecore.symbolic.parsing import parse

CONTROL = [case.name for case in read_cases(PUBLIC) if case.section == "optimal_control"]
MOTION = [case.name for case in read_cases(PUBLIC) if case.section != "optimal_control"]


@pytest.mark.parametrize("name", MOTION)
def test_motion_cases(name, cases, references):
    for key, value in solve_case(cases[name]).items():
        assert_allclose(value, references[name][key], rtol=0, atol=1e-11)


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


def small_file(tmp_path, change=lambda document: None, encoding="utf-8"):
    document = json.loads(PUBLIC.read_text())
    for section in ("free_dynamics", "chetaev_dynamics", "optimal_control"):
        document[section] = [
            {k: v for k, v in document[section][0].items() if k not in ("reference", "baseline")}
        ]
    change(document)
    path = tmp_path / "cases.json"
    path.write_text(json.dumps(document), encoding=encoding)
    return str(path)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_the_validator_needs_no_references(tmp_path, capsys, references, encoding):
    assert validate_odecore.main([small_file(tmp_path, encoding=encoding), "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    for name, key in (
        ("suslov_free", "x_end"),
        ("time_dependent_affine_example", "q_end"),
        ("suslov_velocity", "cost"),
    ):
        assert_allclose(printed[name][key], references[name][key], rtol=1e-9)


@pytest.mark.parametrize(
    "change, words",
    [
        (lambda d: d["free_dynamics"][0].pop("T"), "lacks 'T'"),
        (lambda d: d["free_dynamics"][0].update(system="suslof"), "did you mean 'suslov'"),
        (lambda d: d["free_dynamics"][0].update(x0=[1, 2]), "needs 5 values"),
        (lambda d: d["systems"]["suslov"].update(potential="__import__('os')"), "unknown function"),
        (lambda d: d["optimal_control"][0].update(input_kind="torque"), "input_kind"),
        (lambda d: d["systems"]["suslov"]["parameters"].update(I11=float("nan")), "I11 must be a finite"),
        (lambda d: d.update(format=2), "format 2"),
        (lambda d: d["free_dynamics"].append(d["free_dynamics"][0]), "two cases"),
    ],
)
def test_a_bad_case_is_named(tmp_path, capsys, change, words):
    assert validate_odecore.main([small_file(tmp_path, change), "--json"]) != 0
    assert words in capsys.readouterr().err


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
    assert subprocess.run([sys.executable, "-c", code], cwd=PUBLIC.parents[2]).returncode == 0
