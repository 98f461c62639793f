# EasyBuild's modules cannot be had in the lab. conda-forge's CPU builds stand behind PyTorch.
schema: 1

site:
  waive: {compatibility: the lab's PyTorch module is a CPU build}

shared: [/g/mylab-users, /scratch]

modules:
  GCC/12.3.0: {}
  PyTorch/2.13.0:
    depends_on: GCC/12.3.0
    conda: [python 3.11.*, pytorch 2.13.0 cpu*, torchvision * cpu*]
    prepend_path: {LD_LIBRARY_PATH: "${root}/lib"}
