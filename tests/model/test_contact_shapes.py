"""Sections that touch with their own outline, meshes, and sliding that no step limits."""

import numpy as np
import pytest
import pyvista
from pytest import approx

import rodfem as rf

STIFF = rf.Elastic(1e8, density=1e3, viscosity=1e6)
SHEET = pyvista.Plane(center=(0.03, 0.01, 0), i_size=1, j_size=1, i_resolution=23, j_resolution=7)
FLOORS = {
    "ground": rf.Ground,
    "box": lambda mu: rf.Box((0, 0, -0.5), (2, 2, 1), friction=mu),
    "mesh": lambda mu: rf.TriangleMesh(SHEET, friction=mu),
}


def bar(section, height, **more):
    return rf.Rod.straight(0.2, section, STIFF, **{"start": (0, 0, height), "elements": 1} | more)


@pytest.mark.parametrize("floor", FLOORS)
@pytest.mark.parametrize(
    ("friction", "slope", "outcome"), [(1, 0.49, "stands"), (1, 0.51, "tips"), (0.3, 0.45, "slides")]
)
def test_a_strip_on_its_side_stands_tips_or_slides(floor, friction, slope, outcome):
    strip = bar(rf.Rectangle(0.02, 0.01), 0.01, normal=(0, 0, 1))
    gravity = rf.Gravity((0, f"{slope} * sin(min(t, 2)*pi/4)**2", -1))
    end = rf.simulate(rf.Model(strip, loads=[gravity, FLOORS[floor](friction)]), 2.3, tolerance=1e-3).rod()
    tilt, moved = abs(end.frame(0.1)[-1, 1, 1]), end.position(0.1)[-1, 1]
    assert ("tips" if tilt > 0.01 else "slides" if moved > 1e-3 else "stands") == outcome


@pytest.mark.parametrize("floor", ["ground", "box"])
def test_an_ellipse_leans_until_its_contact_is_under_its_weight(floor):
    a, b, slope = 0.02, 0.01, 0.3
    model = rf.Model(bar(rf.Ellipse(2 * a, 2 * b), b), loads=[rf.Gravity((0, slope, -1)), FLOORS[floor](1.0)])
    sine, cosine = abs(rf.solve_static(model, friction=True).rod().frame(0.1)[-1, 1, :0:-1])
    assert (a**2 - b**2) * sine * cosine / (a**2 * sine**2 + b**2 * cosine**2) == approx(slope, rel=5e-3)


def test_a_ball_rests_on_the_face_of_a_strip_and_a_wire_in_a_tube():
    strip, tube = bar(rf.Rectangle(0.1, 0.01), 0, name="strip"), bar(rf.Tube(0.02, 0.015), 1, name="tube")
    wire = rf.Rod.straight(0.1, rf.Circle(0.002), STIFF, start=(0.05, 0, 0.9871), elements=1, name="wire")
    ball = rf.FreeBody(shape={"kind": "sphere", "radius": 0.004}, density=1e3, position=(0.07, 0.047, 0.0091))
    clamps = [rf.Clamp(at) for rod in (strip, tube) for at in (rod.start, rod.end)]
    model = rf.Model(
        [strip, tube, wire], bodies=ball, supports=clamps, loads=[rf.Gravity((0, 0, -0.1)), rf.RodContact()]
    )
    run = rf.simulate(model, 0.2)
    assert run.body(ball).position[-1] == approx([0.07, 0.047, 0.009], abs=1e-5)
    assert run.position(wire.end)[-1, 2] == approx(0.987, abs=1e-5)


def test_a_tapered_rod_rests_on_its_local_radius():
    cone = bar(rf.Circle("0.01 - 0.025*s"), 0.01)
    pegs = [rf.Peg((x, 0, -0.01), 0.01, (0, 1, 0), friction=1.0) for x in (0.02, 0.18)]
    run = rf.simulate(rf.Model(cone, loads=[rf.Gravity((0, 0, -0.1)), rf.Drag(3, 3), *pegs]), 2.0)
    assert run.rod().position([0.02, 0.18])[-1, :, 2] == approx([0.0095, 0.0055], abs=2e-5)


@pytest.mark.parametrize("pitch", [0.5, 10, 60])
def test_a_wire_slides_over_a_ridge_of_any_pitch(pitch):
    wire = rf.Rod.straight(40.0, rf.Circle(0.3), rf.Elastic(1e3, density=1e-9, viscosity=10.0), elements=8)
    along, across = np.array([0.5, 0.75**0.5, 0]), np.array([-(0.75**0.5), 0.5, 0])
    top, down = np.array([30.0, 0, -0.6]), np.array([0, 0, -np.tan(np.radians(pitch))])
    corners = [top - 8 * along, top + 8 * along, top + 0.1 * (down + across), top + 4 * (down - across)]
    roof = rf.TriangleMesh(pyvista.PolyData(np.array(corners), [3, 0, 1, 2, 3, 1, 0, 3]))
    model = rf.Model(wire, supports=rf.Clamp(wire.start, displacement=("3*t", 0, "-t")), loads=roof)
    # A cantilever that is lifted by 0.7 at 27 from its clamp.
    assert rf.solve_static(model, times=[0, 1]).position(wire.end)[-1, 2] == approx(
        0.7 * (1 + 1.5 * 13 / 27) - 1, abs=0.01
    )


def test_sliding_takes_few_steps_and_nothing_passes_through_a_sheet():
    wire = rf.Rod.straight(1.0, rf.Circle(1e-3), STIFF, start=(0, 0, 1e-3), elements=2, velocity=(5, 0, 0))
    floor = rf.TriangleMesh(pyvista.Plane(i_size=30, j_size=1, i_resolution=1, j_resolution=1))
    run = rf.simulate(rf.Model(wire, loads=[rf.Gravity(), floor]), 1.0)
    assert run.facts["steps"] < 100 and run.position(wire.start)[-1] == approx([5, 0, 1e-3], abs=1e-5)
    dart = rf.Rod.straight(0.01, rf.Circle(1e-3), STIFF, start=(0, 0, 1), elements=1, velocity=(0, 0, -5))
    assert rf.simulate(rf.Model(dart, loads=floor), 1.0, step=1.0).center_of_mass[-1, 2] > 0


def test_the_capstan_law_holds_in_statics():
    from scripts.validation.contact_checks import static_capstan

    assert static_capstan() == approx(1, rel=5e-3)


def test_a_wire_is_pushed_along_the_grooves_of_a_rough_vessel_in_statics():
    from scripts.validation import guidewire

    travel, depth, _ = guidewire.pushed(guidewire.vessel(1.0), 0.0, static=True)
    assert travel > 0.9 * guidewire.PUSH and 0 < depth < 0.01
