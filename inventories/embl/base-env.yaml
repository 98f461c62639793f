# torch and torchvision come from the site's module, so Python must be the module's version.
name: cluster_gpu
channels:
  - conda-forge
dependencies:
  - python 3.11.*
  - pip
  - dill
  - h5py
  - jupyter
  - luigi
  - napari
  - pyyaml
  - scikit-image
  - scikit-learn
  - tensorboard
  - tqdm
  - vigra
  - zarr
  - pip:
      - kornia
