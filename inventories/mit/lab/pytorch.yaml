channels:
  - conda-forge
dependencies:
  - python 3.11.*
  - cuda-cudart
  - pytorch 2.10.0 cpu_generic*
  - torchvision * cpu*
  - jsonpatch
  - visdom
