"""The summary of a scenario's outcome, as plain data for JSON."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rodfem import lie
from rodfem.basis import locate
from rodfem.errors import SolveError
from rodfem.lie import Array
from rodfem.results.bundles import bundles
from rodfem.results.result import Result, result_of
from rodfem.results.rod import RodResult
from rodfem.storage.outcomes import Outcome, findings

SUMMARY_FORMAT = 1


def _plain(value: ArrayLike, name: str) -> Any:
    array = np.asarray(value, dtype=float)
    if not np.isfinite(array).all():
        raise SolveError(f"the result's {name} is not finite; check the sizes and units of the inputs")
    return (array + 0.0).tolist()


def _rods(result: Result, stations: Array) -> dict[str, dict[str, Array]]:
    layout, found = result.layout, {}
    for bundle in bundles(layout):
        cells, xi = zip(*(locate(on.edges, on.length * stations) for on in bundle.rods))
        rows = np.array(cells) + len(bundle.rods[0].nodes) * np.arange(len(bundle.rods))[:, None]
        poses = RodResult(layout, "", result.data, bundle.on)._pose(rows.ravel(), np.ravel(xi))
        poses = poses.reshape(len(poses), len(bundle.rods), -1, 7).swapaxes(0, 1)
        for on, positions, frames in zip(bundle.rods, poses[..., 4:], lie.axes(poses[..., :4])):
            found[on.name] = {"positions": positions, "frames": frames}
    return {name: found[name] for name in layout.true_rods}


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
    rods, reactions = _rods(result, np.array(stations)), {}
    for name, wrench in zip(result.layout.supports, result.data["reactions"].swapaxes(0, 1)):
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
        "tendons": {
            name: dict(zip(("tension", "length"), result.tendon(name).T)) for name in result._tendon_names
        },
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
