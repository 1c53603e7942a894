"""Matplotlib, loaded on first use."""

from typing import Any

from odecore.errors import OdecoreError


def pyplot() -> Any:
    try:
        from matplotlib import pyplot
    except ImportError:
        raise OdecoreError("plots need Matplotlib; run `pip install matplotlib`") from None
    return pyplot
