"""Checks of odecore that take too long for the test suite. Run pytest on this folder."""

import subprocess
import sys

import pytest

from tests.odecore.conftest import *  # noqa: F403
from tests.odecore.conftest import ROOT


@pytest.fixture(scope="session")
def script():
    """Runs one of the project's scripts as a user does."""

    def run(module, *arguments):
        command = [sys.executable, "-m", f"scripts.{module}", *map(str, arguments)]
        return subprocess.run(command, cwd=ROOT, capture_output=True, text=True)

    return run
