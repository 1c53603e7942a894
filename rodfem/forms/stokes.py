"""Stokes flow between small spheres, which is symmetric and positive for any radii, overlapping or not.

In free space it is the tensor of Rotne, Prager and Yamakawa, as Zuk et al. (2014) give it for unequal
radii. A wall at z = 0 adds Blake's images, with Faxén's operator 1 + r²∇²/6 at both ends. All is in units of
1/(8π viscosity). A sphere is (x, y, z, radius), a load is (torque, force) and a motion is (spin, velocity).
"""

import ufl

from rodfem.forms.wrenches import Expr, Symbolic

_UP = ufl.as_vector([0.0, 0.0, 1.0])


def _per(value: Expr) -> Expr:
    """With a numerator of one, the compiler would turn each product with this into a slow division."""
    return 0.5 / (0.5 * value)


def _halves(load: Symbolic) -> tuple[Symbolic, Symbolic]:
    return ufl.as_vector([load[i] for i in range(3)]), ufl.as_vector([load[i] for i in range(3, 6)])


def _overlapping(r: Expr, per_r: Expr, a: Expr, b: Expr) -> list[Expr]:
    """The coefficients of `free_motion` where two surfaces cross."""
    r2, gap, mixed = r * r, (a - b) ** 2, a**2 + 4 * a * b + b**2
    per_ab = _per(a * b + 1e-40 * mixed)
    scale = per_r**3 * per_ab

    def coupling(a: Expr, b: Expr) -> Expr:
        return (a - b + r) ** 2 * (b**2 + 2 * b * (a + r) - 3 * (a - r) ** 2) * (b * per_ab) ** 2 * scale / 16

    spin = r2 * r * (5 * r2 * r - 27 * r * (a**2 + b**2) + 32 * (a**3 + b**3))
    return [
        (16 * r * r2 * (a + b) - (gap + 3 * r2) ** 2) * scale * (1 / 24),
        (gap - r2) ** 2 * scale / 8,
        coupling(a, b),
        coupling(b, a),
        (spin - 9 * r2 * gap * (a + b) ** 2 - gap**2 * mixed) * scale * per_ab**2 / 64,
        3 * (gap - r2) ** 2 * (mixed - r2) * scale * per_ab**2 / 64,
    ]


def free_motion(target: Symbolic, source: Symbolic, load: Symbolic, near: bool) -> list[Expr]:
    """Of one sphere, from a load on another. Unless they are `near`, they must not overlap."""
    apart, a, b = ufl.as_vector([target[i] - source[i] for i in range(3)]), target[3], source[3]
    (torque, force), squares = _halves(load), a**2 + b**2
    r2 = ufl.dot(apart, apart) + (1e-40 * squares if near else 0.0)
    per_r = _per(ufl.sqrt(r2))
    per_r2, r = per_r**2, r2 * per_r
    cube = per_r * per_r2
    found = [per_r + squares * cube * (1 / 3), per_r - squares * cube, cube, cube, -0.5 * cube, 1.5 * cube]
    if near:
        per_outer = _per(ufl.max_value(a, b))
        turned = [ufl.conditional(x > y, per_outer**3, 0.0) for x, y in ((a, b), (b, a))]
        inside = [4 / 3 * per_outer, 0.0, *turned, per_outer**3, 0.0]
        found = [
            ufl.conditional(r > a + b, far, ufl.conditional(r2 > (a - b) ** 2 + 1e-30 * squares, cut, within))
            for far, cut, within in zip(found, _overlapping(r, per_r, a, b), inside)
        ]
    even, radial, stirred, swept, even_spin, radial_spin = found
    velocity = even * force + radial * per_r2 * ufl.dot(apart, force) * apart
    spin = even_spin * torque + radial_spin * per_r2 * ufl.dot(apart, torque) * apart
    return [*(spin + stirred * ufl.cross(force, apart)), *(velocity + swept * ufl.cross(torque, apart))]


def _image_flow(apart: Symbolic, z: Expr, h: Expr, a: Expr, b: Expr, force: Symbolic) -> Symbolic:
    """What the wall adds to the velocity of radius a at the height z, from a force on radius b at h."""
    A, B, Z, level = a**2, b**2, z + h, ufl.as_vector([apart[0], apart[1], 0.0])
    per_R = _per(ufl.sqrt(ufl.dot(level, level) + Z**2))
    P, Q, AB = A + B + 6 * h * z, Z * (A * h + B * z), A * B

    def series(*coefficients: Expr) -> Expr:
        """In 1/R, 1/R³, and so on."""
        total = coefficients[-1]
        for coefficient in coefficients[-2::-1]:
            total = coefficient + per_R**2 * total
        return per_R * total

    def lifted(z: Expr, h: Expr, A: Expr, B: Expr) -> Expr:
        fifth = A * (z - h) - B * (h + 3 * z) - 6 * h * z * Z
        return series(0.0, h - z, fifth, 10 * Z * (AB + Q), -70 / 3 * AB * Z**3)

    even = series(-1.0, -P * (1 / 3), 2 / 3 * AB + 2 * Q, -10 / 3 * AB * Z**2)
    radial = series(0.0, -1.0, P, -10 / 3 * AB - 10 * Q, 70 / 3 * AB * Z**2)
    fifth = Z * (A * (z - 5 * h) + B * (h - 5 * z) - 6 * h * z * Z) - 2 * AB
    upright = series(
        -1.0, -(A + B) * (1 / 3) - h**2 - z**2, fifth, 10 * Z**2 * (2 * AB + Q), -70 / 3 * AB * Z**4
    )
    along = ufl.dot(level, force)
    sideways = even * force + (radial * along + lifted(z, h, A, B) * force[2]) * level
    return ufl.as_vector([sideways[0], sideways[1], upright * force[2] - lifted(h, z, B, A) * along])


def image_motion(target: Symbolic, source: Symbolic, load: Symbolic) -> list[Expr]:
    """What the wall adds, for spheres that clear it."""
    apart, (torque, force) = ufl.as_vector([target[i] - source[i] for i in range(3)]), _halves(load)
    z, h, a, b = target[2], source[2], target[3], source[3]
    Z, level = z + h, ufl.as_vector([apart[0], apart[1], 0.0])
    per_R = _per(ufl.sqrt(ufl.dot(level, level) + Z**2))
    cube = per_R * per_R**2
    fifth = cube * per_R**2

    def rotlet(R: Symbolic, z: Expr, h: Expr, A: Expr) -> tuple[Expr, Symbolic]:
        """The image of a torque at h moves a sphere at z along torque × up, and along this vector."""
        along = (6 * z - 10 * A * Z * per_R**2) * fifth * R + 2 * A * fifth * _UP
        return 2 * h * cube + 2 * A * Z * fifth, along

    R, back, rolled = level + Z * _UP, Z * _UP - level, ufl.cross(torque, _UP)
    (even, along), lever = rotlet(R, z, h, a**2), ufl.dot(level, rolled)
    velocity = even * rolled + lever * along - cube * ufl.cross(torque, R)
    even, along = rotlet(back, h, z, b**2)  # the spin from a force is the transpose
    spin = ufl.cross(_UP, even * force + ufl.dot(along, force) * back) - cube * ufl.cross(back, force)
    spin += 0.5 * cube * torque + 3 * fifth * (
        lever * ufl.cross(_UP, R) - Z * ufl.cross(R, rolled) - 0.5 * ufl.dot(torque, R) * R
    )
    return [*spin, *(velocity + _image_flow(apart, z, h, a, b, force))]
