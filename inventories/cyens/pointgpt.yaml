name: pointgpt
channels:
  - conda-forge
dependencies:
  - python 3.9.*
  - pytorch 1.10.2 cuda112*
  - torchvision 0.11.3 cuda112*
  - cudatoolkit 11.3.*
  - pip:
      - easydict
      - h5py
      - matplotlib
      - ninja
      - numpy==1.23.4
      - open3d
      - opencv-python
      - plyfile
      - pyyaml
      - scipy
      - setuptools==59.5.0
      - termcolor
      - timm==0.4.5  # later ones want a later PyTorch
      - tqdm
      - transforms3d
