"""The thermal bath, against equipartition and Einstein's relation."""

from dataclasses import replace

import numpy as np
import pytest
from jobs import on_ranks
from numpy.testing import assert_allclose

import rodfem as rf
from scripts.validation.equipartition import INTERVAL, beam, energies


def test_bending_modes_hold_half_kT_each():
    """Each mean has a standard error of about 0.07."""
    assert_allclose(energies(54.0).mean(axis=1), 1, atol=0.2)


def test_a_stiff_rod_diffuses_as_einstein_says():
    """With no mass, the 500 shifts are independent, so each variance has a standard error of 0.063."""
    rod = rf.Rod.straight(2.0, stiffness=rf.Stiffness(*[1e3] * 6), elements=1)
    bath = rf.ThermalBath(1.0, 4.0, 0.25, kT=1e-8, interval=0.01, modes=1)
    run = rf.simulate(rf.Model(rod, loads=bath), 5.0, step=0.05, frame_rate=100)
    moves = np.c_[run.rod().position(1.0), run.rod().frame(1.0)[:, 1, 2]]
    assert_allclose(np.diff(moves, axis=0).var(axis=0) * 2 * np.array([1, 4, 4, 0.25]) / 2e-10, 1, atol=0.2)


def middle(seed=0, elements=8, step=INTERVAL):
    return (
        rf.simulate(beam(seed, elements), 0.4, step=step, tolerance=1e-9).rod().position(0.5)[-1, 1:].tolist()
    )


def test_the_noise_depends_on_the_seed_and_not_on_mesh_steps_or_ranks():
    assert_allclose(middle(elements=16, step=None), middle(elements=32), rtol=0.02)
    assert_allclose(on_ranks(2, middle), middle(), rtol=1e-6)
    assert not np.allclose(middle(seed=1), middle(), rtol=0.1, atol=0)


def test_a_checkpoint_goes_on_with_the_same_noise(tmp_path):
    first, second = (rf.Simulation(beam(), step=INTERVAL, tolerance=1e-9) for _ in range(2))
    first.set(first.model.loads[0], seed=1)
    first.advance(0.2)
    rf.save_checkpoint(first.snapshot(), tmp_path / "a.h5")
    second.restore(rf.load_checkpoint(tmp_path / "a.h5"))
    second.advance(0.2)
    assert_allclose(second.result().rod().position(0.5)[-1, 1:], middle(seed=1), rtol=1e-6)


def test_statics_has_no_noise():
    assert abs(rf.solve_static(beam()).rod().position(0.5)[-1, 1:]).max() < 1e-15


def test_noise_that_would_be_wrong_is_refused():
    with pytest.raises(rf.InputError, match="lower modes to 6, or use 8 elements"):
        beam(elements=4)
    (rod,), (bath,) = beam().rods, beam().loads
    for rods, baths in (([rod, replace(rod, name="other")], bath), (rod, [bath, replace(bath, kT=1.0)])):
        with pytest.raises(rf.InputError, match="same noise would act twice"):
            rf.Model(rods, loads=baths)


def test_each_seed_of_a_simulation_has_its_own_noise():
    rod = rf.Rod.straight(1.0, stiffness=rf.Stiffness(1e4, 1e4, 1e4, 1, 1, 1), elements=2)
    bath = rf.ThermalBath(1.0, 1.0, 0.1, kT=1e-3, interval=0.01, modes=2)
    sim, moved = rf.Simulation(rf.Model(rod, loads=bath, planar=True), step=0.01, seed=1), []
    for seed in (2, 1, 0):
        sim.advance(0.03)
        moved.append(sim.observe()["center_of_mass"][1])
        sim.reset(seed)
    assert abs(moved[2] / moved[0] - 1) < 1e-6 < abs(moved[1] / moved[0] - 1)
