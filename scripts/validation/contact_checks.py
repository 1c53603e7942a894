"""Longer checks of contact: the capstan, the sidewinder's convergence, and the knot."""

from pathlib import Path

import numpy as np
from scipy.spatial.distance import pdist, squareform

import rodfem as rf
from scripts.benchmarks import peer_models

DEMOS = Path(rf.__file__).parent / "demos"


def _round_a_post(mu, radius, pull, tension, *loads):
    """A rope that lies half way round a post. The law is for a thin one: friction on its surface lowers the
    exponent by radius over bend.
    """
    tail, bend = 0.15, 0.1 + radius
    length = 2 * tail + np.pi * bend
    marks = [tail, tail, length - tail, length - tail]
    laid = rf.Shape.from_curvature(
        length, (0, 0, f"table(s, {marks}, [0, {1 / bend}, {1 / bend}, 0])"), (-tail, -bend, 0)
    )
    stiffness = rf.Stiffness(1e4, 1e4, 1e4, 1e-5, 1e-5, 1e-5, retardation_time=0.05)
    rope = rf.Rod(
        rf.Shape.straight(length),
        rf.Circle(radius),
        stiffness=stiffness,
        inertia=rf.Inertia(0.01),
        initial=laid,
        elements=24,
    )
    loads = [rf.Peg((0, 0, 0), 0.1, friction=mu), rf.PointLoad(rope.start, (tension, 0, 0)), *loads]
    return rf.Model(rope, supports=rf.Pin(rope.end, displacement=(pull, 0, 0)), loads=loads, planar=True)


def capstan(mu=0.3, radius=0.0005):
    """The ratio of the tensions in a rope that is drawn round a post, over exp(μπ)."""
    model = _round_a_post(mu, radius, "-0.002 * t**2 / (0.2 + t)", "-min(1, 5*t)", rf.Drag(0.0, 0.5))
    run = rf.simulate(model, 2.0, times=[2.0], tolerance=1e-3)
    return np.linalg.norm(run.reaction()[-1, 3:]) / np.exp(mu * np.pi)


def static_capstan(mu=0.3, radius=0.0001):
    run = rf.solve_static(_round_a_post(mu, radius, "-0.002 * t", -1.0), times=[0, 1], friction=True)
    return np.linalg.norm(run.reaction()[-1, 3:]) / np.exp(mu * np.pi)


def sidewinder(elements, step):
    """Speed, the mean normal load over the weight, and the highest lift in radii."""
    model = rf.load_scenario(DEMOS / "sidewinding.toml", {"elements": elements}).model
    run = rf.simulate(model, 6.0, times=np.linspace(4, 6, 101), step=step)
    rod, p = run.rod(), peer_models.CASES["published"]["snake"]["parameters"]
    s = (np.arange(100 * elements) + 0.5) * p["L"] / (100 * elements)
    load = rod.contact_force(s)[1:, :, 2].mean() * p["L"] / (run.mass * p["g"])
    return rf.gait(run, 4, 6).speed, load, rod.position()[..., 2].max() / p["r"] - 1


def writhe(points):
    """Gauss's double integral: about 3 for an overhand knot that is pulled tight, and 0 for a line."""
    chords, middles = np.diff(points, axis=0), (points[1:] + points[:-1]) / 2
    apart = middles[:, None] - middles
    triple = np.einsum("ijk,ijk->ij", np.cross(chords[:, None], chords), apart)
    return (triple / (np.linalg.norm(apart, axis=-1) ** 3 + np.eye(len(chords)))).sum() / (4 * np.pi)


def knot():
    """The writhe at the start and the end, and the deepest penetration in radii."""
    model = rf.load_scenario(DEMOS / "knot.toml").model
    run, (cord,) = rf.simulate(model, 2.5, times=np.linspace(0, 2.5, 11), tolerance=1e-3), model.rods
    s, radius = np.linspace(0, cord.length, 3000), float(cord.radius_at(0.0))
    shapes, far = run.rod().position(s), abs(s[:, None] - s) > 4 * radius
    depth = max(2 - squareform(pdist(shape))[far].min() / radius for shape in shapes)
    return writhe(shapes[0, ::5]), writhe(shapes[-1, ::5]), depth


if __name__ == "__main__":
    print(
        f"capstan: tension ratio over exp(μθ) is {capstan():.4f}, and in statics {static_capstan():.4f}",
        flush=True,
    )
    for size in ((12, 0.01), (24, 0.005)):
        print(
            "sidewinder, {} elements, step {}: {:.5f} m/s, load over weight {:.4f}, lift {:.2f} r".format(
                *size, *sidewinder(*size)
            ),
            flush=True,
        )
    print("knot: writhe from {:.2f} to {:.2f}, deepest penetration {:.2%} of the radius".format(*knot()))
