"""The errors and warnings that odecore raises on purpose."""

import difflib
from collections.abc import Iterable
from typing import Any


class OdecoreError(Exception):
    """Base of every error whose message is meant for the user."""

    time: float | None = None
    """When a run met the cause, if that is known."""
    trajectory: Any = None
    """The path that `simulate` had found before it failed, if it took any step."""


class InputError(OdecoreError, ValueError):
    """A description, argument or file that cannot be used as given."""


class ConstraintError(InputError):
    """Constraints that are dependent, or initial data that violate them."""


class MetricError(InputError):
    """A kinetic energy that is not positive."""


class FrameError(InputError):
    """A frame that does not span the constraint distribution, at the start or on the way."""


class SingularFormError(InputError):
    """A Birkhoffian two-form that does not determine the motion."""


class SingularCostError(InputError):
    """A running cost that does not determine the inputs."""


class SolveError(OdecoreError, RuntimeError):
    """A solve that gave no trustworthy state."""


class UnreachableError(SolveError):
    """A target that no admissible input was found to reach."""


class AccuracyWarning(UserWarning):
    """A result that is only an approximation of what was asked for."""


def unknown_name(what: str, name: object, known: Iterable[str]) -> InputError:
    """The error for a name that is not in `known`, with its nearest match."""
    choices = list(known)
    nearest = difflib.get_close_matches(str(name), choices, n=1, cutoff=0.5)
    hint = f"did you mean {nearest[0]!r}? " if nearest else ""
    listed = ", ".join(choices[:60]) + (", ..." if len(choices) > 60 else "")
    return InputError(f"unknown {what} {name!r}; {hint}choose from: {listed or 'none'}")
