"""Result files, checkpoint files and exports."""

import csv
import shutil
import subprocess
import sys
import tracemalloc
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pytest
from releases import programs

import rodfem as rf
from rodfem.cli import main
from rodfem.scenario.stored import stored_scenario
from rodfem.storage.provenance import describe
from rodfem.storage.result_writer import ResultWriter
from scripts.validation import kill_and_resume

FORMAT_1 = Path(__file__).with_name("format_1.h5")


def test_format_1_opens_without_the_solver():
    """The file holds a rod of length 1 that falls freely from rest, with gravity 10, stopped part way."""
    script = f"""
import sys, rodfem
result = rodfem.load_result({str(FORMAT_1)!r})
assert len(result) == 3 and result.facts["status"] == "unfinished"
assert abs(result.rod().position(1.0) - [[1, 0, -5 * t * t] for t in (0, 0.25, 0.5)]).max() < 1e-6
assert not {{"ufl", "mpi4py.MPI", "dolfinx", "rodfem.kernels.compiler"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=60)


def test_format_1_resumes(tmp_path):
    result = rf.resume(shutil.copy(FORMAT_1, tmp_path))
    np.testing.assert_allclose(result.center_of_mass[:, 2], -5 * np.linspace(0, 1, 5) ** 2, atol=1e-6)


@pytest.mark.parametrize("frames", [{}, {"times": [0.2, 0.25]}, {"times": [0.123], "frame_rate": 700}])
def test_a_streamed_run_is_the_run_in_memory(snake, tmp_path, frames):
    kept = rf.simulate(snake.model, 0.3, **frames)
    streamed = rf.simulate(snake.model, 0.3, out=tmp_path / "run.h5", **frames)
    assert streamed.data.keys() == kept.data.keys() and streamed.facts["scenery"]["grounds"]
    with h5py.File(tmp_path / "run.h5") as file:
        for name, values in kept.data.items():
            np.testing.assert_array_equal(streamed.data[name], values)
            np.testing.assert_array_equal(file["frames"][name], values)


def test_saved_sensors_and_csv(unbroken, tmp_path):
    readings = np.arange(2.0 * len(unbroken)).reshape(-1, 2)
    rf.save_result(replace(unbroken, data={**unbroken.data, "sensor a/b": readings}), tmp_path / "a.h5")
    assert main(["export", str(tmp_path / "a.h5"), str(tmp_path / "a.csv")]) == 0
    rows = list(csv.DictReader((tmp_path / "a.csv").read_text().splitlines()))
    assert [float(row["sensor a/b.1"]) for row in rows] == readings[:, 1].tolist()
    tip = unbroken.rod().position(0.3)[:, 1]
    np.testing.assert_allclose([float(row["snake.end.y"]) for row in rows], tip, atol=1e-15)
    assert rows[0]["rodfem_format"] == "1"


def test_export_to_paraview(tmp_path):
    arguments = ["export", str(FORMAT_1), str(tmp_path / "fall.pvd")]
    assert (main(arguments), main(arguments), main([*arguments, "--overwrite"])) == (0, 1, 0)
    assert (tmp_path / "fall.pvd").read_text().count("<DataSet") == 3


def test_modes_gradients_and_paths_load_as_what_they_were(tmp_path):
    def reloaded(outcome):
        rf.save_result(outcome, tmp_path / "a.h5", overwrite=True)
        assert isinstance(loaded := rf.load_result(tmp_path / "a.h5"), rf.Result)
        return loaded

    modes = programs.STEADY["modes"]()
    for loaded in (reloaded(modes), reloaded(reloaded(modes))):
        np.testing.assert_array_equal(loaded.angular_frequencies, modes.angular_frequencies)
        np.testing.assert_array_equal(loaded.facts["mode_shapes"], modes.shapes)
        np.testing.assert_array_equal(loaded.animation(1).data["pose"], modes.animation(1).data["pose"])
        np.testing.assert_array_equal(loaded[-1].rod().position(), modes.equilibrium.rod().position())
    found = reloaded(rf.load_result(Path(programs.__file__).parent / "1" / "gradient.h5"))
    assert (found.value, found.gradient) == (found.result.facts["objective"], found.facts["gradient"])
    path = rf.follow_path(programs.cantilever({"E": 1e7}), until=0.5)
    loaded = reloaded(path)
    assert loaded.stable and loaded.load_factors[-1] == 0.5 and loaded.limit_load_factors.size == 0


def test_nothing_is_overwritten_unasked(snake, unbroken, tmp_path):
    (path := tmp_path / "precious").write_text("data")
    for write in (
        lambda: rf.simulate(snake.model, 0.1, out=path),
        lambda: rf.save_result(unbroken, path),
        lambda: rf.export_csv(unbroken, path),
        lambda: rf.save_checkpoint({"a": np.zeros(1)}, path),
    ):
        with pytest.raises(rf.InputError, match="exists"):
            write()
    assert path.read_text() == "data"
    rf.save_result(unbroken[:3], path, overwrite=True)
    assert len(rf.load_result(path)) == 3


def test_bad_files(tmp_path):
    whole, path = FORMAT_1.read_bytes(), tmp_path / "bad.h5"
    with pytest.raises(rf.InputError, match="cannot be read"):
        rf.load_result(path)
    cases = [(whole[:size], "truncated") for size in (4, 100, len(whole) // 2, len(whole) - 1)]
    cases += [(b"", "empty"), (b"time,x\n0,1\n", "not a rodfem result")]
    cases += [(whole.replace(b'"status"', b'"statue"'), "damaged")]
    cases += [(whole.replace(b"duration = 1", b"duration = 2"), "damaged")]
    for content, message in cases:
        path.write_bytes(content)
        with pytest.raises(rf.InputError, match=message):
            rf.load_result(path)
    path.write_bytes(whole)
    with h5py.File(path, "r+") as file:
        file.attrs["rodfem_format"] = 3
    with pytest.raises(rf.InputError, match="format 3.*upgrade"):
        rf.load_result(path)
    h5py.File(path, "w").close()
    with pytest.raises(rf.InputError, match="not a rodfem result"):
        rf.load_result(path)


def test_size_limit(snake, tmp_path):
    fine = replace(snake.model, rods=replace(snake.model.rods[0], elements=200))
    with pytest.raises(rf.InputError, match="limit for a file is 500 GB"):
        rf.simulate(fine, 100, frame_rate=9e4, out=tmp_path / "huge.h5")
    assert not list(tmp_path.iterdir())


def test_the_writers_memory_does_not_grow(tmp_path):
    def peak(count):
        writer = ResultWriter(tmp_path / f"{count}.h5", {}, {"pose": np.ones(2000)}, count)
        tracemalloc.start()
        with closing(writer):
            writer.create({}, {}, overwrite=False)
            for _ in range(count):
                writer.append([{"pose": np.ones(2000)}])
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(5000) < 1.5 * peak(500)


def test_a_scenario_travels_with_its_files(tmp_path):
    (tmp_path / "line.csv").write_text("x,y,z\n0,0,0\n0.1,0,0\n0.2,0,0\n0.4,0,0\n")
    (file := tmp_path / "in" / "a.toml").parent.mkdir()
    text = kill_and_resume.SCENARIO.replace("length = 0.3", 'centerline = "../line.csv"\nnormal = [0, 1, 0]')
    file.write_text(text)
    assert main(["run", str(file), "--set", "duration=0.02", "--out", str(tmp_path / "out")]) == 0
    (tmp_path / "line.csv").unlink()
    again = stored_scenario(rf.load_result(tmp_path / "out").facts["scenario"])
    assert again.text == text and again.analysis.duration == 0.02
    assert again.model.rods[0].length == pytest.approx(0.4)


def test_a_description_sees_into_functions(snake):
    def with_wave(gain, sign=1):
        wave = (lambda s, t: gain * s + t) if sign > 0 else (lambda s, t: gain * s - t)
        return describe(replace(snake.model, actuators=rf.Curvature((0, 0, wave))))

    assert with_wave(1.0) == with_wave(1.0) and " at 0x" not in with_wave(1.0)
    assert len({with_wave(1.0), with_wave(2.0), with_wave(1.0, -1)}) == 3


def test_checkpoint_files(tmp_path):
    snapshot = {
        "a/b": np.eye(2),
        "seed": np.array([2**63], np.uint64),
        "no": np.zeros((0, 6)),
        "s": np.array("é"),
    }
    path = tmp_path / "state.h5"
    rf.save_checkpoint({"old": np.zeros(1)}, path)
    rf.save_checkpoint(snapshot, path)
    with pytest.raises(rf.InputError, match="cannot be stored"):
        rf.save_checkpoint({"thing": np.array([object()])}, path)
    loaded = rf.load_checkpoint(path)
    assert loaded.keys() == snapshot.keys()
    for name, values in snapshot.items():
        np.testing.assert_array_equal(loaded[name], values, strict=True)
    path.write_bytes(path.read_bytes().replace(np.eye(2).tobytes(), np.ones(4).tobytes()))
    with pytest.raises(rf.InputError, match="checksum"):
        rf.load_checkpoint(path)
    with pytest.raises(rf.InputError, match="not a rodfem checkpoint"):
        rf.load_checkpoint(FORMAT_1)


def test_text_in_a_table_is_no_formula(tmp_path):
    rod = rf.Rod.straight(0.3, rf.Circle(0.005), programs.RUBBER, elements=2, name="=1+1")
    rf.export_csv(rf.solve_static(rf.Model(rod, supports=rf.Clamp(rod.start, name="@a"))), tmp_path / "a.csv")
    header = next(csv.reader((tmp_path / "a.csv").read_text().splitlines()))
    assert {"'=1+1.end.x", "'@a.force.x", "time"} <= set(header)
    rf.sweep(lambda word: {"+y": -1.0}, {"word": ["=A1", "-2.5", "-x"]}, tmp_path / "b.csv")
    rows = [row[:2] for row in csv.reader((tmp_path / "b.csv").read_text().splitlines())]
    assert rows == [["word", "'+y"], ["'=A1", "-1.0"], ["-2.5", "-1.0"], ["'-x", "-1.0"]]


def test_a_home_directory_is_expanded(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    rf.write_paraview(rf.load_result(FORMAT_1), "~/a.pvd")
    assert [main(["export", str(FORMAT_1), "~/b.pvd"]) for _ in range(2)] == [0, 1]
    assert [path.name for path in tmp_path.iterdir()] == ["home"]
    assert sorted(path.name for path in (tmp_path / "home").iterdir()) == ["a", "a.pvd", "b", "b.pvd"]


def test_a_shorter_series_leaves_no_frames_of_the_one_that_it_replaces(tmp_path):
    result = rf.load_result(FORMAT_1)
    rf.write_paraview(result, tmp_path / "a.pvd")
    (tmp_path / "a" / "notes.vtp").touch()
    rf.write_paraview(result[0], tmp_path / "a.pvd")
    assert sorted(path.name for path in (tmp_path / "a").iterdir()) == ["notes.vtp", "rod0_0000.vtp"]
    with pytest.raises(rf.InputError, match=r"b\.pvd"):
        rf.write_paraview(result, tmp_path / "b")
