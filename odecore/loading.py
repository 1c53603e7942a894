"""Reading what `save` wrote."""

from collections.abc import Callable
from os import PathLike
from typing import Any

from odecore.birkhoff.birkhoffian import Birkhoffian
from odecore.control.direct import Collocation
from odecore.control.extremal import Extremal, Task
from odecore.control.indirect import Shooting
from odecore.control.problem import ControlProblem
from odecore.control.scales import Scales
from odecore.control.solution import Solution
from odecore.control.variational import Variational
from odecore.errors import InputError
from odecore.gaits.gait import Gait
from odecore.geometry.algebroid import Algebroid
from odecore.geometry.groups import SE2, SE3, SO3
from odecore.integrators.partitioned import StormerVerlet, SymplecticEuler
from odecore.integrators.runge_kutta import Gauss, RungeKutta
from odecore.numeric.polynomials import Piecewise
from odecore.simulation.discrete_birkhoff import BirkhoffTrajectory
from odecore.simulation.trajectory import Trajectory
from odecore.storage.archive import read
from odecore.systems.first_order import FirstOrderSystem
from odecore.systems.inputs import Accelerations, Forces, Inputs
from odecore.systems.kane import KaneSystem
from odecore.systems.kinematic import KinematicSystem
from odecore.systems.lagrangian import LagrangianSystem
from odecore.systems.system import System
from odecore.systems.velocities import VelocitySubsystem

# The names and fields of these classes are the file format: a change to one needs a new version.
_DESCRIPTIONS: tuple[type, ...] = (
    *(
        System,
        LagrangianSystem,
        FirstOrderSystem,
        Birkhoffian,
        KaneSystem,
        KinematicSystem,
        VelocitySubsystem,
    ),
    *(Algebroid, Inputs, Forces, Accelerations, ControlProblem, Task, Scales, Extremal, Piecewise),
    *(Shooting, Collocation, Variational, Gauss, RungeKutta, StormerVerlet, SymplecticEuler),
)


def _restorer(kind: type[Trajectory]) -> Callable[..., Trajectory]:
    return lambda **contents: kind._restored(contents)


_KINDS: dict[str, Callable[..., Any]] = {
    "Group": lambda name, **_: {group.name: group for group in (SO3, SE2, SE3)}[name],
    **{kind.__name__: kind for kind in _DESCRIPTIONS},
    **{kind.__name__: _restorer(kind) for kind in (Trajectory, BirkhoffTrajectory, Solution, Gait)},
}


def load(file: str | PathLike[str]) -> Trajectory:
    """The `Trajectory`, `Solution` or `Gait` in a file, with its system and problem."""
    result = read(file, _KINDS)
    if not isinstance(result, Trajectory):
        raise InputError(f"{file} holds no run or plan; write one with save()")
    return result
