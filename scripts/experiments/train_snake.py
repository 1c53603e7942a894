"""A snake learns to steer to random targets, by random search over linear policies."""

import gymnasium
import numpy as np

import rodfem as rf
from scripts.experiments import figures

TASK = {"observations": ("target", "clock")}
SPREAD, RATE = 0.4, 0.4


def act(policies, seen):
    return np.tanh(np.einsum("...as,...s->...a", policies, seen[..., [0, 1, 3, 4]]))  # all but the distance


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


def train(many, rounds, random, steps=80):
    """Each change is tried with both signs on the same episode, so that luck cancels."""
    policy, pairs, history = np.zeros((many.single_action_space.shape[0], 4)), many.num_envs // 2, []
    for _ in range(rounds):
        changes, seeds = random.standard_normal((pairs, *policy.shape)), random.integers(10**6, 10**9, pairs)
        returns, _ = episodes(many, policy + SPREAD * np.r_[changes, -changes], np.tile(seeds, 2), steps)
        policy += RATE * np.tensordot(returns[:pairs] - returns[pairs:], changes, 1) / (pairs * returns.std())
        history.append(returns.mean())
        print(f"round {len(history)}: mean return {history[-1]:.3f}", flush=True)
    return policy, history


def experiment(rounds=40, size=32, trials=3):
    many = rf.make_vec("rodfem/Snake-v0", size, **TASK)
    policy, history = train(many, rounds, np.random.default_rng(0))
    unseen = np.arange(trials * size).reshape(trials, size)  # training draws larger seeds
    reached = [episodes(many, policy, seeds, 300)[1] for seeds in unseen]
    many.close()

    figure, (learning, paths) = figures.panels(2)
    learning.plot(history)
    learning.set(xlabel="round", ylabel="lengths gained in 8 s")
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
