"""Explicit Runge-Kutta and Gauss collocation, for any system."""

from dataclasses import dataclass

from odecore.checks import whole
from odecore.integrators.partitioned import canonical_step
from odecore.integrators.scheme import Flow, Step
from odecore.integrators.tableau import EXPLICIT, Tableau, gauss_tableau
from odecore.numeric.graph import Graph, ca

MAX_STAGES = 32


@dataclass(frozen=True)
class RungeKutta:
    """Euler (order 1), explicit midpoint (2), Kutta's rule (3) or the classical method (4)."""

    order: int = 4

    def __post_init__(self) -> None:
        whole(self.order, "the order of RungeKutta", 1, 4)

    @property
    def tableau(self) -> Tableau:
        return EXPLICIT[self.order]

    def step(self, flow: Flow, t: Graph, x: Graph, h: Graph) -> Step:
        slopes: list[Graph] = []
        for row, node in zip(self.tableau.positions.tolist(), self.tableau.nodes.tolist()):
            slopes.append(flow.rate(t + node * h, x + h * sum(a * slope for a, slope in zip(row, slopes))))
        return Step(x + h * (ca.horzcat(*slopes) @ ca.DM(self.tableau.weights)))


@dataclass(frozen=True)
class Gauss:
    """Collocation of order 2 × stages: symplectic, and exact on quadratic invariants."""

    stages: int = 2

    def __post_init__(self) -> None:
        whole(self.stages, "the number of Gauss stages", 1, MAX_STAGES)

    @property
    def order(self) -> int:
        return 2 * self.stages

    @property
    def tableau(self) -> Tableau:
        return gauss_tableau(self.stages)

    def step(self, flow: Flow, t: Graph, x: Graph, h: Graph) -> Step:
        tableau, model = self.tableau, flow.model
        # Collocation is symplectic only in coordinates where the two-form is constant.
        if model.is_hamiltonian and not ca.is_linear(model.canonical, ca.vertcat(model.t, model.x)):
            return canonical_step(tableau, flow, t, x, h)
        increments = ca.SX.sym("increments", x.numel(), self.stages)
        stages = ca.repmat(x, 1, self.stages) + increments @ ca.DM(tableau.positions.T)
        slopes = ca.horzcat(
            *(flow.rate(t + c * h, stages[:, i]) for i, c in enumerate(tableau.nodes.tolist()))
        )
        return Step(
            result=x + increments @ ca.DM(tableau.weights),
            unknowns=ca.vec(increments),
            guess=ca.repmat(h * flow.rate(t, x), self.stages),
            residual=ca.vec(increments - h * slopes),
            fixed_point=True,
            stages=stages,
        )
