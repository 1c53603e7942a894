"""The summary of a scenario's outcome, as plain data for JSON."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rodfem.errors import SolveError
from rodfem.results.result import Result, result_of
from rodfem.storage.outcomes import Outcome, findings

SUMMARY_FORMAT = 1


def _plain(value: ArrayLike, name: str) -> Any:
    array = np.asarray(value, dtype=float)
    if not np.isfinite(array).all():
        raise SolveError(f"the result's {name} is not finite; check the sizes and units of the inputs")
    return (array + 0.0).tolist()


def _samples(result: Result, stations: Sequence[float]) -> list[dict[str, Any]]:
    ledger = result.energy
    columns = {
        "time": result.times,
        "center_of_mass": result.center_of_mass,
        "energy": ledger.kinetic + ledger.elastic,
        "momentum": result.momentum,
        "angular_momentum": result.angular_momentum,
    }
    if "load_factor" in result.data:
        columns["load_factor"] = result.load_factors
    rods = {}
    for name in result.layout.true_rods:
        rod = result.rod(name)
        s = rod.length * np.array(stations)
        rods[name] = {"positions": rod.position(s), "frames": rod.frame(s)}
    reactions = {}
    for number, name in enumerate(result.layout.supports):
        wrench = result.reaction(number)
        reactions[name] = {"force": wrench[:, 3:], "moment": wrench[:, :3]}

    def at(frame: int, group: dict[str, Any]) -> dict[str, Any]:
        return {k: at(frame, v) if isinstance(v, dict) else _plain(v[frame], k) for k, v in group.items()}

    joints = {
        name: dict(zip(("angle", "rate", "torque"), result.hinge(name).T)) for name in result.layout.hinges
    }
    groups = {
        **columns,
        "rods": rods,
        "reactions": reactions,
        "joints": joints,
        "bodies": {name: vars(result.body(name)) for name in result.layout.bodies},
        "ledger": vars(ledger),
    }
    return [at(frame, groups) for frame in range(len(result))]


def summarize(outcome: Outcome, times: Sequence[float] | None, stations: Sequence[float]) -> dict[str, Any]:
    """Samples at `times`, in their order, or else at the last frame."""
    result = result_of(outcome)
    stored, facts = result.times, {**result.facts, **findings(outcome)}
    frames = [-1] if times is None else [int(abs(stored - time).argmin()) for time in times]
    summary: dict[str, Any] = {"format": SUMMARY_FORMAT, "samples": _samples(result[frames], stations)}
    for name in ("angular_frequencies", "growth_rates", "critical_load_factor", "limit_load_factors"):
        if name in facts:
            summary[name] = _plain(facts[name], name)
    if "gradient" in facts:
        summary["objective"] = _plain(facts["objective"], "objective")
        summary["gradient"] = {name: _plain(value, "gradient") for name, value in facts["gradient"].items()}
    if "stable" in facts:
        summary["stable"] = result.stable
    summary["spatial_error"] = _plain(result.spatial_error(), "spatial error")
    summary["timing"] = {name: float(facts[f"{name}_seconds"]) for name in ("setup", "solve")}
    return summary
