"""Write the files that pin a release: `python -m releases.write FOLDER`, from tests/, at that release."""

import contextlib
import functools
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

from releases import programs

import odecore
import rodfem as rf

SCENARIO = """format = 1
[parameters]
amplitude = 10.0
[[rod]]
name = "snake"
length = 0.3
section = { shape = "circle", radius = 0.005 }
material = { youngs_modulus = 1e7, density = 1000 }
elements = 4
[[actuator]]
kind = "traveling_wave"
amplitude = "amplitude"
wavelength = "L"
period = 1
[[load]]
kind = "friction"
forward = 0.1
lateral = 0.2
[analysis]
kind = "dynamic"
duration = 0.4
frame_rate = 10
"""


def interrupt(time):
    if time > programs.DURATION / 2:
        signal.raise_signal(signal.SIGINT)


@functools.wraps(programs.sag)
def sag_until_stopped(E):
    if programs.GRID["E"][-1] == E:
        raise KeyboardInterrupt
    return programs.sag(E)


def main(folder):
    folder.mkdir()
    os.chdir(folder)
    expected = {}
    for name, (build, settings) in programs.RUNS.items():
        run = functools.partial(rf.simulate, build(), programs.DURATION, times=programs.TIMES, **settings)
        expected[name] = programs.readings(run(out=f"{name}.h5"))
        with contextlib.suppress(KeyboardInterrupt):
            run(out=f"{name}_stopped.h5", progress=interrupt)
    for name, solve in programs.STEADY.items():
        rf.save_result(solve(), f"{name}.h5")
        expected[name] = programs.readings(rf.load_result(f"{name}.h5"))

    simulation = programs.simulation()
    simulation.advance(0.1)
    simulation.set("m", strength=5.0, drive=rf.Formula("sin(6*t + s/L)"))
    simulation.advance(0.1)
    rf.save_checkpoint(simulation.snapshot(), "checkpoint.h5")
    simulation.advance(0.1)
    expected["checkpoint"] = simulation.observe()["head"].tolist()

    rf.sweep(programs.sag, programs.GRID, "sweep.csv")
    with contextlib.suppress(KeyboardInterrupt):
        rf.sweep(sag_until_stopped, programs.GRID, "sweep_stopped.csv")

    Path("scenario.toml").write_text(SCENARIO)
    subprocess.run([sys.executable, "-m", "rodfem", "run", "scenario.toml", "--out", "run"], check=True)
    Path("run/summary.json").rename("summary.json")
    Path("run/result.h5").rename("scenario.h5")
    shutil.rmtree("run")
    stopping = (
        "import signal, sys; from rodfem import cli; from rodfem.analyses.stepping import Stepper as S; "
        "go = S.advance; "
        "S.advance = lambda s, t: (s.time > 0.2 and signal.raise_signal(signal.SIGTERM), go(s, t)); "
        "sys.argv[1:] = ['run', 'scenario.toml', '--out', 'run']; sys.exit(cli.main())"
    )
    subprocess.run([sys.executable, "-c", stopping], check=False)
    Path("run/result.h5").rename("scenario_stopped.h5")
    Path("run").rmdir()

    Path("expected.json").write_text(json.dumps(expected))
    surface = programs.surface("rodfem", rf) | programs.surface("odecore", odecore)
    lines = ",\n".join(f"{json.dumps(name)}: {json.dumps(value)}" for name, value in surface.items())
    Path("signatures.json").write_text(f"{{\n{lines}\n}}\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
