"""Time StaticSolver in a control loop: new inputs, the tip's position, and its Jacobian.

scripts/env python -m scripts.benchmarks.kinematics
"""

import time

import numpy as np

import rodfem as rf


def tendon_arm(elements=3, degree=3):
    """A steel backbone under gravity. Returns the model, its tip, its inputs and their values in time."""
    rod = rf.Rod.straight(
        0.2, rf.Circle(5e-4), rf.Elastic(2e11, density=8e3), elements=elements, degree=degree
    )
    turns = 2 * np.pi / 3 * np.arange(3)
    tendons = [rf.Tendon(0.0, offset=(0.01 * np.cos(a), 0.01 * np.sin(a))) for a in turns]
    model = rf.Model(rod, actuators=tendons, loads=rf.Gravity(), supports=rf.Clamp(rod.start))
    return model, rod.end, [(x, "tension") for x in tendons], lambda t: 4 + 4 * np.cos(2 * np.pi * t - turns)


def three_tubes(elements=12, degree=2):
    """Each tube is straight and then curved."""
    sizes = (0.30, 0.06, 0.004, 20.0, 0.12), (0.21, 0.06, 0.012, 10.0, 0.08), (0.12, 0.05, 0.04, 5.0, 0.04)
    tubes = [
        rf.CurvedTube(L, EI, EI / 1.3, f"table(s, [{L - bent}, {L - bent}], [0, {k}])", behind)
        for L, bent, EI, k, behind in sizes
    ]
    robot = rf.Concentric(tubes, elements=elements, degree=degree)
    inputs = [(robot, name, i) for name in ("rotation", "retraction") for i in range(3)]
    middle, swing = np.array([0, 0, 0, 0.12, 0.08, 0.04]), np.array([1.0, -0.5, 0.7, 0.01, -0.008, 0.006])
    return rf.Model(robot), robot.end, inputs, lambda t: middle + swing * np.sin(2 * np.pi * t)


def loop(build, tolerance=1e-5, rate=1000):
    model, tip, inputs, motion = build()
    solver, fine = rf.StaticSolver(model, inputs, tolerance=tolerance), build(24, 4)
    exact, path = rf.StaticSolver(fine[0], fine[2]), [motion(t) for t in np.arange(rate) / rate]
    solver.solve(path[0])
    spent, tips = [], []
    for values in path:
        before = time.process_time()
        solver.solve(values)
        tips.append((solver.position(tip), solver.jacobian(tip)))
        spent.append(1e3 * (time.process_time() - before))
    error = slope = 0.0
    for values, (position, jacobian) in list(zip(path, tips))[:: rate // 20]:
        exact.solve(values)
        error = max(error, np.linalg.norm(exact.position(fine[1]) - position) / tip.s)
        wanted = exact.jacobian(fine[1])[3:]
        slope = max(slope, np.linalg.norm(wanted - jacobian[3:]) / np.linalg.norm(wanted))
    before = time.process_time()
    for position, _ in tips[:100]:
        solver.reach(tip, position)
    print(
        f"{build.__name__}: median {np.median(spent):.2f} ms, mean {np.mean(spent):.2f} ms, 99 % under "
        f"{np.quantile(spent, 0.99):.2f} ms; tip error {error:.1e} L, Jacobian {slope:.1e}; "
        f"reach {10 * (time.process_time() - before):.2f} ms"
    )


if __name__ == "__main__":
    loop(tendon_arm)
    loop(three_tubes)
