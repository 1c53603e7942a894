"""Steps a second of the learning environments, by CPU time. Name a part to run only that one."""

import sys
import time

import gymnasium
import numpy as np

import rodfem as rf
from scripts.benchmarks import peer_models

INTERVAL = 0.1


def scripted_return(env, seed, steps):
    """The return of a wave that runs from head to tail, and the CPU time of its steps."""
    env.reset(seed=seed)
    total, places, started = 0.0, np.arange(env.action_space.shape[0]) % 7 / 6, time.process_time()
    for step in range(steps):
        total += env.step(0.8 * np.cos(2 * np.pi * (step * INTERVAL / 2 + places)))[1]
    return total, time.process_time() - started


def tasks():
    """The default fixed step beside chosen steps, and beside those on a finer mesh."""
    for task, steps, fine in (("Snake", 100, 12), ("Swimmer", 100, 12), ("Arm", 50, 6), ("PegSnake", 30, 12)):
        settings = ({}, {"step": None}, {"step": None, "elements": fine, "degree": 4})
        envs = [gymnasium.make(f"rodfem/{task}-v0", **options) for options in settings]
        runs = np.array([[scripted_return(env, seed, steps) for seed in range(4)] for env in envs])
        (fixed, *others), rates = runs[..., 0], steps / runs[..., 1].mean(axis=1)
        misses = [abs(fixed - other).sum() / abs(other).sum() for other in others]
        print(
            f"{task}: {rates[0]:.0f} steps/s, {rates[0] / rates[1]:.1f} times as fast as chosen steps; "
            f"returns differ by {misses[0]:.2%}, and by {misses[1]:.2%} from a finer mesh"
        )


def peer():
    """The published snake in an environment, whose action is the strength of its wave, beside PyElastica's.

    PyElastica is charged only for its stepping, with nothing for actions, observations or rewards.
    """
    from scripts.benchmarks import peers

    case = peer_models.CASES["published"]["snake"]
    period, wave = case["parameters"]["P"], peer_models.muscle_wave(case["parameters"])
    steps = round(period / INTERVAL)

    def muscle(section, wave, strength):
        return rf.wrench(moment=(0, 0, strength * wave))

    def advance(before, after):
        return after["center_of_mass"][0] - before["center_of_mass"][0]

    def once(elements, degree, cuts):
        body, actuator = (
            peer_models.snake(elements, degree),
            rf.Actuator(muscle, {"wave": wave, "strength": 0}),
        )
        model = rf.Model(body.rods, actuators=actuator, loads=body.loads)
        timing = {"interval": INTERVAL, "duration": 3 * period, "step": INTERVAL / cuts}
        env = rf.Environment(model, {(actuator, "strength"): (0, 1)}, advance, **timing)
        env.reset(seed=0)
        started = time.process_time()
        centers = [env.step(np.ones(1))[0] for _ in range(3 * steps)]
        speed = np.linalg.norm(centers[-1] - centers[-1 - steps]) / period
        return time.process_time() - started, abs(speed / case["reference_speed"]["simo_reissner"] - 1)

    for setting in ((4, 4, 1), (6, 4, 1), (6, 4, 2), (8, 4, 2), (8, 4, 3)):
        seconds, error = min(once(*setting) for _ in range(3))
        rate = 3 * steps / seconds
        print(f"rodfem, (elements, degree, cuts) = {setting}: {rate:.0f} steps/s, error {error:.2%}")
    for elements in (25, 50, 102):
        run = min((peers.elastica_snake(elements, 3) for _ in range(3)), key=lambda run: run.cpu_seconds)
        rate = 3 * steps / run.cpu_seconds
        print(f"PyElastica, {elements} elements: {rate:.1f} steps/s, error {run.error:.2%}")


def spread():
    """By wall time, so it needs a quiet machine."""
    for processes in (1, 2):
        many = rf.make_vec("rodfem/Snake-v0", 32, processes=processes)
        many.reset(seed=0)
        started = time.perf_counter()
        for step in range(100):
            many.step(np.tile(0.8 * np.cos(2 * np.pi * (step * INTERVAL / 2 + np.arange(7) / 6)), (32, 1)))
        print(f"{processes} process(es): {3200 / (time.perf_counter() - started):.0f} steps/s")
        many.close()


if __name__ == "__main__":
    parts = {part.__name__: part for part in (tasks, peer, spread)}
    for name in sys.argv[1:] or parts:
        parts[name]()
