"""A guidewire pushed into vessels whose surfaces are as rough as those that come from scans.

    python -m scripts.validation.guidewire [static]

The vessel bends and forks. Its surface is a contour of voxels, with the slivers that gives; then noisy; then
cut down to few and long triangles. Units are mm, N and s. Depths are measured by VTK, apart from the solver.
"""

import sys

import numpy as np
import pyvista
from scipy.spatial import cKDTree

import rodfem as rf

RADIUS, LENGTH, PUSH = 0.3, 40.0, 25.0
DEEPEST = 0.05  # of the wire's radius


def vessel(voxel, noise=0.0, kept=1.0):
    """It is straight for x < 0."""
    x = np.linspace(-45, 40, 400)
    ahead = x.clip(0)
    trunk = np.c_[x, 7 * (1 - np.cos(ahead / 9)), 2.5 * (1 - np.cos(ahead / 7))]
    branch = trunk[270] + np.linspace(0, 20, 100)[:, None] * [0.5, -0.6, 0.3]
    grid = pyvista.ImageData(
        dimensions=(np.array([80, 32, 20]) / voxel).astype(int),
        spacing=[voxel] * 3,
        origin=(-43.1, -12.2, -5.3),
    )
    distance = cKDTree(np.vstack([trunk, branch])).query(grid.points)[0]
    grid["wall"] = distance - 1.8 - 0.3 * np.sin(grid.points[:, 0] / 3)
    surface = grid.contour([0.0], "wall")
    surface.points += noise * np.random.default_rng(0).standard_normal(surface.points.shape)
    return surface.decimate(1 - kept) if kept < 1 else surface


VESSELS = {
    "voxels of 0.4 mm": lambda: vessel(0.4),
    "voxels of 1 mm": lambda: vessel(1.0),
    "noise of 0.05 mm": lambda: vessel(0.5, noise=0.05),
    "a twentieth of the triangles": lambda: vessel(0.4, kept=0.05),
    "a hundredth of them": lambda: vessel(0.4, kept=0.01),
}


def pushed(surface, friction, static):
    """The tip's travel, the deepest penetration in radii, and the result."""
    wire = rf.Rod.straight(
        LENGTH,
        rf.Circle(RADIUS),
        rf.Elastic(2e3, density=6e-9, viscosity=20.0),
        start=(-LENGTH, 0, 0),
        elements=20,
    )
    model = rf.Model(
        wire,
        supports=rf.Clamp(wire.start, displacement=(f"{PUSH} * t", 0, 0)),
        loads=rf.TriangleMesh(surface, friction=friction),
    )
    times = np.linspace(0, 1, 11)
    run = (
        rf.solve_static(model, times=times, friction=friction > 0)
        if static
        else rf.simulate(model, 1.0, times=times)
    )
    points = run.rod().position(np.linspace(0, LENGTH, 400)).reshape(-1, 3)
    gaps = np.linalg.norm(surface.find_closest_cell(points, return_closest_point=True)[1] - points, axis=1)
    return np.linalg.norm(np.ptp(run.position(wire.end), axis=0)), 1 - gaps.min() / RADIUS, run


def main(*kinds):
    failed = False
    for name, make in VESSELS.items():
        surface = make()
        for friction, static in ((0.0, False), (0.2, False), (0.0, True), (0.2, True))[
            2 * ("static" in kinds) :
        ]:
            case = f"{name} ({surface.n_cells:,}), friction {friction}, {'static' if static else 'in time'}"
            try:
                travel, depth, run = pushed(surface, friction, static)
            except rf.SolveError as error:
                print(f"{case}: {error}", flush=True)
                failed = True
                continue
            failed |= depth > DEEPEST
            effort = f"{run.facts['iterations']} iterations in {run.facts['solve_seconds']:.1f} s"
            print(
                f"{case}: the tip goes {travel:.2f} mm, {depth:.1%} of its radius deep; {effort}", flush=True
            )
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
