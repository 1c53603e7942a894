import errno
import json
import subprocess
import sys

import numpy as np
import pytest
from jobs import launch

import rodfem as rf
from rodfem.kernels import compiler
from rodfem.kernels.processor import LANES
from scripts.benchmarks import peer_models

BUILD = "from rodfem.kernels.compiler import compile_nodes; compile_nodes(3, 0, 1, 1).code.factor"


def test_other_numbers_formulas_meshes_and_degrees_compile_nothing(monkeypatch):
    rf.simulate(peer_models.benchmark("B"), 0.01)
    monkeypatch.setattr(compiler, "_loaded", {})
    monkeypatch.setattr(compiler, "_build", None)
    run = rf.simulate(peer_models.benchmark("B", 7, 2, E=1e9, k0=0.5, f=3.0, cn=2.0, L=0.4), 0.2)
    assert np.ptp(run.rod().position(0.0), axis=0).max() > 0


def test_killed_concurrent_and_damaged_builds_block_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("RODFEM_CACHE", str(tmp_path))
    with monkeypatch.context() as patch:
        patch.setenv("CC", "sh -c 'kill -9 $PPID'")
        assert subprocess.run([sys.executable, "-c", BUILD], check=False).returncode == -9
    assert list(tmp_path.glob("*.lock"))
    both = [subprocess.Popen([sys.executable, "-c", BUILD]) for _ in range(2)]
    assert [process.wait(120) for process in both] == [0, 0]
    (library,) = tmp_path.glob("*.so")
    library.write_bytes(library.read_bytes()[:1000])
    subprocess.run([sys.executable, "-c", BUILD], check=True, timeout=120)


@pytest.mark.parametrize("lanes", sorted({2, 4, 8} - {LANES}))
def test_a_processor_with_other_vectors_shares_the_cache_and_the_answer(lanes):
    tip = "rf.simulate(peer_models.benchmark('B', 5, 3), 0.3, step=0.03).rod().position(0.0)[-1].tolist()"
    native, other = (
        launch(
            1,
            f"from rodfem.kernels import processor; processor.LANES = {count}; "
            f"from scripts.benchmarks import peer_models; import rodfem as rf; print({tip})",
        )
        for count in (LANES, lanes)
    )
    assert native.returncode == other.returncode == 0, other.stderr
    np.testing.assert_allclose(json.loads(other.stdout), json.loads(native.stdout), rtol=1e-8, atol=1e-12)


def test_a_file_system_with_no_locks_still_builds(tmp_path, monkeypatch):
    def unsupported(*_):
        raise OSError(errno.ENOSYS, "no locks")

    monkeypatch.setenv("RODFEM_CACHE", str(tmp_path))
    monkeypatch.setattr(compiler, "_loaded", {})
    monkeypatch.setattr(compiler.fcntl, "flock", unsupported)
    compiler.compile_nodes(3, 0, 1, 1)
    assert list(tmp_path.glob("*.so"))
