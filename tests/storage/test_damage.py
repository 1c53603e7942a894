"""Damage is found or survived, and is never read as data."""

import shutil
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
from releases import programs

import rodfem as rf
from rodfem.storage.durable import replacing


@pytest.fixture(scope="module")
def finished(snake, tmp_path_factory):
    path = tmp_path_factory.mktemp("finished") / "run.h5"
    rf.simulate(snake.model, 0.1, frame_rate=100, out=path)
    return path


def flipped(source, folder, dataset, row):
    with h5py.File(source) as file:
        at = file[dataset].id.get_offset() + (2 * row + 1) * file[dataset][0].nbytes // 2
        at = at if dataset != "records" else file[dataset].id.get_offset() + row * file[dataset].shape[1] + 99
    data = bytearray(source.read_bytes())
    data[at] ^= 1
    (path := folder / "damaged.h5").write_bytes(data)
    return path


@pytest.mark.parametrize("name", ["pose", "kinetic"])
def test_a_damaged_frame_is_refused_and_the_others_are_read(finished, tmp_path, name):
    good, result = rf.load_result(finished), rf.load_result(flipped(finished, tmp_path, f"frames/{name}", 4))
    assert len(result) == 11
    np.testing.assert_array_equal(result[5:].data[name], good.data[name][5:])
    for use in (lambda: result.data[name], lambda: result[3:6][1].data[name]):
        with pytest.raises(rf.InputError, match=f"damaged.*{name} in frame 4"):
            use()
    with pytest.raises(rf.InputError, match="damaged"):
        rf.save_result(result, tmp_path / "copy.h5")


@pytest.mark.parametrize("slot", [0, 1])
def test_either_record_can_be_lost(finished, tmp_path, slot):
    result = rf.load_result(flipped(finished, tmp_path, "records", slot))
    assert (len(result), result.facts["status"]) == (11, "finished")


def test_a_lost_record_of_format_1_is_warned_of(tmp_path):
    with pytest.warns(UserWarning, match="damaged or was cut short.* 0 frames"):
        rf.load_result(flipped(Path(programs.__file__).parent / "1" / "crawler.h5", tmp_path, "records", 1))


@pytest.mark.parametrize("then", ["save", "resume"])
def test_what_a_kill_leaves_is_cleared_by_the_next_use(finished, tmp_path, then):
    path = Path(shutil.copy(finished, tmp_path))
    script = (
        "import os, pathlib, sys; from rodfem.storage.durable import replacing\n"
        "with replacing(pathlib.Path(sys.argv[1]), True) as file:\n"
        "    file.write_text('half'); os.kill(os.getpid(), 9)"
    )
    assert subprocess.run([sys.executable, "-c", script, path]).returncode == -9
    assert len(list(tmp_path.iterdir())) == 2
    rf.resume(path) if then == "resume" else rf.save_result(rf.load_result(path), path, overwrite=True)
    assert list(tmp_path.iterdir()) == [path]


def test_a_write_that_is_under_way_is_left_alone(tmp_path):
    with replacing(tmp_path / "a", True) as first:
        first.write_text("first")
        with replacing(tmp_path / "a", True) as second:
            second.write_text("second")
    assert (tmp_path / "a").read_text() == "first"
