"""All that a run's next step depends on but its inputs: arrays by name, for any number of ranks."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from rodfem.analyses.integrator import Integrator
from rodfem.analyses.ledger import Books
from rodfem.analyses.step_control import StepControl
from rodfem.lie import Array
from rodfem.model.model import Model

#: What a snapshot of release 1 lacks.
NEWER = frozenset({"magnitudes", "release", "books peaks", "unrest"})
_CONTROL = ("horizon", "proposed", "trusted", "steps", "stored", "lost")


def snapshot(integrator: Integrator, control: StepControl, books: Books) -> dict[str, Array]:
    """Collective."""
    system, newton, delays = integrator.system, integrator.newton, integrator.system.assembler.inputs.delays
    numbers = [
        integrator.time,
        integrator.last_step,
        control.jumps,
        *(vars(control)[name] for name in _CONTROL),
    ]
    arrays = {"numbers": np.array(numbers), "effort": np.array(list(vars(newton.effort).values()))}
    arrays |= {f"nodal {name}": values for name, values in system.state.whole().items()}
    arrays |= {f"books {name}": values.copy() for name, values in vars(books).items()}
    arrays |= {"delay times": delays.times.copy(), "delay strains": delays.strains.copy()}
    for label, (ids, values) in (system.memory() | integrator.contacts.whole_memory()).items():
        arrays |= {f"ids {label}": ids, f"points {label}": values}
    return arrays | {
        "unrest": np.array([control.restless, integrator.earlier_step]),
        "magnitudes": newton.magnitudes.record.copy(),
        "release": np.array([system.model._release]),
    }


def as_begun(model: Model, arrays: Mapping[str, Array]) -> Model:
    """The model as the release that began the run discretised it."""
    release = int(arrays["release"][0]) if "release" in arrays else 1
    return model if release == model._release else replace(model, _release=release)


def restore(arrays: Mapping[str, Array], integrator: Integrator, control: StepControl) -> Books:
    """Collective."""
    system, newton, delays = integrator.system, integrator.newton, integrator.system.assembler.inputs.delays

    def part(prefix: str) -> dict[str, Array]:
        return {
            name.removeprefix(prefix): np.array(v) for name, v in arrays.items() if name.startswith(prefix)
        }

    time, integrator.last_step, jumps, *controls = map(float, arrays["numbers"])
    vars(control).update(zip(_CONTROL, controls), jumps=int(jumps))
    control.restless, integrator.earlier_step = map(float, arrays.get("unrest", (0.0, 0.0)))
    vars(newton.effort).update(zip(vars(newton.effort), map(int, arrays["effort"])))
    # A run of format 1 goes on as it began, with no control of its internal states.
    newton.magnitudes.record[:] = arrays.get("magnitudes", [[0.0], [0.0], [1e300]])
    points = part("points ")
    memory = {label: (ids.astype(int), points[label]) for label, ids in part("ids ").items()}
    integrator.contacts.recall(memory)
    system.state.take(part("nodal "))
    for group in system.assembler.fixed:
        group.recall(memory)
    delays.times, delays.strains = part("delay ")["times"], part("delay ")["strains"]
    integrator.return_to(time)
    system.assembler.clock["step"][:] = integrator.last_step or 1.0
    system.assembler.set_time(np.full((integrator.scheme.stages, 1), time * (1 - 2e-15)))
    return Books(**part("books "))
