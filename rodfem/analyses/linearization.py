"""The matrices of small motions about an equilibrium, whole on every rank."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from rodfem.analyses.modes import finished, settled
from rodfem.errors import InputError, unknown_name
from rodfem.lie import Array, Indices
from rodfem.model.component import Component
from rodfem.model.fields import FIXING
from rodfem.model.model import Model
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
    """

    mass: Matrix
    damping: Matrix
    stiffness: Matrix
    inputs: Matrix
    equilibrium: Result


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


def _nudged(component: Component, name: str, index: int | None, by: float) -> Component:
    if name not in component.inputs:
        raise unknown_name(f"input of {type(component).__name__}", name, component.inputs)
    whole = component.inputs[name]
    if isinstance(whole, tuple) != (index is not None):
        raise InputError(f"give the input {name!r} an index if it is a vector, and only then")
    old = whole[index or 0] if isinstance(whole, tuple) else whole
    new: Any = old.constant + by if old.constant is not None else (lambda s, t, L: old(s, t, L) + by)
    changed = new if not isinstance(whole, tuple) else [new if i == index else v for i, v in enumerate(whole)]
    return component.with_values(**{name: changed})


def linearize(
    model: Model,
    inputs: Sequence[tuple[Any, ...]] = (),
    *,
    start: Result | None = None,
    comm: Comm | None = None,
) -> Linearization:
    """Collective: the matrices of small motions about the static equilibrium.

    Each of `inputs` is (component, name) or (component, name, index), and gives one column.
    """
    equilibrium, facts = settled(model, start, comm)
    system = equilibrium.system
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
    columns = np.zeros((stiffness.shape[0], len(inputs)))

    def forces(original: Component, variant: Component) -> Array:
        system.assembler.replace(system.model.number_of(original), variant)
        equilibrium.load(equilibrium.progress)
        return fixed @ summed(system.comm, placed @ (linear.B.T @ unbalanced(system)))

    visible = 1e-9 * abs(equilibrium.frame()["stress"]).max()
    for column, (component, name, *index) in zip(columns.T, inputs):
        number = model.number_of(component)
        original, at = model.components[number], index[0] if index else None
        value: Any = _nudged(original, name, at, 0.0).inputs[name]
        step = 1e-6 * abs((value if at is None else value[at]).constant or 1.0)
        base = forces(original, original)
        # A step that is lost in the rounding of the stress is lengthened, but not across a dead zone.
        for longer in (step * 100.0**power for power in range(13)):
            try:
                variant = _nudged(original, name, at, longer)
            except InputError:
                if longer == step:
                    raise
                break
            change = base - forces(original, variant)
            if longer == step or visible < abs(change).max() < 1e3 * visible:
                column[:] = change / longer
            if not abs(change).max() < visible:
                break
        forces(original, original)
    return Linearization(mass, damping, stiffness, sparse.csr_array(columns), finished(equilibrium, facts))
