"""Beginning an analysis from the last frame of a result, whose mesh may be another."""

import numpy as np

from rodfem import lie
from rodfem.errors import InputError
from rodfem.fem.grid import Grid
from rodfem.lie import Array
from rodfem.results.result import Result
from rodfem.solvers.system import System


def _motion(grid: Grid, last: Result) -> tuple[Array, Array]:
    pose, twist = grid.initial[0][:, :7].copy(), grid.initial[1][:, :6].copy()
    for own, on in zip(grid.model.rods, grid.rods.values()):
        rod, s = last.rod(own.name), on.node_arc_lengths
        if abs(rod.length / own.length - 1) > 1e-9:
            raise InputError(
                f"rod {own.name!r} is {rod.length:g} long in `start` but {own.length:g} in the model"
            )
        (home, home_frame), now = own.shape.poses(s), rod._at(s, rod._pose)[0]
        turn = lie.multiply(now[..., :4], lie.inverse(home_frame))
        link, spin = lie.rotate(turn, grid.reference[on.nodes] - home), rod.angular_velocity(s)[0]
        pose[on.nodes] = np.concatenate([turn, now[..., 4:] + link - grid.reference[on.nodes]], axis=-1)
        twist[on.nodes] = np.concatenate([spin, rod.velocity(s)[0] + np.cross(spin, link)], axis=-1)
    if np.array_equal(last.layout.reference, grid.reference):
        pose, twist = last.data["pose"][0].copy(), last.data["twist"][0].copy()
        for on in grid.rods.values():  # q and -q are one rotation, but a cell interpolates its nodes' q
            nodes = np.append(on.nodes[:, :-1], on.nodes[-1, -1])
            opposed = (pose[nodes[1:], :4] * pose[nodes[:-1], :4]).sum(axis=1) < 0
            pose[nodes[1:], :4] *= (-1.0) ** np.cumsum(opposed)[:, None]
    if grid.model.in_plane:
        if max(abs(pose[:, 1:3]).max(), (abs(pose[:, 6]) / grid.length).max()) > 1e-8:
            raise InputError("the model is held in the xy plane, but `start` has left it")
        pose[:, [1, 2, 6]] = twist[:, [0, 1, 5]] = 0.0
    return pose, twist


def _has(last: Result, grid: Grid, name: str, rod: str) -> bool:
    then, now = last.layout.fields.get(name), grid.layout.fields[name]
    if then is not None and then.shape != now.shape:
        raise InputError(
            f"{name} has the shape {then.shape} in `start` but {now.shape} in the model; rename one"
        )
    return then is not None and rod in then.rods


def _count_turns(system: System, last: Result) -> None:
    names = system.grid.layout.hinges
    for group in (group for group in system.assembler.fixed if group.facts["angles"]):
        values = group.lanes.unpack(group.arrays["a0"]).copy()
        for site, first in zip(group.sites, group.lanes.starts):
            if (name := names[site.reports["hinge"].rows.item()]) in last.layout.hinges:
                values[first, :, group.facts["angles"]] = last.hinge(name)[0, 0]
        group.arrays["a0"][:] = group.lanes.pack(values)


def start_from(system: System, result: Result) -> None:
    """Not collective. Fields, internal states and hinges are matched by name; those it lacks keep their
    initial values.
    """
    if not isinstance(result, Result):
        raise InputError(f"start must be a Result, not a {type(result).__name__}")
    grid, last = system.grid, result[-1]
    pose, twist = (values.copy() for values in grid.initial)
    pose[:, :7], twist[:, :6] = _motion(grid, last)
    for name in grid.columns:
        for on in (grid.rods[rod] for rod in grid.layout.fields[name].rods if _has(last, grid, name, rod)):
            rod, rows = last.rod(on.name), grid.holders[on.nodes]
            pose[rows, grid.span(name, 7)] = rod._pointwise(f"field {name}", on.node_arc_lengths)[0]
            if last.layout.fields[name].nodal:
                twist[rows, grid.span(name, 6)] = rod._pointwise(f"rate {name}", on.node_arc_lengths)[0]
    system.state.begin_at(pose, twist)
    _count_turns(system, last)
    for group in (group for group in system.assembler.fixed if group.facts["states"]):
        values = group.lanes.unpack(group.arrays["a0"]).copy()
        for site, first in zip(group.sites, group.lanes.starts):
            for position, name, unknowns in group.facts["states"]:
                label, points = grid.state_labels[site.terms[position].number or 0, name], site.sides[0]
                if _has(last, grid, label, points.on.name):
                    found = last.rod(points.on.name)._pointwise(f"field {label}", points.s)[0]
                    values[first : first + len(site.ids), :, unknowns] = found
        group.arrays["a0"][:] = group.lanes.pack(values)


def match_forces(system: System, result: Result) -> None:
    """Not collective. Where a section's force is an unknown, make the whole stress that of the result's
    last frame.
    """
    assembler = system.assembler
    for group in (group for group in assembler.fixed if group.facts["forces"]):
        group.observe(assembler.address, group.address, True, True)
        sides = [site.sides[0] for site in group.sites]
        wanted = np.concatenate([result[-1].rod(points.on.name).stress(points.s)[0] for points in sides])
        group.arrays["a0"][:, :, group.facts["forces"]] += group.lanes.pack(
            (wanted - group.output("stress"))[..., 3:]
        )
        group.guess()
