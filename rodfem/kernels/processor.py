"""What this machine's processor offers to compiled code."""

import platform
from pathlib import Path


def _features() -> str:
    if not Path("/proc/cpuinfo").exists():
        return platform.processor()
    with open("/proc/cpuinfo") as lines:
        return next((line for line in lines if line.startswith(("flags", "Features"))), "")


FEATURES = _features()
#: Numbers in a vector register. Compilers pass any wider vector through memory, at half the speed.
LANES = 8 if "avx512f" in FEATURES.split() else 4 if "avx" in FEATURES.split() else 2
