import numpy as np
from pytest import approx

import rodfem as rf
from scripts.experiments import heated_arm, nerve_cord


def test_the_heated_arm_follows_its_fourier_series():
    numbers = heated_arm.experiment(duration=100.0)[1]
    assert numbers["largest error (rad)"] < 1e-4 * numbers["final turn (rad)"]


def test_a_front_runs_down_the_cord_at_nagumos_speed():
    width = (2 * nerve_cord.DIFFUSION / nerve_cord.QUICKNESS) ** 0.5
    model = nerve_cord.model(
        sensing=0.0, drive=0.0, rate=0.0, initial=(f"1/(1 + exp((s - 0.35)/{width}))", 0)
    )
    s = np.linspace(0, 1, 11)
    front = 0.35 + 0.3 * width * nerve_cord.QUICKNESS * (0.5 - nerve_cord.THRESHOLD)
    assert rf.simulate(model, 0.3).rod().field("voltage", s)[-1, :, 0] == approx(
        1 / (1 + np.exp((s - front) / width)), abs=1e-3
    )


def test_the_swimmer_has_converged():
    speed = nerve_cord.swim(2, elements=12)[1]
    assert speed > 0.03 and speed == approx(nerve_cord.swim(2, 1e-4, elements=24)[1], rel=2e-3)
