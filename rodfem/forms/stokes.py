"""Stokes flow between small spheres, which is symmetric and positive for any radii, overlapping or not.

In free space it is the tensor of Rotne, Prager and Yamakawa, as Zuk et al. (2014) give it for unequal
radii. A wall at z = 0 adds Blake's image, with Faxén's operator 1 + r²∇²/6 at both ends. All is in units of
1/(8π viscosity).
"""

import ufl

from rodfem.forms.wrenches import Expr, Symbolic


def free_flow(apart: Symbolic, a: Expr, b: Expr, force: Symbolic) -> Symbolic:
    """The velocity of a sphere of radius a, from a force on one of radius b."""
    gap, squares = (a - b) ** 2, a**2 + b**2
    r2 = ufl.dot(apart, apart) + 1e-40 * squares
    per_r = 1 / ufl.sqrt(r2)
    per_r2, r = per_r**2, r2 * per_r
    scale = per_r * per_r2 / (24 * (a * b + 1e-40 * squares))
    overlapping = (16 * r * r2 * (a + b) - (gap + 3 * r2) ** 2) * scale, 3 * (gap - r2) ** 2 * scale
    distant = per_r * (1 + squares * per_r2 / 3), per_r * (1 - squares * per_r2)
    inside = 4 / (3 * ufl.max_value(a, b)), 0.0
    even, radial = (
        ufl.conditional(r > a + b, far, ufl.conditional(r2 > gap + 1e-30 * squares, near, within))
        for far, near, within in zip(distant, overlapping, inside)
    )
    return even * force + radial * per_r2 * ufl.dot(apart, force) * apart


def image_flow(apart: Symbolic, z: Expr, h: Expr, a: Expr, b: Expr, force: Symbolic) -> Symbolic:
    """What the wall adds, for a sphere of radius a at the height z and one of radius b at h."""
    A, B, Z, level = a**2, b**2, z + h, ufl.as_vector([apart[0], apart[1], 0.0])
    per_R = 1 / ufl.sqrt(ufl.dot(level, level) + Z**2)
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

    even = series(-1.0, -P / 3, 2 / 3 * AB + 2 * Q, -10 / 3 * AB * Z**2)
    radial = series(0.0, -1.0, P, -10 / 3 * AB - 10 * Q, 70 / 3 * AB * Z**2)
    fifth = Z * (A * (z - 5 * h) + B * (h - 5 * z) - 6 * h * z * Z) - 2 * AB
    upright = series(-1.0, -(A + B) / 3 - h**2 - z**2, fifth, 10 * Z**2 * (2 * AB + Q), -70 / 3 * AB * Z**4)
    along = ufl.dot(level, force)
    sideways = even * force + (radial * along + lifted(z, h, A, B) * force[2]) * level
    return ufl.as_vector([sideways[0], sideways[1], upright * force[2] - lifted(h, z, B, A) * along])


def flow(target: Symbolic, source: Symbolic, force: Symbolic, wall: bool) -> Symbolic:
    """Spheres are (x, y, z, radius)."""
    apart = ufl.as_vector([target[i] - source[i] for i in range(3)])
    free = free_flow(apart, target[3], source[3], force)
    return free + image_flow(apart, target[2], source[2], target[3], source[3], force) if wall else free
