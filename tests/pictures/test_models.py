"""What a picture shows of a model, overlays, and pictures for a user's own plotter, notebook and paper."""

import json
import sys
from dataclasses import replace
from io import BytesIO
from types import SimpleNamespace

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from PIL import Image

import rodfem as rf
from rodfem.cli import main
from rodfem.pictures.scene import Scene
from rodfem.pictures.style import Style
from rodfem.results.scenery import scenery_of

ROD = rf.Rod.straight(
    1.0, rf.Circle(0.02), rf.Elastic(1e6, 4e5, density=1e3), tangent=(0, 1, 0), normal=(0, 0, 1)
)
SMALL = {"size": (400, 200), "color": "red", "show": (), "camera": "top"}


def drawn(outcome, name, **options):
    return [part.at(0) for part in Scene(outcome, Style(**options), 1).parts if part.name == name]


def red(image):
    r, g, b = np.moveaxis(np.asarray(image, dtype=int)[..., :3], -1, 0)
    return (r > g + 25) & (r > b + 25)


def test_an_unsolved_model_shows_its_supports_joints_and_bodies(monkeypatch):
    monkeypatch.setattr("rodfem.kernels.compiler.library", None)
    other = replace(ROD, name="other", shape=rf.Shape.straight(1.0, (0, 1, 0), (1, 0, 0)))
    sides = np.array([0.1, 0.2, 0.3])
    box = rf.RigidBody(ROD.at(0.5), 2.0, 2.0 * (sides @ sides - sides**2) / 12, center=(0, 0.4, 0))
    hinge = rf.Joint(ROD.end, other.start, "hinge", (0, 0, 1))
    model = rf.Model([ROD, other], supports=rf.Clamp(other.end), joints=hinge, bodies=box)
    (plate,), (pin,), (body,) = (drawn(model, name) for name in ("supports", "joints", "bodies"))
    assert_allclose(plate.mean(axis=0), (1, 1, 0), atol=1e-12)
    assert np.ptp(plate, axis=0).argmin() == 0 and np.ptp(pin, axis=0).argmax() == 2
    assert_allclose(pin.mean(axis=0), (0, 1, 0), atol=1e-12)
    assert_allclose([body.mean(axis=0), np.ptp(body, axis=0)], [(0, 0.5, 0.4), (0.3, 0.1, 0.2)], atol=1e-12)
    assert not drawn(model, "bodies", show="supports")
    with pytest.raises(rf.InputError, match="no strain until it is solved"):
        Scene(model, Style(color="twist"), 1)


@pytest.mark.parametrize(("frame", "way"), [("world", (1, 0, 0)), ("section", (0, 1, 0))])
def test_an_arrow_points_with_its_load(frame, way):
    model = rf.Model(ROD, loads=rf.PointLoad(ROD.end, ("t - 1", 0, 0), frame=frame))
    for time, share in ((0, -1), (1.5, 0.5)):
        (arrow,) = drawn(model, "loads", time=time)
        tip = arrow[np.linalg.norm(arrow - (0, 1, 0), axis=1).argmax()] - (0, 1, 0)
        assert_allclose(tip, share * (0.2 * 1.04 + 0.02) * np.array(way), atol=1e-9)


def test_a_users_own_load_is_marked_where_it_acts_also_from_a_file(throw):
    own = rf.Load(lambda section: rf.wrench(), at=throw.model.rods[0].at(0.25))
    scenery = json.loads(json.dumps(scenery_of(rf.Model(throw.model.rods, loads=own), 1.0)))
    (bead,) = drawn(replace(throw, model=None, facts={"scenery": scenery}), "loads", time=0.5)
    assert_allclose(bead.mean(axis=0), (1.25, 0, 0), atol=1e-6)


def test_times_are_overlaid_beside_a_true_scale_bar(throw, tmp_path):
    options = SMALL | {"times": [1, 0], "scale_bar": "m", "background": "none"}
    image = np.asarray(Image.open(rf.render(throw, tmp_path / "a.png", **options)))
    solid, rod = image[100, :, 3], image[100, :, 3] > 0
    first, second = np.split(np.flatnonzero(rod), np.flatnonzero(np.diff(np.flatnonzero(rod)) > 1) + 1)
    assert image[0, 0, 3] == 0 and np.median(solid[first]) < 200 < np.median(solid[second])
    assert (second[0] - first[0]) / len(second) == pytest.approx(2, rel=0.03)
    assert (image[191, :, 3] > 0).sum() / len(second) == pytest.approx(0.5, rel=0.04)


def test_runs_share_a_clock_and_a_colour_scale(throw, tmp_path):
    slow = replace(throw, data={**throw.data, "time": 2 * throw.times, "twist": throw.data["twist"] / 2})
    scene = Scene([throw, slow], Style(color="speed", colormap="magma", seconds=1, fps=5), 99)
    tails = [[part.at(i)[0, 0] for i in range(5)] for part in scene.parts if part.name == "rod"]
    assert_allclose(tails, [[0, 1, 2, 2, 2], [0, 0.5, 1, 1.5, 2]], atol=1e-6)
    assert scene.coloring.limits == pytest.approx((0, 2)) and scene.coloring.colormap.name == "magma"
    page = rf.render({"<b>fast": throw, "slow": slow}, tmp_path / "a.html", seconds=0.1).read_text()
    assert "<b>fast" not in page and "\\u003cb>fast" in page


def test_meshes_for_a_users_own_plotter(throw):
    skin = throw.to_pyvista(4)["rods"]["rod"]
    assert_allclose(skin.bounds, (1.8, 2.8, -0.05, 0.05, -0.05, 0.05), atol=1e-6)
    assert_allclose(skin["velocity"] - (2, 0, 0), 0, atol=1e-6)
    assert_allclose(throw.to_pyvista(surface=False)["rods"]["rod"]["radius"], 0.05)
    with pytest.raises(rf.InputError, match="from -6 to 5"):
        throw.to_pyvista(6)
    assert "&lt;canvas" in throw._repr_html_()


def test_a_live_view_follows_a_simulation_until_it_is_closed(throw, monkeypatch):
    shown = []

    def display(data, raw, display_id=None):
        shown.append(np.nonzero(red(Image.open(BytesIO(data["image/png"]))))[1].mean())
        return SimpleNamespace(update=display)

    monkeypatch.setitem(
        sys.modules, "IPython", SimpleNamespace(get_ipython=lambda: SimpleNamespace(kernel=1))
    )
    monkeypatch.setitem(sys.modules, "IPython.display", SimpleNamespace(display=display))
    simulation = rf.Simulation(throw.model)
    with rf.view(simulation, targets=[(3, 0, 0)], **SMALL):
        simulation.advance(0.5)
    count = len(shown)
    simulation.advance(0.5)
    assert len(shown) == count and shown[-1] - shown[0] == pytest.approx(400 / 1.14 / 3.15, rel=0.05)


def test_a_plot_goes_into_a_users_axes_in_the_users_style(throw):
    with matplotlib.rc_context(
        {"axes.prop_cycle": matplotlib.cycler(color=["g", "m"]), "figure.figsize": (3, 2)}
    ):
        axes = (figure := Figure()).subplots(1, 2)[1]
        assert rf.plot(throw, "outline", ax=axes, times=[0.25, 0.5], plane="xy") is figure
        rf.plot(throw, "outline", ax=axes, times=[1])
        assert tuple(rf.plot(throw, "energy").get_size_inches()) == (3, 2)
    for patch, start, color in zip(axes.patches, (0.5, 1, 2), "ggm", strict=True):
        assert_allclose(patch.get_path().get_extents().extents, (start, -0.05, start + 1, 0.05), atol=1e-6)
        assert matplotlib.colors.same_color(patch.get_facecolor()[:3], color)


def test_the_command_draws_a_scenario_unsolved(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("rodfem.cli.inputs.solve", None)
    assert main(["demo", "knot", "--copy", "a.toml"]) == 0
    assert main(["render", "a.toml", "a.png", "--unsolved", "--color", "red", "--background", "black"]) == 0
    assert red(image := Image.open("a.png")).sum() > 1000 and image.getpixel((0, 0)) == (0, 0, 0)
