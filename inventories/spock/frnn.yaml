# Published with Python 3.8 and no pins, beside ROCm 4.1.
name: frnn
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
      - tensorflow-rocm==2.14.0.600  # for ROCm 6.0.0
      # For plasma:
      - joblib
      - scikit-learn
      - xgboost-cpu
