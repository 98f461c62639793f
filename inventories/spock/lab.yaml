# The lab has no Cray, ROCm, GitHub or Miniconda installer. conda-forge's MPICH stands behind `cc`,
# and the real mpi4py is compiled against it.
schema: 1

classes:
  mi100: {rocm: 6.0.0}

site:
  conda: {distribution: conda-forge, version: , sha256: }
  waive: {compatibility: the lab's TensorFlow is a CPU build}
  envs:
    frnn:
      file: lab/frnn.yaml
      sources:
        mpi4py: {variables: {CFLAGS: -O0}}  # It compiles in a fraction of the time.
        plasma: {git: , ref: , path: lab/plasma}

modules:
  rocm/6.0.0:
    variables: {ROCM_PATH: /opt/rocm}
  # As on the real machine, these two offer a python and a tensorflow that must lose to the env's.
  cray-python/3.8.5.1:
    files:
      bin/python: |
        #!/bin/sh
        echo "This is cray-python's stand-in, not the env's Python." >&2
        exit 1
  tensorflow/2.3.6:
    tree: /sw/aaims/spock/modulefiles
    files:
      lib/python3.8/site-packages/tensorflow.py: |
        raise ImportError("This is the module's stand-in, not the env's TensorFlow.")
  gcc/12.3.0:
    conda: [gxx 12.*]
  craype-accel-amd-gfx908:
    variables: {CRAY_ACCEL_TARGET: amd_gfx908}
  cray-mpich/8.1.7:
    conda: [mpich 4.1.*]
    variables: {MPICH_DIR: "${root}", CRAY_MPICH_ROOTDIR: "${root}", MPICH_CC: gcc, MPICH_CXX: g++}
    files:
      bin/cc: |
        #!/bin/sh
        exec ${root}/bin/mpicc "$@"
      bin/CC: |
        #!/bin/sh
        exec ${root}/bin/mpicxx "$@"
