"""Each bending mode of a pinned beam in a thermal bath holds kT/2 of kinetic and of elastic energy."""

import numpy as np

import rodfem as rf

KT, EI, INTERVAL, SETTLING = 1e-8, 0.25 / np.pi**4, 0.04, 4.0
ORDERS = np.arange(1, 5)


def beam(seed=0, elements=8, interval=INTERVAL):
    """Of unit length and mass, so that mode n has the angular frequency n²/2."""
    stiffness = rf.Stiffness(1e4, 1e4, 1e4, EI, EI, EI)
    rod = rf.Rod.straight(1.0, stiffness=stiffness, inertia=rf.Inertia(1.0), elements=elements)
    supports = [rf.Support(rod.start, ("rx", "x", "y", "z")), rf.Support(rod.end, ("y", "z"))]
    bath = rf.ThermalBath(0.5, 1.0, kT=KT, interval=interval, modes=12, seed=seed)
    return rf.Model(rod, loads=bath, supports=supports)


def energies(duration, seed=0):
    """(kinetic and elastic, modes): mean energies over kT/2, in both planes."""
    run = rf.simulate(beam(seed), duration, step=INTERVAL, times=np.arange(SETTLING, duration, 5 * INTERVAL))
    s = (np.arange(64) + 0.5) / 64
    shapes = np.sqrt(2) * np.sin(np.pi * np.outer(s, ORDERS)) / len(s)
    speed, shift = (f(s)[..., 1:].swapaxes(1, 2) @ shapes for f in (run.rod().velocity, run.rod().position))
    return np.mean([speed**2, EI * (np.pi * ORDERS) ** 4 * shift**2], axis=(1, 2)) / KT


if __name__ == "__main__":
    runs = np.array([energies(204.0, seed) for seed in range(8)])
    for name, found in zip(("kinetic", "elastic"), runs.swapaxes(0, 1)):
        print(
            name,
            "by mode:",
            found.mean(axis=0).round(3),
            "±",
            (found.std(axis=0, ddof=1) / len(runs) ** 0.5).round(3),
        )
    print(f"all: {runs.mean():.3f} ± {runs.mean(axis=(1, 2)).std(ddof=1) / len(runs) ** 0.5:.3f}")
