channels:
  - conda-forge
dependencies:
  - python 3.11.*
  - pytorch 2.10.0 cpu_generic*
  - pip:
      - transformers
