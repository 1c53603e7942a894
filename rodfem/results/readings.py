"""What functionals and objectives read from frames, each written as a law of the section."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import ufl

from rodfem.errors import InputError, unknown_name
from rodfem.fem.layout import Layout
from rodfem.forms.integrand import Integrand
from rodfem.forms.section import Section
from rodfem.forms.term import member_of
from rodfem.forms.wrenches import Expr, Symbolic
from rodfem.lie import Array
from rodfem.model.component import Input
from rodfem.model.functional import Functional
from rodfem.model.model import Model
from rodfem.results.sampling import Sampler
from rodfem.results.sections import Sections, StoredPoints, gauss_points

Law = Callable[[Section, dict[str, Symbolic]], Expr]


def _integrand(layout: Layout, rod: str, law: Law, inputs: Mapping[str, Input]) -> Integrand:
    here = {name: field for name, field in layout.fields.items() if rod in field.rods}
    nodal, stored = ({name: f.shape for name, f in here.items() if f.nodal == kind} for kind in (True, False))
    integrand = Integrand(fields=nodal, stored=stored)
    with integrand.writing():
        integrand.output(
            "sample", ufl.as_vector(law(Section(integrand), member_of(integrand, 0, inputs).inputs))
        )
    return integrand


@dataclass(frozen=True)
class Reading:
    """The sum of some samplers, each over its points with their weights. With no weights, one's points."""

    parts: list[tuple[Sampler, Array | None]]

    def of(self, frames: Mapping[str, Any]) -> Array:
        found = sum(
            part.of(frames) if weights is None else weights @ part.of(frames) for part, weights in self.parts
        )
        if not np.isfinite(found).all():
            frame = np.argwhere(~np.isfinite(found))[0, 0]
            raise InputError(
                f"the functional is not finite in frame {frame}; keep its logarithms, roots and divisors "
                "in range"
            )
        return np.asarray(found)

    def pull_back(self, frames: Mapping[str, Any], bar: Array, bars: dict[str, Array]) -> None:
        for part, weights in self.parts:
            part.pull_back(frames, bar if weights is None else bar[:, :, None] * weights[:, None], bars)

    @classmethod
    def _at(cls, layout: Layout, rod: str, s: Array, law: Law) -> "Reading":
        cells, xi = layout.rods[rod].locate(s)
        return cls(
            [
                (
                    Sampler(
                        layout,
                        _integrand(layout, rod, law, {}),
                        {},
                        StoredPoints(layout.rods[rod], cells, xi[:, None]),
                    ),
                    None,
                )
            ]
        )

    @classmethod
    def positions(cls, layout: Layout, rod: str, s: Array) -> "Reading":
        return cls._at(layout, rod, s, lambda section, _: list(section.position))

    @classmethod
    def axes(cls, layout: Layout, rod: str, s: Array) -> "Reading":
        return cls._at(layout, rod, s, lambda section, _: [*section.d1, *section.d2, *section.d3])

    @classmethod
    def field(cls, layout: Layout, rod: str, s: Array, name: str) -> "Reading":
        shaped = layout.field_on(rod, name).shape
        return cls._at(
            layout, rod, s, lambda section, _: list(section.field(name)) if shaped else [section.field(name)]
        )

    @classmethod
    def route(cls, layout: Layout, model: Model, number: int) -> "Reading":
        tendon = model.components[number]
        law, rod, inputs = tendon.length_law(), model.rods_of(tendon)[0], tendon.inputs
        integrand = _integrand(layout, rod.name, lambda at, given: [law(at, **given)], inputs)
        points, weights = gauss_points(layout, rod.name, rod, {})
        return cls([(Sampler(layout, integrand, inputs, points), weights)])

    @classmethod
    def integral(
        cls, layout: Layout, functional: Functional, model: Model | None, sections: Sections
    ) -> "Reading":
        if not isinstance(functional, Functional):
            raise InputError(
                f"integrate needs a Functional, not a {type(functional).__name__}; wrap it as "
                "rf.Functional(f)"
            )
        parts: list[tuple[Sampler, Array | None]] = []
        written: dict[tuple[str, ...], Integrand] = {}
        for name in functional.rod or layout.rods:
            if name not in layout.rods:
                raise unknown_name("rod", name, layout.rods)
            if (
                fields := tuple(key for key, field in layout.fields.items() if name in field.rods)
            ) not in written:
                written[fields] = _integrand(layout, name, functional._sample, functional.inputs)
            points, weights = gauss_points(layout, name, model.rod(name) if model else None, sections)
            parts.append((Sampler(layout, written[fields], functional.inputs, points), weights))
        return cls(parts)
