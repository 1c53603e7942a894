"""Checks of odecore that take too long for the test suite. Run pytest on this folder."""

from tests.odecore.conftest import *  # noqa: F403
