# CUDA 13 needs driver 580, and has no code for Pascal. This release's wheel is for CUDA 12.6.
# Published as `pytorch 1.7.1` with `cudatoolkit 9.2.*`.
name: pytorch
channels:
  - conda-forge
dependencies:
  - python 3.11.*
  - jsonpatch
  - visdom
  - pip:
      - torch==2.7.1
      - torchvision==0.22.1
