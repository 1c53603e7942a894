"""Who writes under MPI, and what signals do once PETSc has started."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from jobs import launch, on_ranks
from releases import programs

import rodfem as rf

STORED = str(Path(programs.__file__).parent / "1" / "crawler.h5")


def apart():
    from mpi4py import MPI

    world, folder = MPI.COMM_WORLD, Path(os.environ["FOLDER"])

    def write(result, stem):
        rf.render(result[-1], f"{stem}.html", seconds=0.1)
        rf.plot(result, "path", f"{stem}.svg")
        rf.write_paraview(result, f"{stem}.pvd")
        rf.export_csv(result, f"{stem}.csv")
        rf.save_result(result, f"{stem}.h5")
        return {}

    rf.sweep(
        lambda E: write(rf.solve_static(programs.cantilever({"E": E * 1e7})), folder / str(E)), {"E": [1, 2]}
    )
    own = world.Split(world.rank)
    write(rf.simulate(programs.crawler(), 0.02, comm=own), folder / f"rank{world.rank}")
    write(rf.load_result(STORED), folder / "all")

    model = programs.crawler()
    sensors = {"head": rf.PoseSensor(model.rods[0].end, noise=0.1)}
    game = rf.Environment(model, {("m", "strength"): (0, 9)}, max, interval=0.1, duration=1, sensors=sensors)
    return world.allgather([game.reset()[0].tolist() for _ in range(2)])


def test_each_result_is_written_by_its_own_first_rank_and_all_reset_alike(tmp_path, monkeypatch):
    monkeypatch.setenv("FOLDER", str(tmp_path))
    first, second = on_ranks(2, apart)
    assert first == second and not np.array_equal(*first)
    stems, kinds = ("1", "2", "rank0", "rank1", "all"), ("", ".html", ".svg", ".pvd", ".csv", ".h5")
    assert set(os.listdir(tmp_path)) == {stem + kind for stem in stems for kind in kinds}


def test_a_launcher_that_speaks_only_pmix(tmp_path):
    script = (
        "import os, sys; [os.environ.pop(n) for n in list(os.environ) if n.startswith('OMPI_COMM')]\n"
        f"from rodfem.cli import main; sys.exit(main(['export', {STORED!r}, {str(tmp_path / 'a.csv')!r}]))"
    )
    done = launch(2, script)
    assert done.returncode == 0 and done.stdout.count("wrote") == 1, done.stderr


def test_a_plain_export_starts_no_mpi(tmp_path):
    script = (
        f"import sys, rodfem as rf; rf.export_csv(rf.load_result({STORED!r}), {str(tmp_path / 'a.csv')!r})\n"
        "assert not {'mpi4py.MPI', 'ufl'} & set(sys.modules)"
    )
    plain = {name: value for name, value in os.environ.items() if not name.startswith(("PMI", "OMPI_COMM"))}
    subprocess.run([sys.executable, "-c", script], env=plain, check=True)


@pytest.fixture
def demo(tmp_path):
    from rodfem.cli.demo import demos

    return [sys.executable, "-m", "rodfem", "run", demos()["snake"], "--set", "period=0.01"]


def test_a_reader_that_leaves_ends_the_command_quietly(demo):
    with subprocess.Popen(demo, stdout=subprocess.PIPE, stderr=subprocess.PIPE, env=os.environ) as command:
        command.stdout.close()
        assert (command.stderr.read(), command.wait()) == (b"", 1)


@pytest.mark.parametrize(("handler", "status"), [("SIG_IGN", 0), ("SIG_DFL", -signal.SIGHUP)])
def test_a_hangup_does_what_it_did_before(handler, status):
    script = (
        f"import signal; signal.signal(signal.SIGHUP, signal.{handler}); from releases.programs import *\n"
        "rf.simulate(crawler(), 0.01, progress=lambda _: signal.raise_signal(signal.SIGHUP))"
    )
    variables = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    assert subprocess.run([sys.executable, "-c", script], env=variables).returncode == status
