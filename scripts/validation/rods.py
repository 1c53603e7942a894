"""Run the validation cases and write docs/validation.md. The exit status is 1 if any misses.

Given the beginnings of case names, such as "3 " or "benchmark", it runs those and writes nothing.
"""

import argparse
import sys
import time
from pathlib import Path

import numpy as np

import rodfem as rf
from scripts.validation import (
    dynamics,  # noqa: F401  (registers its cases)
    measured,  # noqa: F401
    robots,  # noqa: F401
    statics,  # noqa: F401
)
from scripts.validation.checks import CASES

PAGE = Path(__file__).parents[2] / "docs" / "validation.md"
TEXT = """\
# Validation

`scripts/env python -m scripts.validation.rods` runs every case and writes this page.
{held} of {count} checks hold.
The set-ups are in `statics.py`, `dynamics.py`, `robots.py` and `measured.py` of `scripts/validation`.

An error is the largest over the values in its row. It is in rod lengths for positions, and relative for
loads, frequencies, energies and speeds. It is absolute in case 9, for positions in case 15, and for an
advance near zero. Against measured frequencies the tolerance is 11 % or 0.35 Hz, whichever is larger.

| Case | Reference | Source | Result | Error | Tolerance |
|---|---|---|---|---|---|
{rows}

## Sources

Only the rows marked "measured" compare with an experiment. Shooting (eighth-order integration of the rod
equations), collocation, spectral solutions and "prescribed shape" (the force balance of a body whose shape is
given) were computed without rodfem. In an "identity" row, rodfem is compared with itself or with zero.
Case 17 uses the default [friction law](contact.md#the-laws).

Set-ups and data were taken as the repositories below quote them, and not from the original papers.

| Cases | Origin |
|---|---|
| 1, 3, 9 | Simo and Vu-Quoc 1986; Bathe and Bolourchi 1979 |
| 2, 6 | cardilloproject/cardillo; Ibrahimbegović 1997 |
| 5, 11 | [Ex] jgerstmayr/EXUDYN, after Nachbagauer et al. 2011 and Obrezkov et al. 2022 |
| 12 | SvenLilge/tdcr-modeling, after Rao et al. 2021 |
| 14 | [GX] byuflowlab/GXBeam.jl, with the measurements of Epps and Chandra |
| 15 | luizpancini/AeroBeams.jl, after Simo and Vu-Quoc |
| 17 | Hu, Nirody, Scott and Shelley 2009 |
| 22 | Timoshenko's bimetal strip, for layers of unlike thickness and modulus |
| 24 | [So] tud-phi/soromox; [Cr] ContinuumRoboticsLab/opencr-mujoco |
| planar snake, flagella | PyElastica's examples |

[scripts/validation/data/rods](../scripts/validation/data/rods/README.md)
holds the data of cases 11 and 14, with their licences, and
[scripts/validation/data/robots](../scripts/validation/data/robots/README.md) those of case 24.

## Measured robots

`python -m scripts.validation.measured` calibrates both, by least squares with priors, on poses that are not
scored. Misses are in mm rms. The authors' are those of their published models and parameters.

| Robot | Fitted on | Miss | Scored on | Miss | Authors' |
|---|---|---|---|---|---|
| Tentacle, 360 mm, four markers | the 8 poses that its authors fit | 3.5 | the other 14 | 10.0 | 16.8 |
| Nine tendons, 187 mm, the tip | 503 poses | 4.7 | every sixth of set 1, or 74 | 4.5 | 9.5 |

The tentacle has 26 parameters: its material, rest curvature, tendon routes and friction, and the markers'
offsets. Its fitted poses pull one tendon each, and eight of the scored ones pull both.

The nine-tendon robot has 32: the tendons' angles, radii, slack and stiffness, and the backbone's rest
curvature, weight and yield moment. Its tip stays aside when all tendons are slack, so its hysteresis is
modelled as plasticity. Its scored poses lie between fitted ones, in one recording. Fitted only on set 0, the
134 poses with one tendon taut, it misses them by 8.5.
Adding tendon friction of 0.03 or 0.1 to that fit leaves set 0 no nearer.
"""


def numbers(values):
    return ", ".join(f"{value:.7g}" for value in np.ravel(values))


def rows(name):
    """Whether each check of a case holds, and its line of the table."""
    try:
        for check in CASES[name]():
            error = f"{check.error:.1e}" + ("" if check.holds else " **miss**")
            cells = numbers(check.reference), check.source, numbers(check.result), error
            yield check.holds, f"| {name}: {check.label} | {' | '.join(cells)} | {check.tolerance:.2g} |"
    except (rf.SolveError, rf.InputError) as failure:
        yield False, f"| {name} | | | {failure} | **miss** | |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*")
    wanted, table = tuple(parser.parse_args().cases), []
    names = [name for name in CASES if name.startswith(wanted or "")]
    if not names:
        parser.error(f"no such case; there are: {'; '.join(CASES)}")
    for name in sorted(names, key=lambda name: int(name.split()[0]) if name[0].isdigit() else 100):
        started = time.perf_counter()
        table += (found := list(rows(name)))
        print(*(line for _, line in found), f"{time.perf_counter() - started:.1f} s", sep="\n", flush=True)
    held = sum(holds for holds, _ in table)
    if not wanted:
        PAGE.write_text(TEXT.format(held=held, count=len(table), rows="\n".join(line for _, line in table)))
    print(f"{held} of {len(table)} checks hold")
    return int(held < len(table))


if __name__ == "__main__":
    sys.exit(main())
