# For rattler-build; see docs/install.md. CasADi is left to pip: conda-forge's does not solve with the rest.
package:
  name: rodfem
  version: "0.1.0"

source:
  path: ..

build:
  noarch: python
  script: python -m pip install --no-deps --no-build-isolation .
  python:
    entry_points:
      - rodfem = rodfem.cli:main

requirements:
  host:
    - python 3.12.*
    - hatchling >=1.27,<2
    - pip
  run:
    - python 3.12.*
    - fenics-dolfinx 0.11.*
    - petsc 3.25.* real_*
    - openmpi 5.0.*
    - petsc4py 3.25.*
    - slepc4py 3.25.*
    - mpi4py >=4.1,<5
    - numpy >=2,<3
    - scipy >=1.13,<2
    - sympy >=1.13,<2
    - pyvista >=0.47,<0.50
    - vtk-base >=9.6.2,<10
    - mesalib
    - matplotlib-base >=3.8.4,<4
    - pillow >=12.3,<13
    - imageio-ffmpeg >=0.6,<1
    - h5py >=3.16,<4
    - python-gmsh >=4.15,<5
    - lazy-loader >=0.4,<1
    - gymnasium >=1.1,<2
    - cloudpickle >=3,<4
    - cma >=4,<5

tests:
  - script:
      - rodfem demo
      - python -c "import rodfem; rodfem.Rod.straight(1.0, rodfem.Circle(0.1), rodfem.Elastic(1e6))"

about:
  summary: Implicit Cosserat rods for snake and soft robots, and nonholonomic optimal control
