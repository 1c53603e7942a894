# What it takes to use rodfem. environment-dev.yml adds what it takes to work on it.
name: rodfem
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - fenics-dolfinx=0.11
  - petsc=3.25.*=real_*
  - openmpi=5.0
  - petsc4py=3.25
  - slepc4py=3.25
  - mpi4py=4.1
  - numpy=2.5
  - scipy=1.18
  - sympy=1.14
  - pyvista=0.49
  - vtk-base=9.7
  - mesalib=26.2
  - matplotlib-base=3.11
  - pillow=12.3
  - imageio-ffmpeg=0.6
  - h5py=3.16
  - python-gmsh=4.15
  - lazy-loader=0.6
  - gymnasium=1.2
  - cma=4.0
  - hatchling=1.32
  - editables=0.6
  - pip=26.2
  - pip:
      # conda's casadi does not solve with the packages above.
      - casadi==3.8.2
