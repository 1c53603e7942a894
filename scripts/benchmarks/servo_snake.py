"""A snake of 16 servo links in rodfem and MuJoCo, at the cheapest settings that give its speed to 0.5 %.

python -m scripts.benchmarks.servo_snake

Each is judged against its own finest setting, since their laws of contact differ. Then both kinds of snake
run under a 50 Hz controller.
"""

import time

import numpy as np

import rodfem as rf

LINKS, LINK, RADIUS, MASS, FRICTION = 16, 0.06, 0.02, 0.1, 0.5
SERVO = {"stiffness": 5.0, "damping": 0.1, "rotor_inertia": 1e-3, "max_torque": 2.0}
FROM, DURATION = 4.0, 8.0
J = np.arange(LINKS - 1)
AMPLITUDE, PHASE = np.where(J % 2, 0.25, 0.7), np.pi / 2 * (J % 2) - np.pi * J / 5
FORMULAS = [
    rf.Formula("tanh(t)**2 * A * sin(pi*t + phase)", {"A": a, "phase": p}) for a, p in zip(AMPLITUDE, PHASE)
]
LOADS = [rf.Gravity(), rf.Ground(FRICTION)]


def targets(t):
    return np.tanh(t) ** 2 * AMPLITUDE * np.sin(np.pi * t + PHASE)


def chain(**more):
    return rf.Chain(LINKS, LINK, RADIUS, mass=MASS, start=(0, 0, RADIUS), **SERVO, **more)


def speed(centers):
    return np.linalg.norm(centers[1] - centers[0]) / (DURATION - FROM)


def in_rodfem(tolerance):
    run = rf.simulate(
        rf.Model(chain(target=FORMULAS), loads=LOADS), DURATION, times=[FROM, DURATION], tolerance=tolerance
    )
    return speed(run.center_of_mass), run.facts["cpu_seconds"]


def in_mujoco(step):
    import mujoco

    capsule = (
        f'<geom type="capsule" fromto="0 0 0 {LINK} 0 0" size="{RADIUS}" mass="{MASS}" conaffinity="0"/>'
    )
    hinges = (f'<joint name="j{j}" axis="0 {j % 2} {1 - j % 2}" armature="1e-3"/>' for j in J)
    links = "".join(f'<body pos="{LINK} 0 0">{hinge}{capsule}' for hinge in hinges) + "</body>" * len(J)
    servos = "".join(f'<position joint="j{j}" kp="5" kv="0.1" forcerange="-2 2"/>' for j in J)
    model = mujoco.MjModel.from_xml_string(f"""<mujoco>
        <option timestep="{step}" integrator="implicitfast" cone="elliptic"/>
        <default><geom friction="{FRICTION} 0 0"/></default>
        <worldbody>
            <geom type="plane" size="0 0 1"/>
            <body pos="0 0 {RADIUS}"><freejoint/>{capsule}{links}</body>
        </worldbody>
        <actuator>{servos}</actuator></mujoco>""")
    data, centers = mujoco.MjData(model), []
    controls, before = targets(step * np.arange(round(DURATION / step))[:, None]), time.process_time()
    for half in np.split(controls, [round(FROM / step)]):
        for data.ctrl[:] in half:
            mujoco.mj_step(model, data)
        centers.append(data.subtree_com[1].copy())
    return speed(centers), time.process_time() - before


def cheapest(name, run, settings):
    """Settings run from the finest, which is the reference."""
    found = [run(setting) for setting in settings]
    good = [abs(v / found[0][0] - 1) < 0.005 for v, _ in found] + [False]
    setting, (v, seconds) = settings[last := good.index(False) - 1], found[last]
    seconds = min(seconds, *(run(setting)[1] for _ in range(4)))
    print(
        f"{name}: {found[0][0]:.4f} m/s; {v:.4f} at {setting:g}, {DURATION / seconds:.1f} times real time",
        flush=True,
    )
    return seconds


def controlled(name, model, orders):
    for tolerance in (1e-4, 1e-3):
        sim = rf.Simulation(model, controller=lambda seen: orders(seen["time"]), rate=50, tolerance=tolerance)
        sim.advance(FROM)
        first, snapshot, spent = sim.observe()["center_of_mass"], sim.snapshot(), []
        for _ in range(5):
            sim.restore(snapshot)
            before = time.process_time()
            sim.advance(DURATION - FROM)
            spent.append(time.process_time() - before)
        ratio, v = (DURATION - FROM) / min(spent), speed([first, sim.observe()["center_of_mass"]])
        print(
            f"{name} at 50 Hz, tolerance {tolerance:g}: {v:.4f} m/s, {ratio:.1f} times real time", flush=True
        )


def main():
    ours = cheapest("rodfem", in_rodfem, [1e-5, 1e-4, 3e-4, 1e-3, 3e-3])
    theirs = cheapest("MuJoCo", in_mujoco, [2.5e-4, 5e-4, 1e-3, 2e-3, 4e-3, 8e-3])
    print(f"rodfem has {theirs / ours:.2f} of MuJoCo's speed")
    links = chain()
    controlled("The chain", rf.Model(links, loads=LOADS), lambda t: {links.hinges: {"target": targets(t)}})
    rubber = rf.Elastic(2.4e6, density=MASS / (np.pi * RADIUS**2 * LINK), viscosity=4.8e4)
    body = rf.Rod.straight(
        LINKS * LINK, rf.Circle(RADIUS), rubber, start=(0, 0, RADIUS), elements=16, degree=2
    )
    motors = rf.SegmentCurvature([0] * LINKS, axes=(3, 2))
    model = rf.Model(body, actuators=motors, loads=LOADS)
    controlled("The continuum", model, lambda t: {motors: {"values": np.append(targets(t), 0) / LINK}})


if __name__ == "__main__":
    main()
