"""Descriptions, results and simulations survive pickle and deepcopy, also after they were used."""

import copy
import pickle
from pathlib import Path

import numpy as np
import pytest
import pyvista
from releases import programs

import rodfem as rf
from rodfem.cli.demo import demos
from rodfem.storage.provenance import describe

MESHES = Path(__file__).parents[1] / "meshes"
both = pytest.mark.parametrize(
    "twin", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))], ids=["copy", "pickle"]
)


def curved():
    line = rf.read_centerline(MESHES / "tapered_snake.csv")
    hook = rf.Shape.from_curvature(1.0, (0, 0, "s"))
    ring = rf.read_gmsh(MESHES / "ring.msh").shapes["ring"]
    rods = [
        rf.Rod(shape, rf.Circle(line.radius), programs.RUBBER, name=str(number))
        for number, shape in enumerate([line.shape, hook, ring])
    ]
    cone = rf.TriangleMesh(pyvista.Cone())
    cone.nearest(np.ones((1, 3)))
    return rf.Model(rods, loads=cone)


def driven():
    """Its components derive inputs of their own from those that they are given."""
    rod = rf.Rod.straight(0.3, rf.Ellipse(0.01, 0.005), programs.RUBBER)
    loads = [rf.Sphere((0, 1, 0), 0.1, path=("t", 0, 0)), rf.Fluid(density=1e3, flow=("t", 0, 0))]
    return rf.Model(rod, loads=loads, actuators=rf.Tendon(1.0, offset=(0.003, 0), end=0.2))


@both
@pytest.mark.parametrize("name", ["crawler", "network", "curved", *demos()])
def test_models(twin, name):
    build = {"crawler": programs.crawler, "network": programs.network, "curved": curved}.get(name)
    model = build() if build else twin(rf.load_scenario(demos()[name])).model
    inputs = [list(component.inputs) for component in model.components]
    again = twin(model)
    assert describe(again) == describe(model)
    assert [list(component.inputs) for component in again.components] == inputs


def test_a_model_with_derived_inputs():
    model = driven()
    assert all(component.inputs for component in model.components)
    assert describe(pickle.loads(pickle.dumps(model))) == describe(model)


@both
def test_results(twin, tmp_path):
    from mpi4py import MPI

    model, own = programs.crawler(), MPI.COMM_SELF.Dup()
    stored = rf.simulate(model, 0.05, frame_rate=100, out=tmp_path / "a.h5", comm=own)
    for result in (stored, stored[1:3]):
        again = twin(result)
        assert result.comm == own and again.comm == (own if twin is copy.deepcopy else None)
        assert programs.readings(again) == programs.readings(result)
    assert programs.readings(rf.simulate(again.model, 0.05, frame_rate=100)) == programs.readings(stored)
    with pytest.raises(TypeError, match="cannot be changed"):
        again.model.actuators[0].parameters["strength"] = 0


@both
def test_a_simulation_goes_on_as_the_original_does(twin):
    first = programs.simulation()
    first.advance(0.05)
    first.set("m", strength=5.0, drive=rf.Formula("sin(6*t)"))
    first.advance(0.05)
    second = twin(first)
    for go in (lambda simulation: simulation.advance(0.1), rf.Simulation.reset):
        go(first)
        assert first.time != second.time
        go(second)
        np.testing.assert_allclose(
            *(each.result().data["sensor head"] for each in (first, second)), atol=1e-9
        )


@both
def test_an_environment_goes_on_as_the_original_does(twin):
    actions = {("m", "strength"): (0, 9)}
    first = rf.Environment(programs.crawler(), actions, np.array_equal, interval=0.05, duration=1)
    first.reset(seed=1)
    first.step(np.ones(1))
    second = twin(first)
    np.testing.assert_allclose(first.step(np.zeros(1))[0], second.step(np.zeros(1))[0], rtol=1e-8)
