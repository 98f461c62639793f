# This release's wheel is for CUDA 13.0. Published as `pytorch 1.7.1` with `cudatoolkit 10.1.*`.
name: pytorch
channels:
  - conda-forge
dependencies:
  - python 3.11.*
  - jsonpatch
  - visdom
  - pip:
      - torch==2.11.0
      - torchvision==0.26.0
