"""Pictures of a Stokes flow, and outlines of bodies."""

import numpy as np
import pytest
from pytest import approx

import rodfem as rf
from rodfem.cli import main
from rodfem.pictures.scene import Scene
from rodfem.pictures.style import Style
from rodfem.pictures.unsolved import unsolved

SPINNING = """
format = 1
body = [{ name = "ball", shape = { kind = "sphere", radius = 1 }, mass = 0 }]
load = [{ kind = "stokes", viscosity = 1 }, { kind = "point", at = "ball", moment = [0, 0, "8e-4 * pi"] }]
analysis = { kind = "dynamic", duration = 0.1 }
"""


@pytest.fixture(scope="module")
def scenario(tmp_path_factory):
    (path := tmp_path_factory.mktemp("flow") / "ball.toml").write_text(SPINNING)
    return rf.load_scenario(path)


@pytest.fixture(scope="module")
def run(scenario):
    return scenario.run()


def part(run, name, **options):
    return next(part for part in Scene(run, Style(**options), 1).parts if part.name == name)


def test_streamlines_circle_a_spinning_sphere_and_a_slice_has_its_speed(run):
    lines = part(run, "streamlines", flow="streamlines", flow_plane="z")
    points = lines.at(0)
    starts, ends = points[lines.cells.reshape(-1, 30, 2)[:, :28].reshape(-1, 2).T]
    outside = np.linalg.norm(starts, axis=1) > 1
    assert np.linalg.norm(ends[outside], axis=1) == approx(np.linalg.norm(starts[outside], axis=1), rel=1e-4)
    assert np.cross(starts, ends)[:, 2].min() >= 0 < np.cross(starts, ends)[:, 2].max()
    plane = part(run, "slice", flow="slice", flow_plane="z = 0.5")
    points, r = plane.at(0), np.linalg.norm(plane.at(0), axis=1)
    assert (points[:, 2] == 0.5).all()
    assert 1e4 * plane.values(0) == approx(np.hypot(*points.T[:2]) / np.maximum(r, 1) ** 3, abs=1e-4)


def test_the_command_finds_the_flow_of_a_stored_scenario(scenario, run, tmp_path):
    rf.save_result(run, tmp_path / "run.h5", scenario=scenario)
    assert not main(
        [
            "render",
            str(tmp_path / "run.h5"),
            str(tmp_path / "flow.html"),
            "--flow",
            "streamlines",
            "--seconds",
            "0.1",
        ]
    )
    with pytest.raises(rf.InputError, match="needs a model with one Stokes load"):
        rf.render(rf.load_result(tmp_path / "run.h5"), tmp_path / "flow.png", flow="slice")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"flow": "lines"}, "streamlines"),
        ({"flow": "slice", "flow_plane": "xz"}, "the axis across it"),
        ({"flow_plane": "y"}, "add flow="),
        ({"flow": "slice", "color": "speed"}, "takes the colour scale"),
    ],
)
def test_mistakes_are_named(run, options, words, tmp_path):
    with pytest.raises(rf.InputError, match=words):
        rf.render(run, tmp_path / "flow.png", **options)


@pytest.mark.parametrize(
    ("shape", "area"),
    [
        ({"kind": "sphere", "radius": 1}, np.pi),
        ({"kind": "box", "size": [1, 2, 3]}, 2),
        ({"kind": "cylinder", "radius": 1, "length": 3}, 6),
        ({"kind": "capsule", "radius": 1, "length": 3}, 6 + np.pi),
    ],
)
def test_an_outline_has_a_free_bodys_shape(shape, area):
    start = unsolved(rf.Model(bodies=rf.FreeBody(shape=shape, mass=1, rotation=(0, 0, 0.3))), 0.0)
    (patch,) = rf.plot(start, "outline", plane="xy").axes[0].patches
    x, y = patch.get_xy().T
    assert (x[:-1] * y[1:] - x[1:] * y[:-1]).sum() / 2 == approx(area, rel=1e-3)
