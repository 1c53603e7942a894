"""Scenarios against closed forms and published benchmarks, through the summary that users read."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import rodfem as rf
from rodfem.cli import main

BEAM = """
[[rod]]
name = "beam"
length = 1
stiffness = { EA = 1e4, GA2 = 1e4, GA3 = 1e4, GJ = 1, EI2 = 1, EI3 = 1 }
"""
HEAVY = BEAM + "inertia = { mass = 2, rotary = [2e-4, 1e-4, 1e-4] }\n"
CLAMP = '[[support]]\nkind = "clamped"\nat = "beam.start"\n'
STATIC = '[analysis]\nkind = "static"\n'
MESHES = Path(__file__).parents[2] / "meshes"


def load(kind, table="load", **keys):
    return f'[[{table}]]\nkind = "{kind}"\n' + "".join(f"{key} = {value}\n" for key, value in keys.items())


def at_tip(**keys):
    return load("point", at='"beam.end"', **keys)


def dynamic(duration, more=""):
    return f'[analysis]\nkind = "dynamic"\nduration = {duration}\n{more}\n'


def stiff(text, along, across=None):
    return text.replace("EA = 1e4", f"EA = {along}").replace("= 1e4", f"= {across or along}")


def summary(*parts, **overrides):
    scenario = rf.Scenario("\n".join(parts), MESHES, overrides)
    return json.loads(json.dumps(scenario.summary(scenario.run()), allow_nan=False))


def tip(found, rod="beam"):
    return np.array(found["samples"][-1]["rods"][rod]["positions"][-1])


def arc(angle, s=1.0):
    return np.array([np.sin(angle * s), 1 - np.cos(angle * s), 0]) / angle


def test_command_prints_only_the_summary_and_takes_parameters(tmp_path, capsys):
    text = '[parameters]\nM = "2*half"\nhalf = 9\n' + BEAM + CLAMP + at_tip(moment='[0, 0, "M/L"]') + STATIC
    (tmp_path / "a.toml").write_text(text + "[report]\nstations = [0.3, 1]")
    assert main(["run", str(tmp_path / "a.toml"), "--json", "--set", "half=pi/2"]) == 0
    found = json.loads(capsys.readouterr().out)
    (sample,) = found["samples"]
    assert_allclose(sample["rods"]["beam"]["positions"], [arc(np.pi, 0.3), arc(np.pi)], atol=1e-6)
    assert_allclose(sample["rods"]["beam"]["frames"][1], np.diag([-1, -1, 1]), atol=1e-6)
    assert_allclose(sample["center_of_mass"], [2 / np.pi**2, 1 / np.pi, 0], atol=1e-6)
    assert sample["energy"] == pytest.approx(np.pi**2 / 2, rel=1e-6)
    assert min(found["timing"]["setup"], found["timing"]["solve"]) > 0


@pytest.mark.parametrize(
    ("frame", "expected"),
    [("world", (47.150439, 15.684801, 53.474859)), ("section", (23.588101, -5.140816, 60.365128))],
)
def test_bend_of_45_degrees(frame, expected):
    rod = """[[rod]]\nname = "beam"\nlength = "25*pi"\ncurvature = [0, 0, "pi/4/L"]
    stiffness = { EA = 1e7, GA2 = 5e6, GA3 = 5e6, GJ = "1e7/12", EI2 = "1e7/12", EI3 = "1e7/12" }"""
    found = summary(rod, CLAMP, at_tip(force=[0, 0, 600], frame=f'"{frame}"'), STATIC)
    assert_allclose(tip(found), expected, atol=1e-6 * 25 * np.pi)


def test_placement_makes_the_normal_orthogonal():
    placed = BEAM + "start = [1, 2, 3]\ntangent = [0, 0, 2]\nnormal = [1, 0, 5]"
    found = summary(placed, CLAMP, at_tip(moment=[0, 1, 0]), STATIC)
    assert_allclose(found["samples"][0]["rods"]["beam"]["frames"][0], np.eye(3)[[2, 0, 1]], atol=1e-8)
    assert_allclose(tip(found), np.array([1, 2, 3]) + arc(1)[[1, 2, 0]], atol=1e-6)


@pytest.mark.parametrize(
    ("given", "factor"), [("", 6 * 1.25 / (7 + 6 * 0.25)), (", shear_factor = 0.5", 0.5)]
)
def test_section_and_material_give_timoshenkos_deflection(given, factor):
    rod = f"""[[rod]]\nname = "beam"\nlength = 1\nsection = {{ shape = "circle", radius = "L/5" }}
    material = {{ youngs_modulus = 1e6, shear_modulus = 4e5, density = 1{given} }}"""
    area = np.pi * 0.2**2
    expected = 0.01 / (3e6 * area * 0.2**2 / 4) + 0.01 / (factor * 4e5 * area)
    assert tip(summary(rod, CLAMP, at_tip(force=[0, 0.01, 0]), STATIC))[1] == pytest.approx(
        expected, rel=1e-6
    )


def test_a_place_inside_an_element_gets_a_node():
    couple = load("point", at='{ rod = "beam", s = "0.37*L" }', moment='[0, 0, "2*cos(t)"]')
    expected = arc(2, 0.37) + 0.63 * np.array([np.cos(0.74), np.sin(0.74), 0])
    assert_allclose(tip(summary(BEAM, CLAMP, couple, STATIC)), expected, atol=1e-6)


def test_rigid_joint_carries_a_couple_round_a_corner():
    second = BEAM.replace("beam", "arm") + "start = [1, 0, 0]\ntangent = [0, 1, 0]\nnormal = [-1, 0, 0]"
    joint = load("rigid", "joint", between='["beam.end", "arm.start"]')
    found = summary(BEAM, second, joint, CLAMP, load("point", at='"arm.end"', moment=[0, 0, 1]), STATIC)
    x, y, _ = arc(1, 2) - arc(1)
    assert_allclose(tip(found, "arm"), arc(1) + [-y, x, 0], atol=1e-6)


def test_gravity_rises_on_a_propped_cantilever():
    prop = load("pinned", "support", at='"beam.end"')
    light = stiff(HEAVY, 1e4, 1e9).replace("mass = 2", "mass = 1e-4")
    found = summary(light, CLAMP, prop, load("gravity"), STATIC, "[report]\nstations = [0.5]")
    assert tip(found)[2] == pytest.approx(-9.81e-4 / 192, rel=1e-5)


@pytest.mark.parametrize(
    ("actuator", "expected"),
    [
        (load("stress", "actuator", moment=[0, 0, 2]), arc(-2)),
        (load("stress", "actuator", force='["2000*s/L", 0, 0]'), (0.9, 0, 0)),
        (load("curvature", "actuator", curvature='[0, 0, "bspline(s/L, [2, 2, 2, 2]) + t"]'), arc(2)),
        (load("tendon", "actuator", tension=100, offset=[0.02, 0]), 0.99 * arc(2)),
    ],
)
def test_actuators_bend_arcs(actuator, expected):
    assert_allclose(tip(summary(BEAM, CLAMP, actuator, STATIC)), expected, atol=1e-6)


def test_magnetic_couple_bends_as_a_tip_force_does():
    magnet = load("magnetic", magnetization=[4, 0, 0], field=[0, 0.5, 0])
    assert_allclose(tip(summary(BEAM, CLAMP, magnet, STATIC)), (1 - 0.160641721, 0.49345748, 0), atol=1e-6)


def test_modes_of_a_timoshenko_beam():
    rod = stiff(BEAM, 1200, 400) + 'inertia = { mass = 1, rotary = ["1/600", "1/1200", "1/1200"] }'
    held = summary(rod, CLAMP, '[analysis]\nkind = "modes"\ncount = 4\nplanar = true')
    expected = [3.489151, 20.937379, np.pi / 2 * 1200**0.5, 55.152966]
    assert_allclose(held["angular_frequencies"], expected, rtol=1e-5)
    assert held["growth_rates"] == [0, 0, 0, 0]
    free = summary(rod, '[analysis]\nkind = "modes"\ncount = 8')
    assert_allclose(free["angular_frequencies"], [0] * 6 + [21.620444] * 2, rtol=1e-5)


def test_buckling_with_shear():
    analysis = '[analysis]\nkind = "buckling"\nplanar = true'
    found = summary(stiff(BEAM, 100, 10), CLAMP, at_tip(force=[-0.5, 0, 0]), analysis)
    assert found["critical_load_factor"] == pytest.approx(2 * 2.07856295, rel=1e-5)


def test_path_through_the_folds_of_a_deep_arch():
    arch = """[parameters]\nhalf = "107.5*pi/180"\n[[rod]]\nname = "beam"\nlength = "200*half"\nelements = 32
    start = ["-100*sin(half)", "100*cos(half)", 0]\ntangent = ["cos(half)", "sin(half)", 0]
    normal = ["-sin(half)", "cos(half)", 0]\ncurvature = [0, 0, -0.01]
    stiffness = { EA = 1e6, GA2 = 1e6, GA3 = 1e6, GJ = 1e6, EI2 = 1e6, EI3 = 1e6 }"""
    push = load("point", at='{ rod = "beam", s = "L/2" }', force=[0, -1, 0])
    analysis = '[analysis]\nkind = "path"\nplanar = true\nlimit_points = 2'
    found = summary(arch, CLAMP, load("pinned", "support", at='"beam.end"'), push, analysis)
    assert_allclose(found["limit_load_factors"], [895.3334, -72.4218], atol=0.05)


@pytest.mark.parametrize("stepping", ["", "step = 0.03", "tolerance = 1e-6"])
def test_a_throw_is_reported_at_the_times_asked(stepping):
    thrown = HEAVY + "velocity = [1, 2, 3]"
    found = summary(thrown, load("gravity"), dynamic(1, stepping), "[report]\ntimes = [0, 0.5, 0.77]")
    assert [sample["time"] for sample in found["samples"]] == [0, 0.5, 0.77]
    for sample in found["samples"]:
        t = sample["time"]
        center, velocity = [0.5 + t, 2 * t, 3 * t - 4.905 * t**2], np.array([1, 2, 3 - 9.81 * t])
        assert_allclose(sample["center_of_mass"], center, atol=1e-6)
        assert_allclose(sample["momentum"], 2 * velocity, rtol=1e-6)
        assert_allclose(sample["angular_momentum"], np.cross(center, 2 * velocity), atol=1e-5)
        assert sample["energy"] == pytest.approx(velocity @ velocity, rel=1e-6)


def test_flying_spaghetti():
    rod = """[[rod]]\nname = "beam"\nlength = 10\nstart = [0, 0, 8]\ntangent = [6, 0, -8]
    stiffness = { EA = 1e4, GA2 = 1e4, GA3 = 1e4, GJ = 500, EI2 = 500, EI3 = 500 }
    inertia = { mass = 1, rotary = [20, 10, 10] }"""
    g = "table(t, [0, 2.5, 5], [0, 1, 0])"
    found = summary(rod, at_tip(force=f'["20*{g}", 0, 0]', moment=f'[0, "200*{g}", "100*{g}"]'), dynamic(5))
    assert_allclose(tip(found), (19.21360, -2.12724, 1.62556), atol=1e-3)
    assert_allclose(found["samples"][0]["momentum"], (50, 0, 0), atol=5e-3)


def test_massless_swimmer():
    rod = stiff(BEAM, 1e8).replace("= 1,", "= 1e4,").replace("= 1 }", "= 1e4 }")
    wave = load("curvature", "actuator", curvature='[0, 0, "min(1, 2*t) * 7/L * cos(2*pi*(s/L + t))"]')
    drag = load("drag", tangential=1, normal=2)
    found = summary(rod, wave, drag, dynamic(2, "planar = true"), "[report]\ntimes = [1, 2]")
    first, second = (np.array(sample["center_of_mass"]) for sample in found["samples"])
    assert np.linalg.norm(second - first) == pytest.approx(0.1821172, rel=2e-3)


@pytest.mark.parametrize(("heading", "mu"), [((1, 0, 0), 0.11), ((-1, 0, 0), 0.14), ((0, 1, 0), 0.2)])
def test_friction_stops_a_slide(heading, mu):
    friction = load("friction", forward=0.11, backward=0.14, lateral=0.2)
    found = summary(HEAVY + f"velocity = {list(heading)}", friction, dynamic(1.5))
    assert_allclose(tip(found), (1, 0, 0) + np.array(heading) / (2 * mu * 9.81), atol=1e-4)


def test_a_snake_advances_as_in_the_prescribed_shape_model():
    rod = """[[rod]]\nname = "beam"\nlength = 0.3\nelements = 8
    stiffness = { EA = 22500, GA2 = 22500, GA3 = 22500, GJ = 2, EI2 = 2, EI3 = 2 }
    inertia = { mass = 1, rotary = [2e-8, 1e-8, 1e-8] }"""
    wave = load("curvature", "actuator", curvature='[0, 0, "(1 - exp(-t**2)) * 7/L * cos(2*pi*(s/L + t/2))"]')
    friction = load("friction", forward=0.11, backward=0.14, lateral=0.2)
    first, second = summary(rod, wave, friction, dynamic(12), "[report]\ntimes = [10, 12]")["samples"]
    advance = np.subtract(second["center_of_mass"], first["center_of_mass"]) / 0.3
    assert advance[0] > 0 and np.linalg.norm(advance) == pytest.approx(0.136784, rel=1e-2)


def test_slip_speed_sets_the_creep_on_a_slope():
    friction = load("friction", forward=0.2, slip_speed=0.01, gravity=10)
    (sample,) = summary(HEAVY, friction, load("gravity", acceleration=[1, 0, 0]), dynamic(1))["samples"]
    assert sample["momentum"][0] == pytest.approx(2 * 0.01 / 3**0.5, rel=1e-4)


def test_drag_slows_a_slide_and_a_spin():
    moving = HEAVY + "velocity = [1, 1, 0]"
    found = summary(moving, load("drag", tangential=2, normal=4), dynamic(1))
    assert_allclose(tip(found), (2 - np.exp(-1), (1 - np.exp(-2)) / 2, 0), atol=1e-4)
    spinning = HEAVY + "angular_velocity = [1, 0, 0]"
    found = summary(
        spinning, load("drag", tangential=0, normal=0, rotational=2e-4), dynamic(1, "step = 0.05")
    )
    assert found["samples"][0]["angular_momentum"][0] == pytest.approx(2e-4 * np.exp(-1), rel=1e-5)


def test_a_load_with_no_rod_acts_on_all_and_each_has_its_own_length():
    second = HEAVY.replace("beam", "arm").replace("length = 1", "length = 3") + "start = [0, 5, 0]"
    lift = "[parameters]\nlambda = 2\n" + load("gravity", acceleration='[0, 0, "lambda*L"]')
    found = summary(lift, HEAVY, second, load("gravity", rod='"arm"', acceleration=[0, 2, 0]), dynamic(1))
    assert_allclose([tip(found), tip(found, "arm")], [(1, 0, 1), (3, 6, 3)], atol=1e-6)


def test_ground_carries_a_rod_and_stops_it():
    rod = """[[rod]]\nname = "beam"\nlength = 1\nelements = 4\nstart = [0, 0, 0.31]\nvelocity = [-1, 0, 0]
    section = { shape = "circle", radius = 0.01 }
    material = { youngs_modulus = 1e9, shear_modulus = 4e8, density = 1000 }"""
    ground = load("ground", height=0.3, forward=0.11, backward=0.14, lateral=0.2)
    found = summary(rod, ground, load("gravity"), dynamic(1.5))
    assert_allclose(tip(found), (1 - 1 / (2 * 0.14 * 9.81), 0, 0.31), atol=1e-3)


def test_a_body_adds_its_mass():
    body = '[[body]]\nat = "beam.end"\nmass = 6'
    (sample,) = summary(HEAVY, body, load("gravity"), dynamic(0.1))["samples"]
    assert_allclose(sample["center_of_mass"], (7 / 8, 0, -0.04905), atol=1e-6)
    assert sample["momentum"][2] == pytest.approx(-8 * 0.981, rel=1e-6)


def test_an_obstacle_holds_back_a_tip():
    rod = """[[rod]]\nname = "beam"\nlength = 1\nsection = { shape = "circle", radius = 0.01 }
    material = { youngs_modulus = 1e8, shear_modulus = 4e7, density = 1000 }"""
    box = load("box", "obstacle", center=[1, 0.53, 0], size=[0.5, 1, 1])
    assert tip(summary(rod, CLAMP, box, at_tip(force=[0, 0.1, 0]), STATIC))[1] == pytest.approx(
        0.02, rel=1e-2
    )


def test_rods_come_from_a_network_and_from_a_table():
    law = 'stiffness = { EA = 1e7, GA2 = 5e6, GA3 = 5e6, GJ = "1e7/12", EI2 = "1e7/12", EI3 = "1e7/12" }\n'
    held = load("clamped", "support", at='"root"') + load("point", at='"tip"', force=[0, 0, 600]) + STATIC
    found = summary('[[network]]\nfile = "bend45.msh"', law, held)
    assert_allclose(tip(found, "bend"), (47.150439, 15.684801, 53.474859), atol=1e-3)
    rod = '[[rod]]\nname = "beam"\ncenterline = "tapered_snake.csv"'
    found = summary(rod, law, CLAMP, at_tip(force=[1e5, 0, 0]), STATIC)
    assert_allclose(tip(found), (0.35 * 1.01, 0, 0), atol=1e-6)


def test_two_ranks_print_one_summary_or_one_error(tmp_path):
    def run(text):
        (tmp_path / "a.toml").write_text(text)
        command = ["mpirun", "-n", "2", sys.executable, "-m", "rodfem", "run", tmp_path / "a.toml", "--json"]
        return subprocess.run(command, capture_output=True, text=True, timeout=120, cwd=MESHES.parent)

    assert_allclose(
        tip(json.loads(run(BEAM + CLAMP + at_tip(moment=[0, 0, 2]) + STATIC).stdout)), arc(2), atol=1e-6
    )
    failed = run(BEAM + at_tip(force=[0, 1, 0]) + STATIC)
    assert failed.returncode and not failed.stdout and "Traceback" not in failed.stderr
    assert failed.stderr.count("rodfem: error") == 1 and "support" in failed.stderr
