"""A bimetal arm curls as heat is conducted along it from its base, and lost to the air."""

import numpy as np

import rodfem as rf
from scripts.experiments import figures

LENGTH, THICKNESS, HOT = 0.06, 2e-4, 150.0  # m, m, and K above the air
DIFFUSIVITY, COOLING = 2e-5, 0.01  # m²/s and 1/s
#: Timoshenko's curvature per kelvin, for two equal layers whose expansions differ by 1.8e-5 per kelvin.
CURL = 1.5 * 1.8e-5 / THICKNESS


def conduction(section, temperature, test, diffusivity, cooling):
    stored_and_lost = rf.Dt(temperature) + cooling * temperature
    return stored_and_lost * test + diffusivity * rf.Ds(temperature) * rf.Ds(test)


def bimetal(section, temperature, curl):
    return -section.stiffness * rf.wrench(moment=(0, 0, curl * temperature))


def model(elements=16):
    strip = rf.Rod.straight(LENGTH, rf.Rectangle(THICKNESS, 0.005), rf.Elastic(1.2e11), elements=elements)
    heat = rf.Field(
        "temperature",
        conduction,
        {"diffusivity": DIFFUSIVITY, "cooling": COOLING},
        fixed={strip.start: f"{HOT}*(1 - exp(-t))"},
    )
    return rf.Model(
        strip,
        fields=heat,
        actuators=rf.Actuator(bimetal, {"curl": CURL}),
        supports=rf.Clamp(strip.start),
        planar=True,
    )


def exact_angle(times):
    """The tip turns by curl · ∫ temperature ds, which is a Fourier series."""
    waves = (np.arange(20_000) + 0.5) * np.pi / LENGTH
    rates, t = COOLING + DIFFUSIVITY * waves**2, np.asarray(times)[:, None]
    risen = -np.expm1(-rates * t) / rates - (np.exp(-t) - np.exp(-rates * t)) / (rates - 1)
    return CURL * HOT * 2 * DIFFUSIVITY / LENGTH * risen.sum(axis=1)


def experiment(duration=200.0):
    run = rf.simulate(model(), duration, times=np.linspace(0, duration, 21))
    tip = run.rod().frame(LENGTH)[:, 0]
    angle, exact = np.arctan2(tip[:, 1], tip[:, 0]), exact_angle(run.times)
    figure, (shapes, history) = figures.panels(2)
    for frame in (0, 1, 3, 7, 20):
        points = 1e3 * run[frame].rod().position()[0]
        dots = shapes.scatter(
            *points.T[:2], c=run[frame].rod().field("temperature")[0], s=14, vmin=0, vmax=HOT, cmap="inferno"
        )
    figure.colorbar(dots, ax=shapes, label="temperature above the air (K)")
    shapes.set(xlabel="x (mm)", ylabel="y (mm)", aspect="equal")
    history.plot(run.times, exact, label="Fourier series")
    history.plot(run.times, angle, "o", label="rodfem")
    history.set(xlabel="time (s)", ylabel="turn of the tip (rad)")
    history.legend()
    return figure, {"final turn (rad)": angle[-1], "largest error (rad)": abs(angle - exact).max()}


if __name__ == "__main__":
    figures.main(experiment, "heated_arm", __doc__)
