"""Run seeded random gaits, stiffnesses and friction sets on the ground, on default settings.

python -m scripts.validation.random_gaits [COUNT]
"""

import sys

import numpy as np

import rodfem as rf

LENGTH = 0.35


def run(seed, periods=2):
    draw = np.random.default_rng(seed).uniform
    radius, modulus, period = draw(0.003, 0.008), 10 ** draw(5.5, 8), draw(1.0, 3.0)
    material = rf.Elastic(modulus, density=1000, viscosity=modulus * 10 ** draw(-3, -1.5))
    rod = rf.Rod.straight(LENGTH, rf.Circle(radius), material, start=(0, 0, radius), elements=8)
    amplitude, wavelength, forward = draw(3, 8) / LENGTH, draw(0.6, 1.4) * LENGTH, draw(0.05, 0.5)
    waves = [
        rf.TravelingWave(amplitude, wavelength, period),
        rf.TravelingWave(draw(0, 0.2) * amplitude, wavelength, period, axis=2, phase=draw(0, 2 * np.pi)),
    ]
    ground = rf.Ground(forward, forward * draw(1, 2), forward * draw(1, 4))
    return rf.simulate(rf.Model(rod, actuators=waves, loads=[rf.Gravity(), ground]), periods * period)


if __name__ == "__main__":
    count, failures = int(sys.argv[1]) if sys.argv[1:] else 100, 0
    for seed in range(count):
        try:
            result = run(seed)
            print(f"{seed}: {rf.gait(result).speed:.4f} m/s in {result.facts['steps']} steps", flush=True)
        except rf.SolveError as error:
            failures += 1
            print(f"{seed}: {error}", flush=True)
    print(f"{count - failures} of {count} finished")
    sys.exit(bool(failures))
