import shlex

from rodfem.kernels import compiler


def test_the_cache_and_the_compiler_may_be_relative(tmp_path, monkeypatch):
    (wrapper := tmp_path / "mycc").write_text(
        f'#!/bin/sh\nexec {shlex.join(compiler.find_compiler())} "$@"\n'
    )
    wrapper.chmod(0o755)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("RODFEM_CACHE", ".")
    monkeypatch.setenv("CC", "./mycc")
    library = compiler.library(str(tmp_path), lambda: ("int seven(void) { return 7; }", {}))
    assert library.code.seven() == 7 and len(list(tmp_path.glob("*.so"))) == 1
