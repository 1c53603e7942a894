"""The errors and warnings that rodfem raises on purpose."""

import difflib
from collections.abc import Iterable
from typing import Any


class RodfemError(Exception):
    """Base of every error whose message is meant for the user."""


class InputError(RodfemError, ValueError):
    """A description, argument or file that cannot be used as given."""


class SolveError(RodfemError, RuntimeError):
    """A solve that gave no trustworthy state. `partial` holds the frames before it, if there are any."""

    partial: Any = None


class AccuracyWarning(UserWarning):
    """A result that converged but should not be trusted as it stands."""


def unknown_name(what: str, name: object, known: Iterable[str]) -> InputError:
    """The error for a name that is not in `known`, with its nearest match."""
    choices = list(known)
    nearest = difflib.get_close_matches(str(name), choices, n=1, cutoff=0.5)
    hint = f"did you mean {nearest[0]!r}? " if nearest else ""
    listed = ", ".join(choices[:40]) + (", ..." if len(choices) > 40 else "")
    return InputError(f"unknown {what} {name!r}; {hint}Choose from: {listed or 'none'}")
