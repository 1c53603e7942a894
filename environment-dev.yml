# Added to environment.yml for the tests, the checks, the site and the benchmarks.
name: rodfem
channels:
  - conda-forge
  - nodefaults
dependencies:
  - pytest=9.1
  - pytest-xdist=3.8
  - hypothesis=6.170
  # The tests open the HTML page in Firefox, which needs GTK and ALSA even with no screen.
  - firefox=157.0
  - geckodriver=0.37
  - gtk3=3.24
  - alsa-lib=1.2
  # They also run the manual's example under Stable-Baselines3.
  - pytorch=2.*=cpu_generic*
  - ruff=0.16.9
  - mypy=1.20
  - mkdocs=1.6
  - mkdocs-material=9.7
  - mkdocstrings-python=2.0
  - numba=0.68
  - pip
  - pip:
      - import-linter==2.18
      - latex2mathml>=3.78,<4
      - stable-baselines3>=2.7,<3
