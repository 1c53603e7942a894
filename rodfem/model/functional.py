"""Functionals: integrals along the rods of whatever a section can tell."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Protocol

from rodfem.errors import InputError
from rodfem.forms.section import Section
from rodfem.forms.wrenches import Symbolic
from rodfem.lie import Array
from rodfem.model.laws import Law, Parametric, require_law
from rodfem.model.rod import Rod, rod_names
from rodfem.model.values import assign


class Integrating(Protocol):
    def integrate(self, functional: "Functional") -> Array: ...


@dataclass(frozen=True, eq=False)
class Functional(Parametric):
    """∫ density(section, ...) ds over `rod`: one, several, or by default all.

    The density gets `parameters`, fields and internal states by name, and may read `section.stress`.
    With `over_time` it is also integrated from t = 0. As an objective or a constraint it stands for
    its value at the end of the run.
    """

    density: Law
    parameters: Mapping[str, Any] = field(default_factory=dict)
    _: KW_ONLY
    rod: Any = None
    over_time: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        require_law(self.density, "density")
        if not isinstance(self.over_time, bool):
            raise InputError(f"over_time must be True or False, not {self.over_time!r}")
        if self.rod is not None:
            assign(self, rod=rod_names([self.rod] if isinstance(self.rod, Rod | str) else self.rod, "rod"))

    def __call__(self, run: Integrating) -> float:
        return float(run.integrate(self)[-1])

    def _sample(self, section: Section, inputs: Mapping[str, Symbolic]) -> list[Symbolic]:
        return [self._call(self.density, section, inputs, ())]
