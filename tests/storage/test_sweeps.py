"""Sweeps on one rank and on two."""

import csv
import subprocess
import sys

import numpy as np
import pytest

import rodfem as rf
from rodfem.cli import main
from rodfem.experiments.gait import gait

GRID = {"a": [1, 2, 3], "b": [0.0, 4.0]}


def rows_of(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_a_failure_is_recorded_and_the_rest_go_on(tmp_path):
    table = rf.sweep(lambda a, b: {"ratio": a / b}, GRID, tmp_path / "t.csv")
    np.testing.assert_array_equal(table["ratio"], [np.nan, 0.25, np.nan, 0.5, np.nan, 0.75])
    assert ["ZeroDivisionError" in message for message in table["error"]] == [True, False] * 3
    assert rows_of(tmp_path / "t.csv")[1] == dict(a="1", b="4.0", ratio="0.25", error="", rodfem_format="1")
    with pytest.raises(rf.InputError, match="exists already"):
        rf.sweep(lambda a, b: {}, GRID, tmp_path / "t.csv")


def test_arrays_and_results_are_kept_through_an_interruption(unbroken, tmp_path):
    stops = [2]

    def run(frames):
        if frames in stops:
            raise KeyboardInterrupt(stops.clear())
        return {"times": unbroken.times[:frames], "../run": unbroken[:frames], "inverse": 1 / frames}

    with pytest.raises(KeyboardInterrupt):
        rf.sweep(run, {"frames": [3, 0, 2]}, tmp_path / "t.csv")
    table = rf.sweep(run, {"frames": [3, 0, 2]}, tmp_path / "t.csv")
    a, b, c = unbroken.times[:3]
    np.testing.assert_array_equal(table["times"], [[a, b, c], [np.nan] * 3, [a, b, np.nan]])
    assert [file and len(rf.load_result(file)) for file in table["../run"]] == [3, "", 2]
    first, *_ = rows_of(tmp_path / "t.csv")
    assert float(first["times.2"]) == c and (tmp_path / first["../run"]).parent.name == "t.csv.results"
    rf.sweep(run, {"frames": [1]}, tmp_path / "t.csv", overwrite=True)
    assert len(list((tmp_path / "t.csv.results").iterdir())) == 1
    assert "`out`" in rf.sweep(run, {"frames": [1]})["error"][0]


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        ({"a": 1}, "list of values"),
        ({"a": []}, "0 runs"),
        ({"c": [1]}, "does not fit"),
        ([{"a": 1}, {"b": 1}], "same parameters"),
        ({"a": [object()]}, "numbers or names"),
    ],
)
def test_bad_grids(grid, message):
    with pytest.raises(rf.InputError, match=message):
        rf.sweep(lambda a: {}, grid)


def test_interrupted_on_one_rank_and_finished_on_two(tmp_path):
    def work(a, b):
        if (a, b) == (2, 0):
            raise KeyboardInterrupt
        return {"sum": a + b, "rank": -1, "size": 1}

    with pytest.raises(KeyboardInterrupt):
        rf.sweep(work, GRID, tmp_path / "t.csv")
    with (tmp_path / "t.csv.runs" / "rank-0.jsonl").open("a") as journal:
        journal.write('\n{"format": 1, "run": 2, "row": {"sum": 9')
    with pytest.raises(rf.InputError, match="something else"):
        rf.sweep(work, {"a": [1], "b": [2]}, tmp_path / "t.csv")
    script = f"""
import time, rodfem
from mpi4py import MPI
def work(a, b, comm):
    time.sleep(0.2)
    return dict(sum=a + b, rank=MPI.COMM_WORLD.rank, size=comm.size)
assert rodfem.sweep(work, {GRID}, {str(tmp_path / "t.csv")!r})["sum"].tolist() == [1, 5, 2, 6, 3, 7]
"""
    subprocess.run(["mpirun", "-n", "2", sys.executable, "-c", script], check=True, timeout=60)
    rows = rows_of(tmp_path / "t.csv")
    ranks = [float(row["rank"]) for row in rows]
    assert ranks[:2] == [-1, -1] and set(ranks[2:]) == {0, 1} and {row["size"] for row in rows} == {"1.0"}
    assert [path.name for path in tmp_path.iterdir()] == ["t.csv"]


def test_the_command_on_two_ranks(snake_file, unbroken, tmp_path, rodfem_command):
    vary = ["--vary", "amplitude=4:8:2", "--vary", "duration=-1,2", "--keep"]
    done = rodfem_command("sweep", snake_file, *vary, "--out", tmp_path, ranks=2)
    assert done.returncode == 0 and done.stdout.count("4 runs, of which 2 failed") == 1, done.stderr
    rows = rows_of(tmp_path / "sweep.csv")
    assert "duration" in rows[0]["error"] and rows[3]["error"] == ""
    assert float(rows[3]["speed"]) == pytest.approx(gait(unbroken).speed, rel=1e-9)
    assert float(rows[3]["center_of_mass.x"]) == pytest.approx(unbroken.center_of_mass[-1, 0], rel=1e-9)
    assert rf.load_result(tmp_path / rows[3]["file"]).center_of_mass[-1, 0] == float(
        rows[3]["center_of_mass.x"]
    )
    assert float(rows[1]["speed"]) != float(rows[3]["speed"])


def test_the_command_names_a_misspelt_parameter(snake_file, tmp_path, capsys):
    assert main(["sweep", str(snake_file), "--vary", "amplitud=1,2", "--out", str(tmp_path)]) == 1
    assert "did you mean 'amplitude'" in capsys.readouterr().err
