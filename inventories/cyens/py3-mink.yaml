# Published as Python 3.8 with `pytorch 1.10.1` from the pytorch channel. That build needs
# `mkl <2024.1` today, and conda-forge's pins its own MKL.
name: py3-mink
channels:
  - conda-forge
dependencies:
  - python 3.9.*
  - pytorch 1.10.2 cuda112*
  - cudatoolkit 11.3.*
  - openblas
  - ninja
  - pip:
      - setuptools==59.5.0  # PyTorch 1.10 cannot build extensions with today's
