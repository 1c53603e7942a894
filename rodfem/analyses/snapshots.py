"""All that a run's next step depends on but its inputs: arrays by name, for any number of ranks."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rodfem.analyses.integrator import Integrator
from rodfem.analyses.ledger import Books
from rodfem.analyses.step_control import StepControl
from rodfem.lie import Array
from rodfem.model.model import Model
from rodfem.solvers.system import System

#: What a snapshot of release 1 lacks.
NEWER = frozenset({"magnitudes", "release", "books peaks", "unrest"})
_CONTROL = ("horizon", "proposed", "trusted", "steps", "stored", "lost")


def own_part(integrator: Integrator, control: StepControl, books: Books) -> dict[str, Array]:
    """Not collective: a snapshot of this rank's nodes and points, with their rows."""
    system, newton, delays = integrator.system, integrator.newton, integrator.system.assembler.inputs.delays
    numbers = [
        integrator.time,
        integrator.last_step,
        control.jumps,
        *(vars(control)[name] for name in _CONTROL),
    ]
    arrays = {"numbers": np.array(numbers), "effort": np.array(list(vars(newton.effort).values()))}
    arrays |= {f"nodal {name}": values for name, values in system.state.own().items()}
    arrays |= {f"books {name}": values.copy() for name, values in vars(books).items()}
    arrays |= {"node rows": system.discretization.owned, "delay rows": delays.rows}
    arrays |= {"delay times": delays.times.copy(), "delay strains": delays.strains.copy()}
    for label, (ids, values) in (system.memory() | integrator.contacts.own_memory()).items():
        arrays |= {f"ids {label}": ids, f"points {label}": values}
    return arrays | {
        "unrest": np.array([control.restless, integrator.earlier_step, integrator.contacts.overlap]),
        "magnitudes": newton.magnitudes.record.copy(),
        "release": np.array([system.model._release]),
    }


def joined(part: dict[str, Array], system: System) -> dict[str, Array]:
    """Collective: all ranks' parts as one, which needs no rows."""
    parts, grid = system.comm.allgather(part) if system.comm.size > 1 else [part], system.grid
    counts = {
        "node rows": grid.node_count,
        "delay rows": grid.point_count * bool(system.assembler.inputs.delays.delays),
    }
    whole = {}
    for name in dict.fromkeys(name for own in parts for name in own if name not in counts):
        if name.startswith(("ids ", "points ")):
            whole[name] = np.concatenate([own[name] for own in parts if name in own])
        elif rows := "node rows" * name.startswith("nodal ") or "delay rows" * (name == "delay strains"):
            whole[name] = np.zeros((*part[name].shape[:-2], counts[rows], part[name].shape[-1]))
            for own in parts:
                whole[name][..., own[rows], :] = own[name]
        else:
            whole[name] = part[name]
    return whole


def _named(arrays: Mapping[str, Array], prefix: str) -> dict[str, Array]:
    return {name.removeprefix(prefix): np.array(v) for name, v in arrays.items() if name.startswith(prefix)}


def _take_part(arrays: Mapping[str, Any], integrator: Integrator) -> None:
    system, points = integrator.system, _named(arrays, "points ")
    memory = {label: (ids.astype(int), points[label]) for label, ids in _named(arrays, "ids ").items()}
    integrator.contacts.recall(memory)
    system.state.take(_named(arrays, "nodal "), arrays.get("node rows"))
    for group in system.assembler.fixed:
        group.recall(memory)
    delays, strains = system.assembler.inputs.delays, arrays["delay strains"]
    rows = arrays.get("delay rows", np.arange(strains.shape[1]))
    _, here, there = np.intersect1d(delays.rows, rows, return_indices=True)
    delays.strains[:, here] = strains[:, there]


def as_begun(model: Model, arrays: Mapping[str, Array]) -> Model:
    """The model as the release that began the run discretised it."""
    release = int(arrays["release"][0]) if "release" in arrays else 1
    return model if release == model._release else replace(model, _release=release)


def restore(parts: Sequence[Mapping[str, Array]], integrator: Integrator, control: StepControl) -> Books:
    """Collective: from a whole snapshot, or from those of the ranks that took it, one at a time."""
    system, newton, delays = integrator.system, integrator.newton, integrator.system.assembler.inputs.delays
    arrays = parts[0]
    time, integrator.last_step, jumps, *controls = map(float, arrays["numbers"])
    vars(control).update(zip(_CONTROL, controls), jumps=int(jumps))
    control.restless, integrator.earlier_step, integrator.contacts.overlap = map(
        float, arrays.get("unrest", (0.0,) * 3)
    )
    vars(newton.effort).update(zip(vars(newton.effort), map(int, arrays["effort"])))
    # A run of format 1 goes on as it began, with no control of its internal states.
    newton.magnitudes.record[:] = arrays.get("magnitudes", [[0.0], [0.0], [1e300]])
    delays.times = np.array(arrays["delay times"])
    delays.strains = np.zeros((len(delays.times), len(delays.rows), 6))
    integrator.contacts.forget()
    for part in parts:
        _take_part(part, integrator)
    integrator.return_to(time)
    system.assembler.clock["step"][:] = integrator.last_step or 1.0
    system.assembler.set_time(np.full((integrator.scheme.stages, 1), time * (1 - 2e-15)))
    return Books(**_named(arrays, "books "))
