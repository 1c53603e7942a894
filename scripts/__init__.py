"""Experiments, validation and benchmarks. Run one from the checkout: `python -m scripts.FOLDER.NAME`."""
