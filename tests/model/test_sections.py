import numpy as np
import pytest
from pytest import approx

from rodfem.errors import InputError
from rodfem.model.sections import Circle, Ellipse, Rectangle, Tube


@pytest.mark.parametrize("section", [Circle("1 + s"), Rectangle(3, "s / L"), Ellipse(lambda s: 4 * s, 1)])
def test_area_and_moments_are_those_of_the_outline(section):
    y, z = section.outline(0.7, 2.0, 4000).T
    y1, z1 = np.roll(y, -1), np.roll(z, -1)
    cross = y * z1 - y1 * z
    moments = cross @ (z * z + z * z1 + z1 * z1) / 12, cross @ (y * y + y * y1 + y1 * y1) / 12
    assert section.area(0.7, 2.0) == approx(cross.sum() / 2, rel=1e-6)
    assert section.second_moments(0.7, 2.0) == approx(moments, rel=1e-6)
    assert section.contact_radius(0.7, 2.0) == approx(z.max())
    assert section.outline(np.ones((2, 5)), 2.0, 7).shape == (2, 5, 7, 2)


def test_a_tube_is_the_difference_of_two_discs():
    for name in ("area", "second_moments", "torsion_constant"):
        tube, outer, inner = (np.array(getattr(x, name)(0, 1)) for x in (Tube(3, 2), Circle(3), Circle(2)))
        assert tube == approx(outer - inner)


@pytest.mark.parametrize(("ratio", "factor"), [(1, 0.1406), (2, 0.2287), (10, 0.3123), (1e6, 1 / 3)])
def test_torsion_of_rectangles(ratio, factor):
    for section in (Rectangle(ratio, 1), Rectangle(1, ratio)):
        assert section.torsion_constant(0, 1) / ratio == approx(factor, abs=5e-5)


def test_torsion_of_an_ellipse():
    ellipse = Ellipse(3, 1)
    polar = sum(ellipse.second_moments(0, 1))
    assert ellipse.torsion_constant(0, 1) == approx(ellipse.area(0, 1) ** 4 / (4 * np.pi**2 * polar))


@pytest.mark.parametrize(
    ("section", "factor"),
    [(Circle(1), 0.886), (Ellipse(2, 2), 0.886), (Rectangle(1, 3), 0.850), (Tube(1, 0.9999), 0.531)],
)
def test_cowper_factors(section, factor):
    assert section.shear_factors(0, 1, 0.3) == approx((factor, factor), abs=5e-4)


def test_a_flat_ellipse_shears_easily_across_its_thickness():
    wide, thin = Ellipse(1000, 1).shear_factors(0, 1, 0.3)
    assert wide == approx(36 * 1.3 / (40 + 37 * 0.3), rel=1e-5)
    assert 0 < thin < 1e-4


@pytest.mark.parametrize(
    "call", [lambda: Circle(0), lambda: Circle("t"), lambda: Tube(1, 1), lambda: Tube(1, -1)]
)
def test_refusals(call):
    with pytest.raises(InputError, match="radius"):
        call()
