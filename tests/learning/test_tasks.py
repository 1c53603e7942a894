"""The ready-made tasks and the environment under them, alone and spread over processes and ranks."""

import copy
import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from jobs import on_ranks
from numpy.testing import assert_allclose, assert_array_equal

import rodfem as rf
from scripts.benchmarks.learning import scripted_return

SNAKE = "rodfem/Snake-v0"


@pytest.mark.parametrize("task", ["Snake", "PegSnake", "Swimmer", "Arm"])
def test_a_task_passes_the_checker_and_its_fixed_step_keeps_the_return(task):
    name = f"rodfem/{task}-v0"
    check_env(gymnasium.make(name).unwrapped, skip_render_check=True, skip_close_check=True)
    steps = 10 if task == "PegSnake" else 20
    fixed, exact = (scripted_return(gymnasium.make(name, **x), 1, steps)[0] for x in ({}, {"step": None}))
    assert fixed != exact and fixed == pytest.approx(exact, rel=0.05 if task == "PegSnake" else 0.01)


def test_seeds_choose_the_start_the_target_and_the_material():
    def episode(seed, **options):
        env = gymnasium.make(SNAKE, **options).unwrapped
        seen, _ = env.reset(seed=seed)
        rod = env.simulation.model.rods[0]
        tail, head = env.simulation.result().rod().position([0, rod.length])[0]
        # The target as it is seen from the body.
        assert seen[2] == pytest.approx(np.linalg.norm(env.target) / rod.length)
        assert seen[1] == pytest.approx(np.cross(head - tail, env.target)[2] / seen[2] / rod.length**2)
        return np.array([head[0], env.target[0], rod.stiffness_at(0.0)[2, 2] / (1e6 * np.pi * 0.01**4 / 4)])

    assert_array_equal(episode(1), episode(1))
    assert (episode(1) != episode(2)).all() and abs(episode(2)[2] - 1) <= 0.2
    assert episode(2, variation=0)[2] == pytest.approx(1)


def test_a_reward_sees_the_action_and_the_work():
    seen = []
    env = gymnasium.make(
        SNAKE, reward=lambda *both: seen.append(both) or 0.0, record=True, observations="action", step=None
    )
    env.reset(seed=0)
    observation, *_ = env.step(np.full(7, 2.0))
    ((before, after),) = seen
    assert_array_equal([before["action"], after["action"], observation], [[0] * 7, [1] * 7, [1] * 7])
    ledger = env.unwrapped.simulation.result().energy
    spent = ledger.kinetic + ledger.elastic + ledger.viscous + ledger.friction
    assert after["work"] - before["work"] == pytest.approx(spent[-1], rel=0.01)


def test_an_image_shows_the_target_and_follows_the_body():
    env = gymnasium.make(SNAKE, render_mode="rgb_array", target=lambda random: (0.5, 0, 0))
    env.reset(seed=0)
    first = env.render()
    env.step(np.ones(7))
    second, twin = env.render(), copy.deepcopy(env.unwrapped)
    env.close()
    r, g, b = np.moveaxis(first.astype(int), -1, 0)
    assert first.shape == (360, 640, 3) and np.nonzero((g > r + 50) & (g > b + 30))[1].min() > 400
    assert (abs(second.astype(int) - first)[:300].max(axis=-1) > 60).sum() > 500
    assert twin.simulation.time == pytest.approx(0.1)


def crushable():
    """The action −1 squeezes the rod to less than no length."""
    rod = rf.Rod.straight(1.0, rf.Circle(0.05), rf.Elastic(1e6, 4e5, density=1e3), elements=2)
    push = rf.PointLoad(rod.end, (0, 0, 0))
    model = rf.Model(rod, loads=push, supports=rf.Clamp(rod.start))
    actions = {(push, "force"): ((-3e4, 0, 0), (0, 0, 0))}
    return rf.Environment(model, actions, lambda *_: 1.0, interval=1.0, duration=9, step=1.0)


def test_a_step_with_no_solution_ends_only_its_own_episode():
    many = rf.make_vec(lambda: crushable(), 3, processes=2)
    start, _ = many.reset(seed=0)
    seen, rewards, ended, cut, info = many.step(np.array([[0.9] * 3, [0.9] * 3, [-1.0] * 3]))
    assert cut.tolist() == info["_error"].tolist() == [False, False, True] and not ended.any()
    assert "inside out" in info["error"][2] and rewards.tolist() == [1, 1, 0]
    squeezed = 0.5 * (1 - 1500 / (1e6 * np.pi * 0.05**2))
    assert_allclose(seen[:, 0], [squeezed, squeezed, 0.5], rtol=0.01)
    many.step(np.full((3, 3), 0.9))  # here the third starts again
    assert_array_equal(many.step(np.full((3, 3), 0.9))[0][2], seen[0])
    with pytest.raises(rf.InputError, match="environment 2 holds NaN"):
        many.step(np.array([[1.0] * 3, [1.0] * 3, [np.nan] * 3]))
    assert_array_equal(many.reset(seed=0)[0], start)
    many.close()


def rollout(**options):
    many = gymnasium.make_vec(SNAKE, 3, duration=0.2, **options)
    many.reset(seed=5)
    for action in np.random.default_rng(0).uniform(-1, 1, (4, 3, 7)):
        seen, rewards, *_ = many.step(action)
    many.close()
    return np.c_[seen, rewards].tolist()


def test_ranks_give_what_gymnasiums_own_loop_gives():
    assert_allclose(on_ranks(2, rollout), rollout(vectorization_mode="sync"), rtol=0, atol=1e-12)


class Aim(gymnasium.Env):
    """One step, whose best action is half the target's bearing all along the body."""

    observation_space, action_space = gymnasium.spaces.Box(-1, 1, (5,)), gymnasium.spaces.Box(-1, 1, (7,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.angle = self.np_random.uniform(-2, 2)
        self.seen = np.array([np.cos(self.angle), np.sin(self.angle), 1, 0, 0])
        return self.seen, {}

    def step(self, action):
        return self.seen, -np.sum((action - np.tanh(self.angle / 2)) ** 2), True, False, {}


def test_the_training_script_finds_the_best_policy():
    from scripts.experiments import train_snake  # slow to import, and each rank reads this file

    policy, _ = train_snake.train(rf.make_vec(Aim, 24, processes=1), 60)
    assert_allclose(policy[:3], [0.5, 0, 0], atol=0.02)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"observations": ["shap"]}, "did you mean 'shape'"),
        ({"variation": 1}, "under 1"),
        ({"reward": 3}, "must be a function"),
        ({"num_envs": 10**9}, "from 1 to 10,000"),
    ],
)
def test_bad_options_are_explained(options, message):
    with pytest.raises(rf.InputError, match=message):
        rf.make_vec(SNAKE, **{"num_envs": 1} | options)


def test_the_tasks_are_known_if_gymnasium_is_imported_later():
    code = "import sys, rodfem; assert 'gymnasium' not in sys.modules; "
    code += "import gymnasium; gymnasium.spec('rodfem/Arm-v0')"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
