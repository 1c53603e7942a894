"""The pieces of other ranks that lie near a rank's own, and their nodes' poses."""

import numpy as np

from rodfem.fem.discretization import Discretization
from rodfem.fem.nodes import NodeMap
from rodfem.kernels.proximity import Scene
from rodfem.lie import Array, Flags, Indices
from rodfem.solvers.skin import Skin


def _box(balls: Array) -> Array:
    """The highest coordinates, and minus the lowest."""
    return (np.c_[balls[:, :3], -balls[:, :3]] + balls[:, 3:]).max(axis=0, initial=-np.inf)


class Halo:
    """Collective. A rank always follows the pieces `near` its `own` along their rods, and others while their
    balls reach into the box around those.
    """

    def __init__(
        self, discretization: Discretization, skin: Skin, scene: Scene, own: Flags, near: Indices
    ) -> None:
        self._discretization, self._skin, self._scene = discretization, skin, scene
        self._own, self.near, self._comm = skin.outer(np.flatnonzero(own)), near, discretization.comm
        self._node_map: NodeMap | None = None
        self._follow(near)

    def _follow(self, pieces: Indices) -> None:
        self._scene.follow(pieces)
        nodes, known, grid = self._skin.nodes_of(pieces), self._node_map, self._discretization.grid
        lacking = known is None or not np.isin(nodes, known.rows).all()
        if self._comm.allreduce(int(lacking)):
            self._node_map = NodeMap(self._comm, self._discretization.owned, nodes, grid.node_count)

    def take(self, when: int, pose: Array) -> bool:
        """Lay the pieces out, given the poses of this rank's nodes. Returns whether one has left its ball."""
        assert (node_map := self._node_map) is not None
        if self._comm.size > 1:
            pose = np.vstack([pose[: node_map.owned, :7], np.empty((len(node_map) - node_map.owned, 7))])
            node_map.update_ghosts(pose)
        self._scene.poses[when, node_map.rows] = pose[:, :7]
        return self._scene.place(when)

    def exchange(self) -> None:
        """Follow the pieces whose balls, which their owners have just renewed, reach this rank's."""
        scene, comm, balls = self._scene, self._comm, self._scene.balls[self._own]
        boxes = np.array(comm.allgather(_box(scene.balls[self._skin.outer(self.near)])))
        reach = np.c_[-balls[:, :3], balls[:, :3]] + balls[:, 3:]
        sent = [np.zeros(0, int)] * comm.size
        for rank in np.flatnonzero((boxes + reach.max(axis=0, initial=-np.inf) >= 0).all(axis=1)):
            if rank != comm.rank:
                sent[rank] = self._own[(boxes[rank] + reach >= 0).all(axis=1)]
        pieces, theirs = map(np.concatenate, zip(*comm.alltoall([(own, scene.balls[own]) for own in sent])))
        scene.balls[pieces] = theirs
        self._follow(np.union1d(self.near, pieces))
        for when in (0, 1):
            self.take(when, scene.poses[when, self._discretization.owned])
