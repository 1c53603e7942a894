"""Find the best gait of an N-link swimmer with odecore, and replay it on a continuous rod with rodfem.

The rod bends over a link's length where the chain has a hinge, so the two meet as the links get shorter.
"""

import numpy as np

import odecore as oc
import rodfem as rf
from scripts.experiments import figures

LINKS = (3, 4, 6, 8, 12, 16)
DRAG_RATIO = 2.0
LIGHTHILL = (1 - DRAG_RATIO**-0.5) ** 2
"""The best efficiency of an endless filament, which a sawtooth wave attains."""
RAMP = 0.15


def best_gait(links):
    return oc.optimal_gait(oc.catalogue.link_swimmer(links, DRAG_RATIO), shape_bounds=(-2, 2), starts=4)


def replay(gait, sharpness=1):
    """The efficiency and distance of a rod's second period. Each bend is 2 / `sharpness` links wide."""
    phases = np.linspace(0, 1, 2001)
    angles = gait.state_at(phases)[:, 3:].T
    pieces = sharpness * (len(angles) + 1)
    values = [0.0] * (pieces + 1)
    for joint, history in enumerate(angles, 1):
        values[joint * sharpness] = lambda t, history=history: (
            pieces * -np.expm1(-((t / RAMP) ** 2)) * np.interp(t % 1, phases, history)
        )
    stiffness = rf.Stiffness(1e8, 1e8, 1e8, 1e4, 1e4, 1e4)
    rod = rf.Rod.straight(1.0, stiffness=stiffness, elements=pieces, degree=4)
    model = rf.Model(
        rod, actuators=rf.PiecewiseCurvature(values), loads=rf.Drag(1.0, DRAG_RATIO), planar=True
    )
    run = rf.simulate(model, 2.0, times=[1.0, 2.0], tolerance=1e-5)
    head = run.position(rod.start)
    distance = np.linalg.norm(head[-1] - head[-2])
    return distance**2 / np.diff(run.energy.drag)[-1], distance


def hinged_efficiency(gait):
    """The rod's efficiency differs from the chain's in proportion to the width of its bends."""
    return 2 * replay(gait, sharpness=32)[0] - replay(gait, sharpness=16)[0]


def experiment(links=LINKS):
    figure, (efficiencies, distances) = figures.panels(2)
    gaits = [best_gait(count) for count in links]
    chains, rods = (
        np.array([(gait.efficiency, gait.distance) for gait in gaits]),
        np.array(list(map(replay, gaits))),
    )
    for panel, chain, rod, unit in zip((efficiencies, distances), chains.T, rods.T, (100, 1)):
        panel.plot(links, unit * chain, "o-", label="best gait of the chain")
        panel.plot(links, unit * rod, "s--", label="replayed on a rod")
    efficiencies.axhline(100 * LIGHTHILL, color="black", linewidth=0.8, label="endless filament")
    efficiencies.set(xlabel="links", ylabel="efficiency (%)")
    distances.set(xlabel="links", ylabel="distance in a period (lengths)")
    efficiencies.legend()
    numbers = {f"{links[0]} links, rod with bends of no width": hinged_efficiency(gaits[0])}
    for count, chain, rod in zip(links, chains, rods):
        numbers |= {f"{count} links": chain[0], f"{count} links, rod": rod[0]}
    return figure, numbers


if __name__ == "__main__":
    figures.main(experiment, "bridge_gaits", __doc__)
