"""A smooth stretch of a run, as the two kinds of stepping hand it back."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from odecore.checks import Array
from odecore.errors import OdecoreError

Interpolant = Callable[[Array], Array]


class Stretch(NamedTuple):
    """Nodes and what lies between them. `failure` is what ended it early, if not an event."""

    times: Array
    states: Array
    interpolant: Interpolant
    failure: OdecoreError | None = None


def before_failure(times: Array, failure: OdecoreError | None) -> slice:
    """The nodes that a failure leaves trustworthy."""
    if failure is None or failure.time is None:
        return slice(None)
    return slice(max(1, int(np.searchsorted(times, failure.time))))
