"""A user's own field in pictures and exports, against the closed form of heat conduction."""

import csv
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import pyvista
from numpy.testing import assert_allclose

import rodfem as rf
from rodfem.pictures.scene import Scene
from rodfem.pictures.style import Style


def heat(section, temperature, test):
    return rf.Dt(temperature) * test + rf.Ds(temperature) * rf.Ds(test)


def exact(s, t):
    return 300 + np.exp(-(np.pi**2) * t) * np.cos(np.pi * s)


@pytest.fixture(scope="module")
def cooled(tmp_path_factory):
    """Two rods, of which one has the field, read back from a file."""
    shape = rf.Circle(0.05), rf.Elastic(1e6, 4e5, density=1e3)
    hot, cold = (rf.Rod.straight(1.0, *shape, name=n, start=(0, y, 0)) for y, n in enumerate(["hot", "cold"]))
    field = rf.Field("temperature", heat, initial="300 + cos(pi*s)", rod=hot)
    path = tmp_path_factory.mktemp("heat") / "heat.h5"
    rf.simulate(rf.Model([hot, cold], fields=field), 0.1, times=[0, 0.05, 0.1], step=0.01, out=path)
    return rf.load_result(path)


def test_a_field_colours_the_rods_that_have_it(cooled, tmp_path):
    scene = Scene(cooled, Style(color="temperature"), 1)
    hot, cold = (part for part in scene.parts if part.name == "rod")
    assert_allclose(hot.values(0), exact(hot.at(0)[:, 0], 0.1), atol=1e-4)
    assert_allclose(scene.coloring.limits, exact(np.array([1, 0]), 0.1), atol=1e-4)
    assert cold.values is None
    assert "temperature" in rf.render(cooled, tmp_path / "a.html", color="temperature").read_text()
    with pytest.raises(rf.InputError, match="did you mean 'temperature'"):
        rf.render(cooled, tmp_path / "a.png", color="temperatur")


def test_a_field_is_plotted(cooled):
    for line, t in zip(
        rf.plot(cooled, "profile", field="temperature").axes[0].lines, (0, 0.05, 0.1), strict=True
    ):
        assert_allclose(line.get_ydata(), exact(line.get_xdata(), t), atol=1e-4)
    with pytest.raises(rf.InputError, match="only on hot"):
        rf.plot(cooled, "kymograph", field="temperature", rod="cold")


def test_a_field_is_exported(cooled, tmp_path):
    rf.write_paraview(cooled, tmp_path / "a.pvd")
    mesh = pyvista.read(tmp_path / "a" / "rod0_0002.vtp")
    assert_allclose(mesh["temperature"], exact(mesh["s"], 0.1), atol=1e-4)
    rf.export_csv(cooled, tmp_path / "a.csv")
    *_, last = csv.DictReader((tmp_path / "a.csv").read_text().splitlines())
    assert float(last["hot.end.temperature"]) == pytest.approx(exact(1, 0.1), abs=1e-4)
    assert "cold.end.temperature" not in last


def test_the_command_hands_options_to_petsc():
    snake = Path(rf.__file__).with_name("demos") / "snake.toml"
    command = [sys.executable, "-m", "rodfem", "run", snake, "--set", "period=0.001"]
    options = ["-rodfem_ksp_type", "bcgs", "-rodfem_ksp_view"]
    done = subprocess.run(command + options, capture_output=True, text=True)
    assert done.returncode == 0 and "type: bcgs" in done.stdout, done.stderr
