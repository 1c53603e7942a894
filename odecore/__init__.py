"""Derive, integrate and optimally control nonholonomic systems."""

from odecore import birkhoff, catalogue
from odecore.birkhoff.birkhoffian import Birkhoffian
from odecore.control.direct import Collocation
from odecore.control.indirect import Shooting
from odecore.control.problem import ControlProblem
from odecore.control.receding import RecedingHorizon
from odecore.control.solution import Solution
from odecore.control.solve import solve
from odecore.control.tracking import LQRTracker
from odecore.control.variational import Variational
from odecore.errors import (
    AccuracyWarning,
    ConstraintError,
    FrameError,
    InputError,
    MetricError,
    OdecoreError,
    SingularCostError,
    SingularFormError,
    SolveError,
    UnreachableError,
)
from odecore.gaits.gait import Gait
from odecore.gaits.optimal import optimal_gait
from odecore.geometry.algebroid import Algebroid
from odecore.geometry.groups import SE2, SE3, SO3
from odecore.importing.mechanics import from_mechanics
from odecore.integrators.constrained import LagrangeDAlembert, Rattle
from odecore.integrators.discrete_gradient import DiscreteGradient
from odecore.integrators.partitioned import StormerVerlet, SymplecticEuler
from odecore.integrators.runge_kutta import Gauss, RungeKutta
from odecore.loading import load
from odecore.simulation.discrete_birkhoff import DiscreteBirkhoff
from odecore.simulation.events import Event
from odecore.simulation.simulate import simulate
from odecore.simulation.trajectory import Trajectory
from odecore.stability.branch import Branch, steady_branch
from odecore.stability.linearization import Linearization, linearize, steady_motion
from odecore.systems.first_order import FirstOrderSystem
from odecore.systems.inputs import Accelerations, Forces, Inputs
from odecore.systems.kinematic import KinematicSystem
from odecore.systems.lagrangian import LagrangianSystem
from odecore.systems.system import System

__all__ = [
    "Accelerations",
    "AccuracyWarning",
    "Algebroid",
    "Birkhoffian",
    "Branch",
    "Collocation",
    "ConstraintError",
    "ControlProblem",
    "DiscreteBirkhoff",
    "DiscreteGradient",
    "Event",
    "FirstOrderSystem",
    "Forces",
    "FrameError",
    "Gait",
    "Gauss",
    "InputError",
    "Inputs",
    "KinematicSystem",
    "LQRTracker",
    "LagrangeDAlembert",
    "LagrangianSystem",
    "Linearization",
    "MetricError",
    "OdecoreError",
    "Rattle",
    "RecedingHorizon",
    "RungeKutta",
    "SE2",
    "SE3",
    "SO3",
    "Shooting",
    "SingularCostError",
    "SingularFormError",
    "Solution",
    "SolveError",
    "StormerVerlet",
    "SymplecticEuler",
    "System",
    "Trajectory",
    "UnreachableError",
    "Variational",
    "birkhoff",
    "catalogue",
    "from_mechanics",
    "linearize",
    "load",
    "optimal_gait",
    "simulate",
    "solve",
    "steady_branch",
    "steady_motion",
]
