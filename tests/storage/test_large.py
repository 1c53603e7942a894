"""Large runs: each rank writes its own part, and a reader takes only what it needs."""

import shutil
from collections import namedtuple

import h5py
import numpy as np
import pytest
import pyvista
from jobs import on_ranks

import rodfem as rf
from rodfem.analyses import run as running
from rodfem.cli import main
from scripts.benchmarks import whole_runs

SETTINGS = {"step": 0.02, "frame_rate": 50}


def brush():
    """Its arrays have several blocks, and its last rod is long."""
    text = whole_runs.cilia(40) + whole_runs._rod("long & last", 350.0, 2800, (0, -1, 0))
    return rf.Scenario(text + whole_runs._wave(rod="long & last")).model


def stop_late(time):
    if time > 0.03:
        raise rf.SolveError("stop")


def stopped(path):
    with pytest.raises(rf.SolveError):
        rf.simulate(brush(), 0.06, **SETTINGS, out=path, checkpoint_interval=0, progress=stop_late)


def resumed(path):
    run = rf.resume(path, brush())
    rf.write_paraview(run, path.replace(".h5", ".pvd"), comm=run.comm)
    return run.comm.allgather(run.rod("long & last").position([1.0, 349.0]).tolist())


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    path = str(tmp_path_factory.mktemp("large") / "run.h5")
    on_ranks(2, stopped, path)
    return path, on_ranks(3, resumed, path)


def test_ranks_write_the_frames_that_one_keeps_in_memory(shared):
    (path, seen), whole = shared, rf.simulate(brush(), 0.06, **SETTINGS)
    stored = rf.load_result(path)
    assert seen[0] == seen[1] == seen[2] and stored.data.keys() == whole.data.keys()
    for name in ("pose", "twist", "strain", "stress", "reactions", "elastic"):
        np.testing.assert_allclose(stored.data[name], whole.data[name], 0, 1e-7 * abs(whole.data[name]).max())
    assert stored.spatial_error() == pytest.approx(whole.rod("c3").spatial_error().max(), rel=0.5)


def test_ranks_write_one_series_that_names_its_rods(shared):
    stored, reader = rf.load_result(shared[0]), pyvista.get_reader(shared[0].replace(".h5", ".pvd"))
    reader.set_active_time_value(0.06)
    many, long = reader.read()
    assert list(many.field_data["rod_names"]) == [f"c{i}" for i in range(40)] and many.n_lines == 40
    assert list(long.field_data["rod_names"]) == ["long & last"] and set(long["rod"]) == {40}
    for mesh, rod in ((many.extract_cells(7), stored[-1].rod("c7")), (long, stored[-1].rod("long & last"))):
        np.testing.assert_allclose(mesh.points, rod.position()[0], atol=1e-10)
        np.testing.assert_allclose(mesh["d2"], rod.frame()[0, :, 1], atol=1e-10)
        np.testing.assert_allclose(mesh["velocity"], rod.velocity()[0], atol=1e-10)
        np.testing.assert_allclose(mesh["strain"][1::3], rod.strain()[0, 1::3], atol=1e-10)


def test_only_the_blocks_that_are_used_are_read(shared, tmp_path):
    with h5py.File(path := shutil.copy(shared[0], tmp_path), "r+") as file:
        file["frames/pose"][2, -1, 4] += 1.0
    result = rf.load_result(path)
    assert result.rod("long & last").position(1.0).shape == (4, 3)
    with pytest.raises(rf.InputError, match="pose in frame 2"):
        result.rod("long & last").position(350.0)


def test_a_large_run_keeps_few_frames_says_its_size_and_needs_room(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(running, "_USUAL_BYTES", 1e7)
    (scenario := tmp_path / "a.toml").write_text(whole_runs.rod(2000).replace("0.4\n", "0.02\n"))
    command = ["run", str(scenario), "--out", str(tmp_path / "out")]
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "disk_usage", lambda _: namedtuple("Usage", "free")(2.5e7))
        assert main(command) == 1 and "has 25 MB free" in capsys.readouterr().err
        assert not list((tmp_path / "out").iterdir())
    assert main(command) == 0 and len(rf.load_result(tmp_path / "out")) == 8
    said = float(capsys.readouterr().err.partition("about ")[2].partition(" MB")[0])
    assert sum(path.stat().st_size for path in tmp_path.rglob("*")) == pytest.approx(1e6 * said, rel=0.15)
