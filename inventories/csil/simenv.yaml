# Published with torch==2.2.0, which also needs numpy<2 and a transformers of its time.
name: simenv
channels:
  - conda-forge
dependencies:
  - python 3.11.*
  - pip:
      - torch==2.10.0
      - transformers
