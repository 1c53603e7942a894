import subprocess
import sys

import numpy as np
import peer_models

import rodfem as rf
from rodfem.discrete import compiler

BUILD = "from rodfem.discrete.compiler import compile_nodes; compile_nodes(3, 1).code.factor"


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
