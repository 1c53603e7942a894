"""Between a system and its results: frames out, and a starting state in."""

import numpy as np

from rodfem import lie
from rodfem.discrete.group import TOTAL_PLACES
from rodfem.discrete.system import System
from rodfem.errors import InputError, SolveError
from rodfem.forms.term import ACCOUNTS, TOTALS
from rodfem.lie import Array
from rodfem.results.layout import Layout, layout_of
from rodfem.results.result import Frame, Result

_LOSSES = ("viscous", "drag", "friction", "contact")


def layout(system: System) -> Layout:
    supports = system.model.supports
    return layout_of(system.mesh, tuple(s.name or f"support {i}" for i, s in enumerate(supports)))


def named_totals(totals: Array, work: Array, first: Array) -> Frame:
    """The ledger, given the totals now and at the start, and the work done on each account since."""
    now, done = totals.tolist(), dict(zip(ACCOUNTS, work.tolist()))
    named: Frame = {
        name: now[at] if TOTALS[name] == 1 else totals[at : at + 3] for name, at in TOTAL_PLACES.items()
    }
    # From its work, so that it stays right when gravity changes in time.
    named["potential"] = first[TOTAL_PLACES["potential"]] - done["gravity"]
    stored = sum(named[name] - first[TOTAL_PLACES[name]] for name in ("kinetic", "elastic"))
    named["remainder"] = stored - sum(done.values())
    del named["gravity"], done["gravity"]
    return named | {name: -value if name in _LOSSES else value for name, value in done.items()}


def check_stretch(system: System, frame: Frame, at: float, measure: str = "t =") -> None:
    stretch = frame["strain"][:, 3]
    if stretch.min() <= -1:
        rod = [name for name, on in system.mesh.rods.items() if on.first_point <= stretch.argmin()][-1]
        raise SolveError(
            f"rod {rod!r} is squeezed inside out at {measure} {at:.6g}: its stretch is "
            f"{1 + stretch.min():.3g}; lower the load, raise EA, "
            "or give it a stored energy that resists compression"
        )


def start_from(system: System, result: Result) -> None:
    """Take the poses and velocities of a result's last frame. Its mesh may be another."""
    if not isinstance(result, Result):
        raise InputError(f"start must be a Result, not a {type(result).__name__}")
    mesh, last = system.mesh, result[-1]
    pose, twist = (values.copy() for values in mesh.initial)
    for name, on in mesh.rods.items():
        rod, s = last.rod(name), on.node_arc_lengths
        if abs(rod.length / on.rod.length - 1) > 1e-9:
            raise InputError(
                f"rod {name!r} is {rod.length:g} long in `start` but {on.rod.length:g} in the model"
            )
        (home, home_frame), now = on.rod.shape.poses(s), rod._at(s, rod._pose)[0]
        turn = lie.multiply(now[..., :4], lie.inverse(home_frame))
        link = lie.rotate(turn, mesh.reference[on.nodes] - home)
        spin = rod.angular_velocity(s)[0]
        pose[on.nodes] = np.concatenate([turn, now[..., 4:] + link - mesh.reference[on.nodes]], axis=-1)
        twist[on.nodes] = np.concatenate([spin, rod.velocity(s)[0] + np.cross(spin, link)], axis=-1)
    if np.array_equal(result.layout.reference, mesh.reference):
        pose, twist = last.data["pose"][0].copy(), last.data["twist"][0].copy()
        for on in mesh.rods.values():  # q and -q are one rotation, but a cell interpolates its nodes' q
            nodes = np.append(on.nodes[:, :-1], on.nodes[-1, -1])
            opposed = (pose[nodes[1:], :4] * pose[nodes[:-1], :4]).sum(axis=1) < 0
            pose[nodes[1:], :4] *= (-1.0) ** np.cumsum(opposed)[:, None]
    if system.model.in_plane:
        if max(abs(pose[:, 1:3]).max(), (abs(pose[:, 6]) / mesh.length).max()) > 1e-8:
            raise InputError("the model is held in the xy plane, but `start` has left it")
        pose[:, [1, 2, 6]] = twist[:, [0, 1, 5]] = 0.0
    system.restore(system.starting_at(pose, twist), {})
