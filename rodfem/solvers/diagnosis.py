"""Why a state cannot be solved: a broken constraint, or a law with no value."""

from itertools import chain

import numpy as np

from rodfem.fem.sites import Site
from rodfem.kernels.group import SiteGroup
from rodfem.lie import Array, Flags
from rodfem.solvers.system import System


def misfits(system: System) -> dict[int, Array]:
    """Collective: by component, the errors of the constraints at the start, in radians and rod lengths."""
    assembler, own = system.assembler, list[tuple[int, str, Array]]()
    step = assembler.clock["step"].copy()
    assembler.clock["step"][:] = 0.0
    for group in assembler.fixed:
        for name in group.facts["outputs"].keys() & {"misfit", "overrun"}:
            group.begin(assembler.address, group.address)
            group.observe(assembler.address, group.address, True, True)
            for site, errors in zip(group.sites, np.split(group.output(name), group.lanes.starts[1:])):
                own.append((site.terms[0].number or 0, name, np.einsum("pq,pqi->i", site.weights, errors)))
    assembler.clock["step"][:] = step
    sums: dict[tuple[int, str], Array] = {}
    for number, name, errors in chain.from_iterable(system.comm.allgather(own)):
        if assembler.inputs.components[number].constrains:
            sums[number, name] = sums.get((number, name), 0.0) + errors
    # An overrun counts only if it is positive: a tendon may be slack.
    return {n: x if name == "misfit" else x.clip(0.0) for (n, name), x in sorted(sums.items())}


def broken_constraint(system: System, errors: dict[int, Array], allowed: float) -> str:
    """Words for the first of them that is over the allowance, or none."""
    for number, size in ((number, abs(error).max()) for number, error in errors.items()):
        if size > allowed:
            return f"{system.model.label(number)} is broken by {size:.3g} (in rod lengths or radians)"
    return ""


def _unfinite(group: SiteGroup) -> Flags:
    """(patches, points)"""
    arrays = group.arrays["J"], np.moveaxis(group.arrays["target"], 0, 2)
    return ~np.all([np.isfinite(group.lanes.unpack(array)).all(axis=(2, 3)) for array in arrays], axis=0)


def _culprit(system: System, site: Site) -> str:
    """Each term with a user's law is assembled without the others, at the points' initial unknowns."""
    assembler, components = system.assembler, system.assembler.inputs.components
    own = [term for term in site.terms if term.number is not None and components[term.number].has_own_laws]
    for term in own:
        alone = site.with_terms(tuple(other for other in site.terms if other is term or other not in own))
        for group in assembler.group([alone]) if len(own) > 1 else ():
            group.bind(system.state.node_map, system.solver.elimination.block_of)
            group.guess()
            assembler.evaluate([group])
            group.begin(assembler.address, group.address)
            group.assemble(assembler.address, group.address, True)
            if _unfinite(group).any():
                own = [term]
    names = dict.fromkeys(
        name
        for name, _ in site.with_terms(tuple(t for t in site.terms if t in own or t.number is None))
        .integrand(components)
        .laws
    )
    return " or ".join(names) if own else ""


def unfinite_law(system: System) -> str:
    """Collective: words for a user's law that is not finite at the present iterate, or none."""
    system.assemble(fresh=True)
    found = ""
    for group in system.assembler.fixed:
        bad, finite = _unfinite(group), np.isfinite(group.lanes.unpack(group.arrays["e"][-1])).all(axis=2)
        for site, first in zip(group.sites, group.lanes.starts):
            where = (bad & finite)[first : first + len(site.ids)]
            if not found and where.any() and (names := _culprit(system, site)):
                s = np.broadcast_to(site.sides[0].s, where.shape)[where].min()
                found = (
                    f"{names} has no finite value or slope at s = {s:.6g} of rod {site.domain.rod!r}; keep "
                    "its roots, logarithms, powers and divisors in range"
                )
    return next(filter(None, system.comm.allgather(found)), "")
