import os

import pytest

# Most tests spend far longer compiling than solving.
os.environ.setdefault("RODFEM_CFLAGS", "-Og")


@pytest.fixture
def optimized(monkeypatch):
    """The default flags, for a test that takes many steps."""
    monkeypatch.setenv("RODFEM_CFLAGS", "")
