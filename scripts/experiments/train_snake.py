"""A snake learns to steer to random targets, by CMA-ES over linear policies."""

import cma
import gymnasium
import numpy as np

import rodfem as rf
from scripts.experiments import figures

TASK = {"observations": ("target", "clock")}
_ALONG = np.linspace(0, 2 * np.pi, 7)
#: A policy weighs the target's bearing and the clock's two hands into each of these body shapes.
SHAPES = np.array([np.ones(7), np.cos(_ALONG), np.sin(_ALONG)])


def bearing(seen):
    return np.arctan2(seen[..., 1], seen[..., 0])


def act(policies, seen):
    features = np.stack([bearing(seen), seen[..., 3], seen[..., 4]], axis=-1)
    weights = np.reshape(policies, (*seen.shape[:-1], 3, 3))
    return np.tanh(np.einsum("...f,...fk->...k", features, weights) @ SHAPES)


def episodes(many, policies, seeds, steps):
    """Each policy's return, and whether it reached its target."""
    seen, _ = many.reset(seed=seeds)
    returns, running, reached = np.zeros(len(seeds)), np.ones(len(seeds), bool), np.zeros(len(seeds), bool)
    for _ in range(steps):
        seen, rewards, ended, cut, _ = many.step(act(policies, seen))
        returns += running * rewards
        reached |= running & ended
        running &= ~(ended | cut)
        if not running.any():
            break
    return returns, reached


def train(many, rounds, steps=100):
    """From no motion at all. A round's policies meet the same two targets, one on either side."""
    seeds = 10**6 + np.arange(many.num_envs)
    angles = bearing(many.reset(seed=seeds)[0])
    search = cma.CMAEvolutionStrategy(
        np.zeros(9), 0.5, {"popsize": many.num_envs // 2, "seed": 1, "verbose": -9}
    )
    history = []
    # Targets start ahead: one that may lie anywhere rewards no direction of travel.
    for angle in np.linspace(0.2, 2.0, rounds):
        pair = [seeds[abs(angles - side * angle).argmin()] for side in (1, -1)]
        policies = search.ask()
        returns, _ = episodes(many, np.repeat(policies, 2, axis=0), np.tile(pair, len(policies)), steps)
        search.tell(policies, (-returns.reshape(-1, 2).mean(axis=1)).tolist())
        history.append(returns.mean())
        print(f"round {len(history)}: mean return {history[-1]:.3f}", flush=True)
    return search.mean, history


def experiment(rounds=24, size=24, trials=2):
    many = rf.make_vec("rodfem/Snake-v0", size, **TASK)
    policy, history = train(many, rounds)
    unseen = np.arange(trials * size).reshape(trials, size)  # training draws larger seeds
    reached = [episodes(many, np.tile(policy, (size, 1)), seeds, 300)[1] for seeds in unseen]
    many.close()

    figure, (learning, paths) = figures.panels(2)
    learning.plot(history)
    learning.set(xlabel="round", ylabel="lengths gained in 10 s")
    one = gymnasium.make("rodfem/Snake-v0", record=True, **TASK)
    for seed in range(min(size, 8)):
        (seen, _), ended, cut = one.reset(seed=seed), False, False
        while not (ended or cut):
            seen, _, ended, cut, _ = one.step(act(policy, seen))
        (line,) = paths.plot(*one.unwrapped.simulation.result().center_of_mass[:, :2].T)
        paths.plot(*one.unwrapped.target[:2], "x", color=line.get_color())
    paths.set(xlabel="x (m)", ylabel="y (m)", aspect="equal")
    return figure, {"share of new targets reached": np.mean(reached), "last mean return": history[-1]}


if __name__ == "__main__":
    figures.main(experiment, "train_snake", __doc__)
