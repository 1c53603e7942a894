import numpy as np
import pytest
from pytest import approx

import rodfem as rf

STIFF = rf.Stiffness(1e6, 1e6, 1e6, 1, 1, 1)
ROD = rf.Rod.straight(1.0, stiffness=STIFF, elements=4)


def cantilever(law, rod=ROD, planar=True, **load):
    return rf.Model(
        rod, laws=law, supports=rf.Clamp(rod.start), loads=rf.PointLoad(rod.end, **load), planar=planar
    )


@pytest.mark.parametrize("factor", [0.5, 3.0])
def test_a_grown_cantilever_is_more_compliant_by_the_cube(factor):
    found = rf.solve_static(cantilever(rf.Growth(factor), force=(0, 1e-4, 0)))
    assert found.position(ROD.end)[0, :2] == approx([factor, 1e-4 * factor**3 / 3], rel=1e-4)
    assert found.energy.elastic[0] == approx(1e-8 * factor**3 / 6, rel=1e-4)


def test_growth_keeps_the_shape_and_then_adds_curvature():
    arc = rf.Rod(rf.Shape.from_curvature(1.0, (0, 0, 1.0)), stiffness=STIFF, elements=6)
    found = rf.solve_static(cantilever([rf.Growth(1.5), rf.Growth(4 / 3, (0, 0, 0.25))], arc))
    assert found.position(arc.end)[0, :2] == approx(np.array([np.sin(1.5), 1 - np.cos(1.5)]) / 0.75, abs=1e-6)
    assert abs(found.rod().stress()).max() < 1e-6


def test_growth_against_a_load_does_the_work_and_meets_no_viscosity():
    rod = rf.Rod.straight(
        1.0, stiffness=rf.Stiffness(100, 100, 100, 10, 10, 10, retardation_time=0.5), elements=2
    )
    model = cantilever(rf.Growth("1 + t**2"), rod, force=(-1, 0, 0))
    run = rf.simulate(model, 1.0, start=rf.solve_static(model))
    assert run.position(rod.end)[-1, 0] == approx(2 * 0.99, rel=1e-6)
    assert run.energy.actuation[-1] == approx(0.995, rel=1e-5)
    assert abs(run.energy.remainder[-1]) < 1e-6


def test_creep_follows_the_standard_linear_solid():
    model = cantilever(rf.Creep(2.0, ratio=1.5), moment=(0, 0, 0.4))
    run = rf.simulate(model, 6.0, times=[1.0, 2.0, 6.0])
    crept = 0.6 * (1 - np.exp(-run.times / 2))
    assert run.rod().strain(0.3)[:, 2] == approx(0.4 + crept, abs=1e-4)
    assert run.rod().field("creep_strain", 0.3)[:, 2] == approx(crept, abs=1e-4)
    assert run.energy.viscous == approx(0.4 * crept - crept**2 / 3, abs=1e-4)
    assert rf.solve_static(model).rod().strain(0.3)[0, 2] == approx(1.0)


@pytest.mark.parametrize("dynamic", [False, True])
def test_plastic_bending_leaves_a_set_in_any_direction(dynamic):
    cycle = "table(t, [0, 1, 2], [0, 1.2, 0])"
    model = cantilever(
        rf.Plasticity(1.0, hardening=0.2), planar=False, moment=(0, f"0.6*{cycle}", f"0.8*{cycle}")
    )
    times = [0.0, 0.5, 1.0, 2.0]
    found = rf.simulate(model, 2.0, times=times) if dynamic else rf.solve_static(model, times=times)
    assert found.rod().strain(0.4)[:, 1:3] == approx(np.outer([0, 0.6, 2.0, 0.8], [0.6, 0.8]), abs=1e-4)
    if dynamic:
        assert found.energy.viscous[-1] == approx(0.8, abs=1e-3) and abs(found.energy.remainder[-1]) < 1e-3


def test_a_perfectly_plastic_bar_carries_its_yield_force():
    pulled = rf.Clamp(ROD.end, displacement=("table(t, [0, 1, 2], [0, 5e-3, 3e-3])", 0, 0))
    law = rf.Plasticity(1.0, yield_force=1500.0, hardening=1e-6)
    found = rf.solve_static(
        rf.Model(ROD, laws=law, supports=[rf.Clamp(ROD.start), pulled], planar=True), times=[0, 1, 2]
    )
    assert found.reaction(pulled)[:, 3] == approx([0, 1500, -500], abs=0.01)


def test_plasticity_has_a_gradient_and_elastic_modes_but_no_path():
    def build(p):
        rod = rf.Rod.straight(1.0, stiffness=STIFF, inertia=rf.Inertia(1.0), elements=4)
        return cantilever(rf.Plasticity(p["limit"], hardening=0.5), rod, moment=(0, 0, 0.003))

    found = rf.gradient(build, {"limit": 0.002}, "rod.end.y")
    assert found.gradient["limit"] == approx(-0.5, rel=1e-3)
    assert rf.solve_modes(build({"limit": 0.002}), 1).angular_frequencies[0] == approx(3.516, rel=1e-3)
    with pytest.raises(rf.InputError, match="Plasticity"):
        rf.solve_buckling(build({"limit": 0.002}))
