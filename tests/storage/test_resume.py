"""Runs that are killed, stopped, starved of disk or failed keep their frames, and go on."""

import json
import os
import resource
import signal
from dataclasses import replace

import h5py
import numpy as np
import pytest

import rodfem as rf
from rodfem.cli import main
from rodfem.storage import result_file, result_writer
from scripts.validation import kill_and_resume as killing

#: Far under the solver's tolerance, so that a forgotten piece of state shows.
SAME = 1e-9


def recorded(snake, path, progress=None, interval=0.0):
    return rf.simulate(
        snake.model, 2.0, frame_rate=100, out=path, progress=progress, checkpoint_interval=interval
    )


def once_after(moment, action):
    waiting = [action]
    return lambda time: waiting.pop()() if waiting and time > moment else None


def stopped(snake, path):
    with pytest.raises(KeyboardInterrupt):
        recorded(snake, path, once_after(0.3, lambda: signal.raise_signal(signal.SIGINT)), 1e9)
    return path


def assert_whole(result, unbroken):
    assert result.facts["status"] == "finished" and len(result) == len(unbroken) == 201
    assert killing.distance(result, unbroken) < SAME
    np.testing.assert_allclose(result.energy.friction, unbroken.energy.friction, rtol=1e-6, atol=1e-12)


@pytest.mark.parametrize(("seed", "ranks"), [(0, 1), (1, 3)])
def test_killed_on_two_ranks_and_resumed_on_others(snake_file, unbroken, tmp_path, seed, ranks):
    left = killing.kill(snake_file, tmp_path, seed)
    assert 0 < len(left) < len(unbroken) and killing.distance(left, unbroken) < SAME
    assert_whole(killing.resume(tmp_path, ranks), unbroken)


def test_sigterm_to_one_rank_stops_all(snake_file, unbroken, tmp_path, capsys):
    process = killing.start(snake_file, tmp_path, 2, 0)
    ranks = killing.descendants(process.pid)
    killing.wait_until(process, lambda: len(rf.load_result(tmp_path)) > 5)
    os.kill(ranks[-1], signal.SIGTERM)
    message = process.communicate(timeout=60)[1]
    assert process.returncode == 143 and message.count("rodfem resume") == 1 and "Traceback" not in message
    assert main(["run", str(snake_file), "--out", str(tmp_path)]) == 1
    assert "rodfem resume" in capsys.readouterr().err
    assert main(["resume", str(tmp_path), "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == json.loads((tmp_path / "summary.json").read_text())
    assert (tmp_path / "series.pvd").exists()
    assert_whole(rf.load_result(tmp_path), unbroken)


@pytest.mark.parametrize(
    ("number", "stop"), [(signal.SIGINT, KeyboardInterrupt), (signal.SIGTERM, SystemExit)]
)
def test_a_signal_writes_a_checkpoint(snake, unbroken, tmp_path, number, stop):
    handler, path = signal.getsignal(number), tmp_path / "run.h5"
    with pytest.raises(stop):
        recorded(snake, path, once_after(0.5, lambda: signal.raise_signal(number)), 1e9)
    assert signal.getsignal(number) == handler
    assert 0.5 < rf.load_result(path).facts["checkpoint_time"] < 0.6
    assert_whole(rf.resume(path, snake.model), unbroken)


def test_an_error_that_follows_a_signal_is_reported_as_the_signal(snake, tmp_path):
    def kill_compiler():
        signal.raise_signal(signal.SIGINT)
        raise rf.RodfemError("the compiler failed")

    with pytest.raises(KeyboardInterrupt):
        recorded(snake, tmp_path / "run.h5", once_after(0.1, kill_compiler))
    assert rf.load_result(tmp_path / "run.h5").facts["status"] == "unfinished"


@pytest.mark.parametrize("moment", [0.05, 1.0], ids=["while the file grows", "within reserved space"])
def test_full_disk(snake, unbroken, tmp_path, moment):
    path, usual = tmp_path / "run.h5", resource.getrlimit(resource.RLIMIT_FSIZE)
    fill = once_after(moment, lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, usual[1])))
    try:
        with pytest.raises(rf.RodfemError, match="cannot write .*run.h5.*free space"):
            recorded(snake, path, fill)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    left = rf.load_result(path)
    assert 0.9 * moment < left.times[-1] < 2 and killing.distance(left, unbroken) < SAME
    assert os.listdir(tmp_path) == ["run.h5"]
    assert_whole(rf.resume(path, snake.model), unbroken)


def test_a_torn_record_leaves_the_one_before(snake, unbroken, tmp_path, monkeypatch):
    write_at = result_writer.write_at

    def tearing(descriptor, data, offset):
        if b'"number": 30,' in bytes(data):
            write_at(descriptor, data[: len(data) // 2], offset)
            raise SystemExit
        write_at(descriptor, data, offset)

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(result_writer, "write_at", tearing)
        recorded(snake, tmp_path / "run.h5")
    assert result_file.read_contents(tmp_path / "run.h5").record["number"] == 29
    assert_whole(rf.resume(tmp_path / "run.h5", snake.model), unbroken)


def test_a_failed_solve_keeps_frames_beyond_its_checkpoint(snake, unbroken, tmp_path):
    def fail():
        raise rf.SolveError("no step converges")

    with pytest.raises(rf.SolveError) as caught:
        recorded(snake, tmp_path / "run.h5", once_after(1.0, fail), 1e9)
    left = rf.load_result(tmp_path / "run.h5")
    assert (left.facts["status"], left.facts["error"]) == ("failed", "no step converges")
    assert len(left) == len(caught.value.partial) > 100 and killing.distance(left, unbroken) < SAME
    assert_whole(rf.resume(tmp_path / "run.h5", snake.model), unbroken)


def test_only_the_same_model_resumes(snake, tmp_path):
    path = stopped(snake, tmp_path / "run.h5")
    before = path.read_bytes()
    with pytest.raises(rf.InputError, match=r"resume\(path, model\)"):
        rf.resume(path)
    others = snake.with_parameters({"amplitude": 8.001}).model, replace(snake.model, loads=rf.Friction(0.11))
    for other in others:
        with pytest.raises(rf.InputError, match="not the model"):
            rf.resume(path, other)
    assert path.read_bytes() == before
    assert len(rf.resume(path, snake.with_parameters({}).model)) == 201


def test_two_runs_cannot_write_one_file(snake, tmp_path):
    path, tried = tmp_path / "run.h5", []

    def intrude():
        with pytest.raises(rf.InputError, match="another run is writing"):
            rf.resume(path, snake.model)
        with pytest.raises(rf.InputError, match="another run is writing"):
            rf.simulate(snake.model, 0.1, out=path, overwrite=True)
        tried.append(True)

    assert len(recorded(snake, path, once_after(1.0, intrude), 1e9)) == 201 and tried


def test_a_link_stays_a_link(snake, unbroken, tmp_path):
    (tmp_path / "disk").mkdir()
    (link := tmp_path / "link.h5").symlink_to(real := stopped(snake, tmp_path / "disk" / "run.h5"))
    real.chmod(0o600)
    rf.resume(link, snake.model)
    assert_whole(rf.load_result(real), unbroken)
    rf.save_result(unbroken[:3], link, overwrite=True)
    assert link.is_symlink() and len(rf.load_result(real)) == 3 and real.stat().st_mode & 0o777 == 0o600


def test_a_reader_does_not_stop_a_resume(snake, unbroken, tmp_path):
    path = stopped(snake, tmp_path / "run.h5")
    with h5py.File(path, "r", locking=True) as reader:
        before = reader["frames/time"][...]
        assert_whole(rf.resume(path, snake.model), unbroken)
        np.testing.assert_array_equal(reader["frames/time"][...], before)
