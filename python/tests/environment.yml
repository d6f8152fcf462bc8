# What the module's tests need. PyTorch's build for the CPU is a tenth of the size of PyPI's.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pip
  - pytest
  - numpy
  - ml_dtypes
  - einops
  - pytorch=*=cpu_generic*
  - jax
  - jaxlib=*=cpu*
