"""Pictures, checked by their geometry and their pixels."""

import json
import resource
import sys
from dataclasses import replace
from types import SimpleNamespace

import imageio_ffmpeg
import numpy as np
import pytest
import pyvista
import ufl
from jobs import launch
from numpy.testing import assert_allclose
from PIL import Image, ImageSequence

import rodfem as rf
from rodfem.cli import main
from rodfem.pictures.scene import Scene
from rodfem.pictures.style import STAMP, Style
from rodfem.results.scenery import scenery_of

SMALL = {"size": (320, 180), "color": "red", "show": (), "camera": "top"}
RUBBER = rf.Elastic(1e6, 4e5, density=1e3)


def parts(scene, name):
    return [part for part in scene.parts if part.name == name]


def red(image):
    r, g, b = np.moveaxis(np.asarray(image, dtype=int)[..., :3], -1, 0)
    return (r > g + 60) & (r > b + 60)


def middle(image):
    return np.nonzero(red(image))[1].mean()


def movie(path):
    frames = imageio_ffmpeg.read_frames(str(path))
    width, height = next(frames)["size"]
    return [np.frombuffer(frame, np.uint8).reshape(height, width, 3) for frame in frames]


def loaded(section, **load):
    rod = rf.Rod.straight(1.0, section, RUBBER)
    return rf.Model(rod, supports=rf.Clamp(rod.start), loads=rf.PointLoad(rod.end, **load))


def with_scenery(result, **components):
    scenery = json.loads(json.dumps(scenery_of(rf.Model(result.model.rods, **components), 1.0)))
    return replace(result, model=None, facts={"scenery": scenery})


def test_the_skin_encloses_the_volume_of_a_tapered_bar():
    result = rf.solve_static(loaded(rf.Rectangle("0.2*(1 - s/2)", 0.05)))
    (rod,) = parts(Scene(result, Style(), 1), "rod")
    a, b, c = rod.at(0)[rod.cells].swapaxes(0, 1)
    assert np.sum(a * np.cross(b, c)) / 6 == pytest.approx(0.15 * 0.05, rel=1e-9)


def test_twist_turns_the_skin_and_colours_it():
    result = rf.solve_static(loaded(rf.Circle(0.05), moment=(4e5 * np.pi * 0.05**4 / 2 * np.pi / 2, 0, 0)))
    scene = Scene(result, Style(color="twist"), 1)
    assert_allclose(parts(scene, "stripe")[0].at(0)[[0, -1]], [[0, 0.0515, 0], [1, 0, 0.0515]], atol=1e-6)
    assert_allclose(parts(scene, "rod")[0].values(0), np.pi / 2, rtol=1e-6)


def test_a_png_has_the_rods_proportions(throw, tmp_path):
    image = Image.open(rf.render(throw, tmp_path / "a.png", **SMALL))
    assert image.size == (320, 180) and image.info["Comment"] == STAMP
    assert red(image).any(axis=1).sum() / red(image).any(axis=0).sum() == pytest.approx(0.1, rel=0.1)


def test_a_movie_runs_evenly_through_uneven_frames(throw, tmp_path):
    frames = movie(rf.render(throw, tmp_path / "a.mp4", follow=False, seconds=1, fps=6, **SMALL))
    steps = np.diff([middle(frame) for frame in frames])
    assert len(frames) == 6 and steps.min() > 20
    assert_allclose(steps, steps.mean(), rtol=0.05)


def test_the_camera_follows_in_a_gif(throw, tmp_path):
    options = SMALL | {"show": "labels", "seconds": 1, "fps": 4}
    gif = Image.open(rf.render(throw, tmp_path / "a.gif", follow=True, **options))
    assert gif.n_frames == 4
    for frame in range(4):
        gif.seek(frame)
        assert middle(gif.convert("RGB")) == pytest.approx(160, abs=2)


def test_scenery_is_drawn_without_a_model(throw):
    ground = rf.Ground(height=-1, slope=(0.1, 0), relief=lambda x, y: 0.1 * ufl.sin(y))
    ball, tendon = rf.Sphere((0, 1, 0), 0.2, path=(0, 0, "t**2")), rf.Tendon(1, offset=("0.04*s", 0), end=0.5)
    result = with_scenery(throw, loads=[ground, ball], actuators=tendon)
    scene = Scene(result, Style(time=0.5), 1)
    x, y, z = parts(scene, "ground")[0].at(0).T
    assert_allclose(z, -1 + 0.1 * x + 0.1 * np.sin(y), atol=3e-3)
    assert_allclose(np.linalg.norm(parts(scene, "sphere")[0].at(0) - (0, 1, 0.25), axis=1), 0.2, rtol=1e-5)
    assert_allclose(parts(scene, "tendon")[0].at(0)[[0, -1]], [[1, 0, 0], [1.5, 0.02, 0]], atol=1e-6)
    assert_allclose(parts(scene, "trail")[0].at(0)[[0, -1]], [[1, 0, 0], [2, 0, 0]], atol=1e-6)


@pytest.mark.parametrize(
    "obstacle",
    [
        rf.Capsule((0, 1, 0), (1, 2, 3), 0.2),
        rf.Peg((0, 1, 0), 0.2, (0, 1, 1)),
        rf.Pipe((0, 0.1, 0), 0.3),
        rf.Box((1, 1, 0), (0.1, 0.2, 0.3), (0.3, 0.4, 0.5)),
        rf.TriangleMesh(pyvista.Cone()),
    ],
)
def test_obstacles_are_drawn_where_the_solver_feels_them(throw, obstacle):
    points = Scene(with_scenery(throw, loads=obstacle), Style(), 1).parts[-1].at(0)
    assert_allclose(obstacle.nearest(points).distance(points), 0, atol=1e-6)
    assert np.ptp(points, axis=0).min() > 0.1


def test_contact_forces_and_frames_point_the_right_way(throw):
    data = {**throw.data, "contact_force": throw.data["contact_force"] + (0, 0, 3.0)}
    scene = Scene(replace(throw, data=data), Style(show=("contact", "frames")), 1)
    for name, direction in (("contact", (0, 0, 1)), ("d1", (1, 0, 0)), ("d2", (0, 1, 0))):
        (part,) = parts(scene, name)
        vectors = np.diff(part.at(0)[part.cells], axis=1)[:, 0]
        assert_allclose(vectors / np.linalg.norm(vectors, axis=1)[:, None] - direction, 0, atol=1e-6)


def test_modes_swing_also_from_a_file(tmp_path):
    modes = rf.solve_modes(loaded(rf.Rectangle(0.02, 0.04)), 2)
    rf.save_result(modes, tmp_path / "modes.h5")
    for outcome in (modes, rf.load_result(tmp_path / "modes.h5")):
        (rod,) = parts(Scene(outcome, Style(mode=1), 50), "rod")
        tips = np.array([rod.at(i)[-1] for i in range(50)])
        assert_allclose(np.ptp(tips, axis=0)[1:], (0, 0.2), atol=2e-3)


def test_plots_hold_the_results_numbers(throw, tmp_path):
    speed = rf.plot(throw, "kymograph", tmp_path / "a.svg", field="speed").axes[0].collections[0]
    assert_allclose(speed.get_array(), 2, rtol=1e-6)
    assert STAMP in (tmp_path / "a.svg").read_text()
    assert_allclose(rf.plot(throw, "path").axes[0].lines[-1].get_xdata(), 0.5 + 2 * throw.times, rtol=1e-6)
    lines = {line.get_label(): line.get_ydata() for line in rf.plot(throw, "energy").axes[0].lines}
    assert_allclose(lines["kinetic"], 2e3 * np.pi * 0.05**2, rtol=1e-6)
    pulled = rf.follow_path(loaded(rf.Circle(0.05), force=(1e5 * np.pi * 0.05**2, 0, 0)), until=1)
    (line,) = rf.plot(pulled, "load-displacement").axes[0].lines
    assert_allclose(line.get_xdata(), 0.1 * line.get_ydata(), atol=1e-7)
    table = {"a": [2, 1, 2, 1], "b": [5, 5, 3, 3], "v": [10, 5, 6, np.nan]}
    mesh = rf.plot(table, "sweep", x="a", y="b", value="v").axes[0].collections[0]
    assert mesh.get_array().tolist() == [[None, 6], [5, 10]]


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("a.jpg", {}, "end it in .png"),
        ("no/a.png", {}, "directory that exists"),
        ("a.png", {"color": "curvatur"}, "did you mean 'curvature'"),
        ("a.png", {"colour": "red"}, "did you mean 'color'"),
        ("a.png", {"time": 3}, "use 0 to 1"),
        ("a.png", {"mode": 1}, "modes analysis"),
        ("a.mp4", {"seconds": 1e9}, "lower fps or seconds"),
    ],
)
def test_a_bad_request_is_explained_and_writes_nothing(throw, tmp_path, name, options, message):
    with pytest.raises(rf.InputError, match=message):
        rf.render(throw, tmp_path / name, **options)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("fps", [60, 30])
def test_a_gif_lasts_as_long_as_was_asked(throw, tmp_path, fps):
    options = SMALL | {"size": (96, 64), "follow": False, "seconds": 0.5, "fps": fps}
    gif = Image.open(rf.render(throw, tmp_path / "a.gif", **options))
    delays = [frame.info["duration"] for frame in ImageSequence.Iterator(gif)]
    assert sum(delays) == 500 and min(delays) >= 20


@pytest.mark.parametrize(
    "fault", ["ulimit -f 1; trap '' XFSZ; {} \"$@\"", 'head -c 60000 | {} "$@"; kill -9 $$']
)
def test_a_movie_cut_short_leaves_the_earlier_one(throw, tmp_path, monkeypatch, fault):
    (encoder := tmp_path / "ffmpeg").write_text(
        f"#!/bin/sh\n{fault.format(imageio_ffmpeg.get_ffmpeg_exe())}\n"
    )
    encoder.chmod(0o755)
    monkeypatch.setenv("IMAGEIO_FFMPEG_EXE", str(encoder))
    (path := tmp_path / "a.mp4").write_text("earlier")
    with pytest.raises(rf.RodfemError, match="cannot write .*a.mp4.*did not finish"):
        rf.render(throw, path, seconds=1, fps=4, **SMALL | {"size": (96, 64)})
    assert path.read_bytes() == b"earlier" and len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize("name", ["a.pvd", "a.svg"])
def test_a_full_disk_leaves_the_earlier_files(throw, tmp_path, name):
    def write():
        path = tmp_path / name
        return rf.write_paraview(throw, path) if name == "a.pvd" else rf.plot(throw, "energy", path)

    def files():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    write()
    before, usual = files(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (max(map(len, before.values())) // 2, usual[1]))
    try:
        with pytest.raises(rf.RodfemError, match="cannot write"):
            write()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert files() == before


def test_words_stay_words(throw, tmp_path):
    def width(title):
        path = rf.render(
            throw, tmp_path / "a.png", title=title, **SMALL | {"show": "labels", "size": (640, 360)}
        )
        return np.ptp(np.nonzero(np.asarray(Image.open(path))[:50, :, 0] < 150)[1])

    plain = width("u u")
    assert width("|u| |u|") > 1.3 * plain and width("$u$ $u$") > 1.3 * plain
    rf.plot({"$a^$": [1, 2], "v": [3, 4]}, "sweep", tmp_path / "a.svg", x="$a^$", value="v")
    assert "$a^$" in (tmp_path / "a.svg").read_text()


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_view_without_a_display_says_what_to_do_or_uses_the_notebook(throw, monkeypatch):
    for name in ("DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    with pytest.raises(rf.RodfemError, match="no display.*out.html"):
        rf.view(throw)
    shown = []
    monkeypatch.setitem(
        sys.modules, "IPython", SimpleNamespace(get_ipython=lambda: SimpleNamespace(kernel=1))
    )
    monkeypatch.setitem(
        sys.modules, "IPython.display", SimpleNamespace(display=lambda x, raw: shown.append(x))
    )
    rf.view(throw)
    assert shown[0]["text/html"].startswith("<iframe") and "&lt;canvas" in shown[0]["text/html"]


def test_the_windows_slider_moves_the_rod(throw):
    from rodfem.pictures.stage import Stage
    from rodfem.pictures.window import add_slider

    stage = Stage(Scene(throw, Style(follow=False, **SMALL), 5))
    slider = add_slider(stage)
    before = middle(stage.plotter.screenshot())
    slider.SetValue(4)
    stage.plotter.widgets.slider_widgets[0].InvokeEvent("InteractionEvent")
    stage.plotter.render()
    assert middle(stage.plotter.screenshot()) > before + 100
    stage.plotter.close()


def test_commands_draw_scenarios_and_result_files(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("rodfem.cli.demo.STYLE", {"size": (160, 90), "seconds": 0.2})
    assert main(["demo", "snake", "--out", "run", "--set", "period=0.5"]) == 0
    frames = movie("run/movie.mp4")
    assert len(frames) == 5 and (frames[0] != frames[-1]).any()
    assert main(["render", "run/result.h5", "a.png", "--color", "red"]) == 0
    assert red(Image.open("a.png")).sum() > 1000
    assert main(["render", "run", "a.png", "--plot", "energy"]) == 1
    assert "--overwrite" in capsys.readouterr().err
    assert main(["demo", "snake", "--copy", "a.toml"]) == 0
    done = launch(2, "from rodfem.cli import main; main('render a.toml a.html --set period=0.01'.split())")
    assert done.stdout == "wrote a.html\n", done.stderr


@pytest.mark.parametrize("surface", [False, True])
def test_paraview_series(throw, tmp_path, surface):
    rf.write_paraview(throw, tmp_path / "a.pvd", surface=surface)
    reader = pyvista.get_reader(tmp_path / "a.pvd")
    reader.set_active_time_value(0.9)
    (mesh,) = reader.read()
    assert_allclose(mesh.points[:, 0], mesh["s"] + 1.8, rtol=1e-6)
    assert_allclose(np.linalg.norm(mesh.points[:, 1:], axis=1) if surface else mesh["radius"], 0.05)
    assert mesh["contact_force"].shape == mesh.points.shape
