"""What a run in time refuses, and what it warns of."""

import warnings

import numpy as np

from rodfem.analyses.integrator import Integrator
from rodfem.analyses.ledger import Books
from rodfem.errors import AccuracyWarning, InputError, SolveError
from rodfem.model.model import Model
from rodfem.solvers.diagnosis import broken_constraint, misfits, unfinite_law

_MOST_MISFIT = 1e-5  # rod lengths or radians
_MOST_REMOVED = 0.01  # of the energy
_MOST_DELAYS = 1e6
_FAILURES, _CRAWL = 300, 1e-4  # so many within this share of a run


def check_resisted(model: Model, inertial: bool) -> None:
    """With no mass, drag or support, nothing decides where a part goes."""
    resisting = [number for number, component in enumerate(model.components) if component.resists]
    held = {rod.name for number in resisting for rod in model.rods_touched(number)}
    others = (rod for rod in model.rods if inertial and rod.name not in held)
    held |= {rod.name for rod in others if rod.inertia_at(np.linspace(0, rod.length, 33))[0].any()}
    for rod in model.parts_apart_from(held):
        raise InputError(
            f"rod {rod.name!r} has no mass, drag or support, so its motion is undetermined; give it a "
            "density or an inertia, or add one of those"
        )


def check_delay(delay: float, duration: float) -> None:
    if duration > _MOST_DELAYS * delay:
        raise InputError(
            f"no step is longer than delay = {delay:g}, so this run needs over {_MOST_DELAYS:.0e}; use "
            "delay = 0, or a longer one"
        )


class Checks:
    """Collective. `broken` tells of a constraint that a part with no mass has yet to jump to."""

    def __init__(self, integrator: Integrator, inertial: bool, fixed: bool) -> None:
        self.integrator, self._inertial, self._fixed = integrator, inertial, fixed
        self.broken, self._warned = "", False
        self._window = (integrator.time, 0)

    def constraints(self, when: str) -> None:
        """Mass would need infinite work to jump. This spoils the outputs that the kernels have kept."""
        system, model = self.integrator.system, self.integrator.system.model
        if not any(part.constrains for part in system.assembler.inputs.components):
            return
        system.assembler.set_time(
            np.full((system.assembler.step.stages, 1), self.integrator.time * (1 + 1e-13))
        )
        errors = misfits(system)
        self.broken = (words := broken_constraint(system, errors, _MOST_MISFIT)) and f"{when}, {words}"
        if words and self._inertial:
            heavy = {rod.name for rod in model.rods if rod.massive} | {
                body.at.rod for body in model.bodies if body.mass
            }
            held = {
                n: error for n, error in errors.items() if heavy & {rod.name for rod in model.rods_touched(n)}
            }
            if words := broken_constraint(system, held, _MOST_MISFIT):
                self.broken = ""
                raise InputError(
                    f"{when}, {words}, and mass cannot jump. Begin from a state that meets it, such as "
                    "solve_static gives, or drive it there in time, as with 'table(t, [1, 1.1], [0, 0.001])'"
                )

    def failure(self, step: float) -> SolveError:
        """For a step that does not converge, and cannot be cut."""
        where, unsettled = (
            f"no step converges at t = {self.integrator.time:.9g}",
            self.integrator.newton.unsettled,
        )
        if found := unfinite_law(self.integrator.system) or self.broken:
            return SolveError(f"{where}: {found}")
        if (contacts := self.integrator.contacts).blocked:
            return SolveError(
                f"{where}, down to a length of {step:.3g}: {contacts.reason}. Check for a part that is "
                "pushed through another"
            )
        return SolveError(
            f"{where}, down to a length of {step:.3g}{unsettled}; the model may have no solution here. Check "
            "for an input that jumps on a massless or held part, or a mesh too coarse for the bending"
        )

    def progress(self, horizon: float) -> None:
        """Note a step that did not converge. Tell of very many, and refuse to go on if the run would never
        end.
        """
        (since, failures), now = self._window, self.integrator.time
        self._window = (since, failures + 1) if failures < _FAILURES else (now, 0)
        if failures < _FAILURES or now < since:
            return
        model, watched = self.integrator.system.model, self.integrator.contacts.watched
        jumping = dict.fromkeys(
            f"{law} in {model.label(n)}" for n, _, watch in watched for law in watch.switching
        )
        words = f"{_FAILURES} steps did not converge between t = {since:.9g} and {now:.9g}"
        if jumping:
            words += f". Check {' and '.join(jumping)}: a law that jumps with the state, as sign(v) does, "
            words += "may have no solution; round it, as tanh(v/v0) does"
        if now - since < _CRAWL * horizon:
            raise SolveError(f"the run would not end, as {words}")
        if jumping and not self._warned:
            self._warned = True
            warnings.warn(words, AccuracyWarning, stacklevel=3)

    def energy(self, books: Books) -> None:
        """Warn, once, if the scheme has taken much of it. An impact or a catch is meant to lose some."""
        integrator = self.integrator
        if (
            self._warned
            or integrator.contacts.stored_energy
            or any("holds" in part.inputs for part in integrator.system.model.components)
            or (share := books.share_removed()) < _MOST_REMOVED
        ):
            return
        self._warned, remedy = True, "a shorter step" if self._fixed else "a lower tolerance"
        if not integrator.scheme.conserving:
            remedy += ", or scheme='conserving' if the rods are undamped"
        warnings.warn(
            f"by t = {integrator.time:.3g} the time stepping has removed {100 * share:.2g} % of the energy, "
            f"in motion too quick for its steps; use {remedy}",
            AccuracyWarning,
            stacklevel=3,
        )
