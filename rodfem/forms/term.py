"""Terms: what a component adds to the weak form, and where along the rods it is integrated.

Terms whose domains have the same `label` are written into one integrand, and so share one kernel.
Checkpoints name their points by those labels.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Protocol

from rodfem.forms.integrand import Integrand
from rodfem.forms.section import Section
from rodfem.forms.wrenches import Symbolic


@dataclass(frozen=True, eq=False)
class Domain:
    """`data` overrides what the rod gives, by (side, name). `at_end` takes inputs at the end of a step."""

    label: str
    rod: str
    _: KW_ONLY
    data: Mapping[tuple[int, str], Any] = field(default_factory=dict)
    at_end: bool = False


@dataclass(frozen=True, eq=False)
class Cells(Domain):
    """The Gauss points of a rod, as many in a cell as its degree and `more`."""

    more: int = 0


@dataclass(frozen=True, eq=False)
class Nodes(Domain):
    """The nodes of a rod, with their Lobatto weights."""


@dataclass(frozen=True, eq=False)
class Places(Domain):
    """The node at arc length `s`, and perhaps a second one. `reaction` and `hinge` are rows of a frame."""

    s: float
    other: tuple[str, float] | None = None
    reaction: int | None = None
    hinge: int | None = None
    #: How many patches it has, which differ only in their data.
    copies: int = 1


@dataclass(frozen=True, eq=False)
class Sensed(Domain):
    """Gauss points, each paired with the point at s + shift or, weighted by a kernel, with all the rod's."""

    shift: float
    kernel: Callable[..., Any] | None
    delay: float


@dataclass(frozen=True, eq=False)
class CellsAndNode(Domain):
    """Gauss points, each paired with one more node that belongs to no cell. Its x is a free unknown."""


@dataclass(frozen=True, eq=False)
class Chords(Domain):
    """The nodes at some `stations` but the last, each with the next one and, if it `looks_back`, the one
    before.
    """

    stations: tuple[float, ...]
    looks_back: bool


@dataclass(frozen=True, eq=False)
class ChordsAndNode(Chords, CellsAndNode):
    """The same, with one more node last."""


@dataclass(frozen=True, eq=False)
class Seam(Domain):
    """A stretch from `s` on, beside that of another rod: each node of the finer one, with the section of the
    coarser one beside it.
    """

    s: float
    other: tuple[str, float]
    length: float


@dataclass(frozen=True, eq=False)
class Touching(Domain):
    """The points of the component's rods and bodies that are near its obstacle, found anew in each step."""


@dataclass(frozen=True, eq=False)
class Mutual(Domain):
    """The points at which the component's rods and bodies are near each other, found anew in each step."""


@dataclass(frozen=True, eq=False)
class Immersed(Domain):
    """All pairs of the component's nodes. No kernel holds it: the solver sums it."""


def stress_points(rod: str) -> Cells:
    return Cells(f"stress {rod}", rod)


def nodes(rod: str) -> Nodes:
    return Nodes(f"nodes {rod}", rod)


class Owner(Protocol):
    """What a term needs of the component that gave it."""

    @property
    def inputs(self) -> Mapping[str, Any]: ...

    @property
    def structure(self) -> Hashable: ...

    @property
    def has_own_laws(self) -> bool: ...


@dataclass(frozen=True, eq=False)
class Term:
    """`write(section, *options)` adds to the integrand, on `domain`.

    If the term is that of component `number`, it is `write(component, section, member, *options)`.
    Terms of lower `order` write first. One that turns out to read a slope moves to `with_slopes`.
    """

    domain: Domain
    write: Callable[..., None]
    number: int | None = None
    options: tuple[Hashable, ...] = ()
    order: int = 0
    with_slopes: Domain | None = None

    def recipe(self, components: Sequence[Owner]) -> Hashable:
        """Equal for terms that write the same integrand."""
        return self.write, None if self.number is None else components[self.number].structure, self.options


@dataclass(frozen=True)
class Member:
    """Symbols for a component's inputs, and for its share of the load factor."""

    inputs: dict[str, Symbolic]
    level: Symbolic


def member_of(integrand: Integrand, position: int, inputs: Mapping[str, Any]) -> Member:
    shapes = {name: (len(value),) if isinstance(value, tuple) else () for name, value in inputs.items()}
    symbols = {name: integrand.data(("member", position), name, shape) for name, shape in shapes.items()}
    return Member(symbols, integrand.data(("member", position), "level"))


def is_repeatable(terms: Sequence[Term], components: Sequence[Owner]) -> bool:
    """Whether their recipes decide what they write. A user's code may read something that has changed."""
    owners = (components[term.number] for term in terms if term.number is not None)
    return all(type(owner).__module__.startswith("rodfem.") and not owner.has_own_laws for owner in owners)


def write(integrand: Integrand, terms: Sequence[Term], components: Sequence[Owner]) -> Integrand:
    section = Section(integrand)
    # Terms of one component share its inputs and its states.
    numbers = [term.number for term in terms]
    with integrand.writing():
        for term in terms:
            if term.number is None:
                term.write(section, *term.options)
            else:
                integrand.member, component = numbers.index(term.number), components[term.number]
                term.write(
                    component,
                    section,
                    member_of(integrand, integrand.member, component.inputs),
                    *term.options,
                )
    return integrand
