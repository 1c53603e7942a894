"""A few draws of the seeded generators, and every demo, on three ranks too."""

import numpy as np
import pytest
from jobs import on_ranks

from scripts.validation import random_laws, random_models, random_scenes, sanitize

SEEDS = [0, 253, 257, 358]
pytestmark = pytest.mark.filterwarnings("ignore::rodfem.AccuracyWarning")


@pytest.mark.parametrize("seed", [0, 1])
def test_drawn_laws_agree_with_numpy(seed):
    assert not random_laws.faults(seed)


@pytest.mark.parametrize("seed", SEEDS)
def test_drawn_models_agree_turned_rescaled_cut_and_resumed(seed):
    assert not random_models.faults(seed)[0]


def test_modes_with_internal_states_are_the_same_in_tiny_units():
    plain, tiny = (random_models.answers(332, units=units)["modes"] for units in ((1, 1, 1), (1e-6, 1e3, 1)))
    np.testing.assert_allclose(tiny, plain, rtol=0, atol=1e-5)


@pytest.mark.parametrize("seed", [18, 31, 42])
def test_drawn_scenes_finish_outside_their_obstacles(seed):
    assert not random_scenes.faults(seed)


def on_any_ranks():
    models = [random_models.answers(seed, steady=False, cut=True)["motion"] for seed in SEEDS]
    return [*models, *(sanitize.demo_start(path, 3) for path in sanitize.DEMOS)]


def test_they_and_the_demos_agree_on_three_ranks():
    expected = on_any_ranks()
    np.testing.assert_allclose(on_ranks(3, on_any_ranks), expected, rtol=0, atol=1e-6)
