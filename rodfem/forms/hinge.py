"""The angle of a hinge, and the motor and the stops that act on it."""

import ufl

from rodfem import lie
from rodfem.forms.friction import normal_load
from rodfem.forms.section import Section
from rodfem.forms.term import Member
from rodfem.forms.wrenches import Expr

_GIVE = 1e-5  # radians past a limit, for each factor e in its torque


def drive(first: Section, member: Member) -> None:
    integrand, second, given = first.integrand, first.other, member.inputs
    relative = lie.product(lie.conjugate(first._g[:4]), second._g[:4])
    half = integrand.quantity([relative[0], lie.dot(relative[1:], given["pin"])], [0, 0])
    home = lie.product(lie.conjugate(first.given("home_turn", 4)), second.given("home_turn", 4))

    def turn(of: Expr, since: Expr) -> Expr:
        """The product of one complex number with the conjugate of another."""
        return ufl.as_vector([ufl.dot(of, since), of[1] * since[0] - of[0] * since[1]])

    # An unknown that follows the angle from step to step counts its whole turns.
    integrand.angles.append(counted := integrand.unknown())
    since = turn(half.value, ufl.as_vector([home[0], lie.dot(home[1:], given["pin"])]))
    behind = turn(since, ufl.as_vector([ufl.cos(counted.held / 2), ufl.sin(counted.held / 2)]))
    angle = counted.held + 2 * ufl.atan2(behind[1], behind[0])
    integrand.require(counted, angle - counted.value)
    slope = 2 * ufl.as_vector([-half.value[1], half.value[0]]) / ufl.dot(half.value, half.value)
    rate = ufl.dot(slope, half.rate)

    torque = given["stiffness"] * (member.level * given["target"] - angle) - given["damping"] * rate
    torque += member.level * given["torque"]
    if "max_torque" in given:
        torque = ufl.conditional(
            abs(torque) > given["max_torque"], ufl.sign(torque) * given["max_torque"], torque
        )
    integrand.work(half, -torque * slope, "actuation")
    integrand.work(half, given["rotor_inertia"] * ufl.dot(slope, half.acceleration) * slope)
    integrand.total("kinetic", 0.5 * given["rotor_inertia"] * rate**2)
    if "limits" in given:
        own, end = (
            first.given("impedance", 4),
            angle + 0.5 * integrand.clock("step") * rate * integrand.conserving,
        )
        typical = 1e-3 * first.given("stiffness", 6, 6)[2, 2] / first.length
        for side, limit in zip((1.0, -1.0), given["limits"]):
            stop = normal_load(
                first, side * (end - limit), side * rate, typical, _GIVE, ufl.sqrt(own[2] * _GIVE / typical)
            )
            integrand.work(half, -side * stop * slope, "contact")
    integrand.output("hinge", ufl.as_vector([angle, rate, torque]))
