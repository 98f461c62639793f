channels:
  - conda-forge
dependencies:
  - python 3.8.*
  - pytorch 1.10.2 cpu*
  - openblas
  - pip:
      - setuptools==59.5.0
