import os

# Most tests spend far longer compiling than solving. test_cache.py and scripts/ use the default flags.
os.environ.setdefault("RODFEM_CFLAGS", "-Og")
