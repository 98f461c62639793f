channels:
  - conda-forge
dependencies:
  - python 3.10.*
  - pip:
      - hyperopt
      - keras
      - matplotlib
      - numpy<2
      - pathos
      - pyyaml
      - setuptools<81  # hyperopt imports pkg_resources
      - tensorflow-cpu==2.14.0
