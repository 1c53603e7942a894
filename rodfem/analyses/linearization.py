"""The matrices of small motions about an equilibrium, whole on every rank."""

import reprlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from rodfem.analyses.drives import Handle, assigned
from rodfem.analyses.modes import finished, settled
from rodfem.analyses.reduction import MAX_ORDER, Outputs, Sensing, StateSpace, reduced
from rodfem.errors import InputError
from rodfem.lie import Array, Indices
from rodfem.model.component import Component
from rodfem.model.fields import FIXING
from rodfem.model.model import Model
from rodfem.model.values import count
from rodfem.parallel import Comm, summed
from rodfem.results.result import Result
from rodfem.solvers.system import System
from rodfem.solvers.tangents import Matrix, state_names, tangents, unbalanced


@dataclass(frozen=True, eq=False)
class Linearization:
    """mass ẍ + damping ẋ + stiffness x = inputs u, as SciPy sparse arrays.

    x holds each node's small rotation and shift in world axes (rz, x, y in a planar model), then
    the fields at the nodes that hold them, then any internal states. Node numbers are those of
    `equilibrium.layout`. Supports and joints are springs at least 10⁵ times as stiff as an element.

    If sensors were given, `state_space` is the reduced model (A, B, C, D).
    """

    mass: Matrix
    damping: Matrix
    stiffness: Matrix
    inputs: Matrix
    equilibrium: Result
    state_space: StateSpace | None = None


def _placement(system: System) -> Matrix:
    """From this rank's unknowns to x."""
    grid, rows, posed = system.grid, system.state.node_map.rows, system.assembler.step.pose_freedoms
    fields = np.full(grid.lives.shape, -1)
    fields[grid.lives] = posed * grid.node_count + np.arange(grid.lives.sum())
    names, first = system.comm.allgather(state_names(system)), posed * grid.node_count + grid.lives.sum()
    states = first + np.argsort(np.lexsort(np.concatenate(names).T[::-1]))
    own: Indices = states[sum(map(len, names[: system.comm.rank])) :][: len(names[system.comm.rank])]
    places = np.r_[np.hstack([posed * rows[:, None] + np.arange(posed), fields[rows]]).ravel(), own]
    used = np.flatnonzero(places >= 0)
    return sparse.csr_array(
        (np.ones(len(used)), (places[used], used)), shape=(first + len(states), len(places))
    )


def _nudged(component: Component, handle: Handle, by: float) -> Component:
    old = handle.profile(component)
    new = old.constant + by if old.constant is not None else (lambda s, t, L: old(s, t, L) + by)
    return assigned(component, {handle: new})


def linearize(
    model: Model,
    inputs: Sequence[tuple[Any, ...]] = (),
    *,
    sensors: Sensing | Sequence[Sensing] | Mapping[str, Sensing] = (),
    order: int = 12,
    start: Result | None = None,
    comm: Comm | None = None,
) -> Linearization:
    """Collective: the matrices of small motions about the static equilibrium.

    Each of `inputs` is (component, name) or (component, name, index), and gives one column. With `sensors`
    it also gives a state-space model with about `order` states, whose outputs are their readings, flattened
    and end to end.
    """
    listed: Any = list(sensors.values()) if isinstance(sensors, Mapping) else sensors
    listed = listed if isinstance(listed, list | tuple) else [listed]
    for stray in (sensor for sensor in listed if not isinstance(sensor, Sensing)):
        raise InputError(f"sensors must be such as PoseSensor(rod.end), not {reprlib.repr(stray)}")
    order = count(order, "order", 1, MAX_ORDER)
    equilibrium, facts = settled(model, start, comm)
    system, outputs = equilibrium.system, Outputs(equilibrium, listed) if listed else None
    linear, placed = tangents(system), _placement(system)
    stiffness, damping, mass = (
        sum(system.comm.allgather(placed @ matrix @ placed.T)) for matrix in linear.matrices
    )
    # An unknown with no equation is held at zero, and a fixed value of a field gets a row of size one.
    empty = sum(abs(matrix).sum(axis=1) for matrix in (stiffness, damping, mass)) == 0
    fixed = sparse.diags_array(np.where(stiffness.diagonal() > FIXING / 2, 1 / FIXING, 1.0), format="csr")
    stiffness, damping, mass = (
        fixed @ stiffness + sparse.diags_array(1.0 * empty),
        fixed @ damping,
        fixed @ mass,
    )
    still, visible = np.zeros(placed.shape[1]), 1e-9 * abs(equilibrium.frame()["stress"]).max()
    readings = len(outputs.read(still)) if outputs else 0

    def effects(number: int, variant: Component) -> Array:
        """This rank's shares of the forces, and then the readings."""
        system.assembler.replace(number, variant)
        equilibrium.load(equilibrium.progress)
        return np.append(-linear.B.T @ unbalanced(system), outputs.read(still) if outputs else ())

    def whole(shares: Array) -> Array:
        return fixed @ summed(system.comm, placed @ shares[: len(still)])

    columns = np.zeros((len(still) + readings, len(inputs)))
    for column, given in zip(columns.T, inputs):
        handle = Handle.of(model, given)
        original = model.components[handle.number]
        number, step = system.model.number_of(original), 1e-6 * abs(handle.profile(original).constant or 1.0)
        base = effects(number, original)
        # A step that is lost in the rounding of the stress is lengthened, but not across a dead zone.
        for longer in (step * 100.0**power for power in range(13)):
            try:
                variant = _nudged(original, handle, longer)
            except InputError:
                if longer == step:
                    raise
                break
            size = abs(whole(change := effects(number, variant) - base)).max()
            if longer == step or visible < size < 1e3 * visible:
                column[:] = change / longer
            if not size < visible:
                break
        effects(number, original)
    forces, direct = np.split(columns, [len(still)])
    small = reduced(outputs, forces, direct, order) if outputs else None
    driving = sparse.csr_array(whole(forces))
    return Linearization(mass, damping, stiffness, driving, finished(equilibrium, facts), small)
