"""Frames a little way from an equilibrium, from which the slopes of any sensor are taken."""

import numpy as np

from rodfem.analyses.equilibrium import Equilibrium
from rodfem.lie import Array
from rodfem.results.result import Frame

_RATE, _CHANGE = 0, 18  # among a step's coefficients: those of quantities, and of the points' unknowns
_SAVED = ("e", "y", "a", "inverse")


def frame_beside(equilibrium: Equilibrium, move: Array, rate: float = 0.0) -> Frame:
    """Collective: the frame after a small move of the iterate, under the inputs as they are now.

    `move` has this rank's freedoms, and then perhaps its internal states, which otherwise settle. The
    velocity is `rate` times the move. The system must have been linearised, and is left as it was.
    """
    system = equilibrium.system
    assembler, state, vector = system.assembler, system.state, system.solver.vector
    arrays = [state.stages, assembler.coefficients]
    arrays += [group.arrays[name] for group in assembler.groups for name in _SAVED]
    saved, states = [array.copy() for array in arrays], move[vector.size :]
    if rate:
        assembler.coefficients[[_RATE, _CHANGE]] = rate
    for group in (group for group in assembler.groups if len(states) and group.evolving.any()):
        lanes, evolving = group.lanes, group.evolving
        change = np.zeros((lanes.starts[-1], lanes.points, len(evolving)))
        own, states = np.split(states, [change[..., evolving].size])
        change[..., evolving] = own.reshape(*change.shape[:2], -1)
        group.arrays["a"][0] += lanes.pack(change)
        group.arrays["inverse"][:, :, evolving] = group.arrays["inverse"][:, :, :, evolving] = 0.0
    system.assemble(fresh=False)
    vector[:] = move[: vector.size].reshape(vector.shape)
    assembler.update(1.0)
    state.retract(assembler.step.increment, 1.0)
    assembler.observe(at_start=False, keep=True)
    pose, twist = state.stages[0].copy(), np.zeros_like(state.velocity)
    pose[:, 4:] += state.start[:, 4:]
    twist[:, system.freedoms] = rate * vector
    frame = equilibrium.frames.take(pose, twist, np.ones(1))
    for array, values in zip(arrays, saved):
        array[...] = values
    return frame
