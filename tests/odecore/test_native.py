"""Machine code is an optional, self-repairing cache."""

import shutil

import casadi as ca
import pytest

from odecore.control.workers import available, in_order
from odecore.numeric import native

needs_compiler = pytest.mark.skipif(
    not any(map(shutil.which, ("cc", "gcc", "clang"))), reason="no C compiler"
)


def polynomial(constant):
    x = ca.SX.sym("x")
    return ca.Function("f", [x], [x**2 + constant])


@needs_compiler
def test_simultaneous_builds_leave_one_good_library(tmp_path):
    def build(_):
        function = native.compiled(polynomial(1))
        return function.class_name(), float(function(3))

    assert list(in_order(build, range(3), available(3))) == [("External", 10)] * 3
    assert len(list((tmp_path / "cache" / "format-1").iterdir())) == 1


@needs_compiler
def test_a_truncated_library_is_rebuilt(tmp_path, monkeypatch, caplog):
    with caplog.at_level("INFO", "odecore"):
        native.compiled(polynomial(2))
        native.compiled(polynomial(2))
    assert caplog.text.count("compiling") == 1
    (library,) = (tmp_path / "cache" / "format-1").iterdir()
    damaged = tmp_path / "other" / "format-1" / library.name
    damaged.parent.mkdir(parents=True)
    damaged.write_bytes(library.read_bytes()[:1000])
    monkeypatch.setenv("ODECORE_CACHE", str(tmp_path / "other"))
    assert float(native.compiled(polynomial(2))(3)) == 11
    assert damaged.stat().st_size > 1000


@pytest.mark.parametrize("compiler", ["", "no-such-compiler", "false"])
def test_a_missing_or_failing_compiler_changes_nothing(monkeypatch, compiler):
    monkeypatch.setenv("ODECORE_CC", compiler)
    function = polynomial(3)
    assert native.compiled(function) is function


def test_an_unusable_cache_changes_nothing(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("ODECORE_CACHE", str(tmp_path / "file"))
    assert float(native.compiled(polynomial(4))(3)) == 13
