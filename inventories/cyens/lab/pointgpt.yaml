channels:
  - conda-forge
dependencies:
  - python 3.8.*
  - pytorch 1.10.2 cpu*
  - torchvision 0.11.3 cpu*
  - pip:
      - easydict
      - h5py
      - numpy==1.23.4
      - setuptools==59.5.0
      - timm==0.4.5
