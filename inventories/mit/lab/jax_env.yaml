channels:
  - conda-forge
dependencies:
  - python 3.11.*
  - pip:
      - jax[cpu]==0.4.28
