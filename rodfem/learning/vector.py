"""Many environments as one, spread over processes or ranks."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv, utils

from rodfem.errors import InputError
from rodfem.learning.workers import Calls, RemoteShare, Share
from rodfem.model.values import count
from rodfem.parallel import Comm, communicator, raise_together

MAX_ENVIRONMENTS = 10_000


class _Spread(VectorEnv[Any, Any, Any]):
    """Collective. This process steps a share too, while its workers step theirs."""

    def __init__(self, build: Callable[[], Any], total: int, processes: int, comm: Comm) -> None:
        self.num_envs, self._comm = total, comm
        self._own = np.array_split(np.arange(total), comm.size)[comm.rank].tolist()
        first, *others = map(len, np.array_split(self._own, max(1, min(processes, len(self._own)))))
        self._shares: list[Any] = [Share(build, first), *(RemoteShare(build, size) for size in others)]
        self.single_observation_space = self.call("observation_space")[0]
        self.single_action_space = self.call("action_space")[0]
        self.observation_space = utils.batch_space(self.single_observation_space, total)
        self.action_space = utils.batch_space(self.single_action_space, total)
        self.metadata = self.call("metadata")[0] | {"autoreset_mode": AutoresetMode.NEXT_STEP}
        self.render_mode = self.call("render_mode")[0]

    def _each(self, name: str, calls: Calls) -> list[Any]:
        calls = self._comm.bcast(calls) if self._comm.size > 1 else calls
        own, found, failure = [calls[i] for i in self._own], [], None
        for share in self._shares:
            share.ask(name, own[: share.count])
            own = own[share.count :]
        for share in self._shares:  # every answer is read, or the next call would get it
            try:
                found += share.answers()
            except Exception as error:
                failure = failure or error
        raise_together(self._comm, failure)
        return [one for part in self._comm.allgather(found) for one in part] if self._comm.size > 1 else found

    def _batch(
        self, observations: Sequence[Any], infos: Sequence[dict[str, Any]]
    ) -> tuple[Any, dict[str, Any]]:
        space, merged = self.single_observation_space, dict[str, Any]()
        for number, info in enumerate(infos):
            merged = self._add_info(merged, info, number)
        return utils.concatenate(space, observations, utils.create_empty_array(space, self.num_envs)), merged

    def call(self, name: str, *plain: Any, **named: Any) -> tuple[Any, ...]:
        """Each environment's attribute of that name, or what its method returns."""
        return tuple(self._each(name, [(plain, named)] * self.num_envs))

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        if "reset_mask" in (options or {}):
            raise InputError("reset_mask is not taken; an episode that ends starts again at the next step")
        seeds = seed if np.ndim(seed) else [seed if seed is None else seed + i for i in range(self.num_envs)]
        if len(seeds) != self.num_envs:
            raise InputError(
                f"there are {len(seeds)} seeds for {self.num_envs} environments; give one, or one each"
            )
        calls = [((), {"seed": one if one is None else int(one), "options": options}) for one in seeds]
        return self._batch(*zip(*self._each("reset", calls)))

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        each = list(utils.iterate(self.action_space, actions))
        if len(each) != self.num_envs:
            raise InputError(f"there are {len(each)} actions for {self.num_envs} environments; give one each")
        if isinstance(actions, np.ndarray):
            actions = self._comm.bcast(actions)
            for number, *_ in np.argwhere(np.isnan(actions))[:1]:
                raise InputError(f"the action of environment {number} holds NaN, so none has been stepped")
        seen, rewards, ended, cut, infos = zip(*self._each("step", [((action,), {}) for action in each]))
        observations, info = self._batch(seen, infos)
        return observations, np.array(rewards, dtype=float), np.array(ended), np.array(cut), info

    def render(self) -> tuple[Any, ...]:
        return self.call("render")

    def close_extras(self, **_: Any) -> None:
        for share in self._shares:
            share.close()


def make_vec(
    environment: str | Callable[..., gymnasium.Env[Any, Any]],
    num_envs: int,
    *,
    processes: int | None = None,
    comm: Comm | None = None,
    **options: Any,
) -> VectorEnv[Any, Any, Any]:
    """Collective: a Gymnasium `VectorEnv`, from an id or from a function that takes the `options`.

    The environments are shared among the ranks, and on each among `processes`: by default one for
    each core, or only one under MPI. Rank 0's actions and seeds count, and every rank gets all the
    results. An episode that ends starts again at the next step.
    """
    total, comm = count(num_envs, "num_envs", 1, MAX_ENVIRONMENTS), communicator(comm)
    if isinstance(environment, str):
        environment = partial(gymnasium.make, gymnasium.spec(environment))
    if not callable(environment):
        raise InputError(f"make_vec needs an id or a function that makes an environment, not {environment!r}")
    if processes is None:
        processes = 1 if comm.size > 1 else len(os.sched_getaffinity(0))
    return _Spread(partial(environment, **options), total, count(processes, "processes", 1, 1024), comm)
