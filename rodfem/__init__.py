"""Implicit Cosserat rods for snake robots and soft robots.

Names load on first use, so reading a result starts neither MPI nor the compiler.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_HOMES = {
    "errors": "AccuracyWarning InputError RodfemError SolveError",
    "model.formula": "Formula",
    "model.shapes": "Shape",
    "model.sections": "Circle Ellipse Rectangle Tube",
    "model.materials": "Elastic Inertia Stiffness",
    "model.rod": "Place Rod",
    "model.model": "Model",
    "forms.wrenches": "wrench",
    "forms.section": "Section",
    "forms.calculus": "Ds Dt",
    "model.fields": "Field",
    "model.functional": "Functional",
    "model.inelastic": "Creep Growth Plasticity",
    "analyses.problem": "discretize",
    "model.custom": "Actuator InternalState Load StoredEnergy",
    "model.actuators": "Curvature GravityFeedback Proprioception Stiffening StrainFeedback Stress "
    "PiecewiseCurvature StressGradient TravelingWave",
    "model.muscles": "HillMuscles PressureChamber Tendon",
    "model.loads": "DistributedLoad Gravity Magnetic PointLoad RotatingFrame",
    "model.fluids": "Drag Fluid",
    "model.ground": "Friction Ground",
    "model.obstacles": "Box Capsule Peg Pipe RodContact Sphere TriangleMesh",
    "model.supports": "Clamp Joint KnifeEdge Pin RigidBody Support",
    "results.result": "Result",
    "analyses.dynamics": "simulate",
    "analyses.statics": "solve_static",
    "analyses.continuation": "follow_path solve_buckling",
    "analyses.modes": "solve_modes",
    "analyses.linearization": "linearize",
    "analyses.gradients": "gradient",
    "analyses.periodic": "solve_periodic",
    "experiments.simulation": "Simulation",
    "experiments.sensors": "FieldSensor InertialSensor PoseSensor SkinSensor StrainSensor StressSensor TendonSensor",
    "experiments.oscillators": "PatternGenerator",
    "experiments.gait": "gait",
    "experiments.environment": "Environment",
    "experiments.optimization": "optimize",
    "readers.centerlines": "read_centerline read_gmsh",
    "scenario.scenario": "Scenario load_scenario",
    "storage.results": "load_result save_result",
    "scenario.stored": "resume",
    "storage.checkpoints": "load_checkpoint save_checkpoint",
    "storage.tables": "export_csv",
    "experiments.sweeps": "sweep",
    "pictures.paraview": "write_paraview",
    "pictures.rendering": "render",
    "pictures.window": "view",
    "pictures.plots": "plot",
}
_MODULES = {name: module for module, names in _HOMES.items() for name in names.split()}
__all__ = sorted(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'rodfem' has no attribute {name!r}")
    try:
        globals()[name] = getattr(import_module(f"rodfem.{_MODULES[name]}"), name)
    except ModuleNotFoundError as error:
        from rodfem.parallel import MISSING_STACK, STACK

        if error.name not in STACK:
            raise
        raise ImportError(f"{error.name} is missing. {MISSING_STACK}") from None
    return globals()[name]


def __dir__() -> list[str]:
    return list(__all__)
