# OLCF's Spock: AMD GPUs on a Cray, with no conda of its own. The machine has closed, and its
# successors work the same way.
#
# The node names, the GPU count, glibc, the partition, the account, the root, the address and the
# ROCm release are examples. The rest is as published.
schema: 1
name: spock
root: /ccs/proj/abc123/gpuprov

scheduler: {kind: slurm, partition: ecp, account: abc123}

conda:
  distribution: miniconda
  version: py312_25.1.1-2
  sha256: 4766d85b5f7d235ce250e998ebb5a8a8210cbd4f2b0fea4d2177b3ed9ea87884

login: {nodes: spock-login}

compute:
  mi100:
    nodes: spock[01-04]
    cpu: zen2
    gpu: {model: MI100, count: 4}
    glibc: "2.31"

profiles:
  frnn_spock:
    steps:
      # ROCm is the release that tensorflow-rocm was built for. A module with no version follows
      # the site's default, and a new default is drift.
      - load: [rocm/6.0.0, cray-python, gcc, craype-accel-amd-gfx908, cray-mpich/8.1.7]
      - use: /sw/aaims/spock/modulefiles
      - load: tensorflow
      - optional: gpu_aware_mpi
        steps:
          - set: {MPICH_GPU_SUPPORT_ENABLED: 1, MPIR_CVAR_GPU_EAGER_DEVICE_MEM: 0}
          - append:
              HIPCC_COMPILE_FLAGS_APPEND: >-
                -I${MPICH_DIR}/include -L${MPICH_DIR}/lib -lmpi
                -L${CRAY_MPICH_ROOTDIR}/gtl/lib -lmpi_gtl_hsa
      - compute: {MPICC: command -v mpicc}

envs:
  frnn:
    file: frnn.yaml
    profile: frnn_spock
    # Importing mpi4py.MPI starts MPI, which on a Cray needs srun.
    imports: [tensorflow, keras, hyperopt, pathos, matplotlib, yaml, mpi4py, plasma]
    sources:
      mpi4py:
        sdist: 4.1.1
        requires: [cython>=3.0.1]
        variables: {MPI4PY_BUILD_MPICFG: "mpi.cfg:craympi", MPICC: cc}
        files:
          mpi.cfg: |
            [craympi]
            mpi_dir = ${MPICH_DIR}
            mpicc = cc
            mpicxx = CC
            include_dirs = ${MPICH_DIR}/include
            libraries = mpi
            library_dirs = ${MPICH_DIR}/lib
      plasma:
        git: https://github.com/PPPLDeepLearning/plasma-python
        ref: 13181da50edea137ffa05b2382017c72a6de0176

guide:
  title: FRNN on Spock
  address: login.example.org
  rules: |
    - For GPU-aware MPI, set `GPUPROV_WITH=gpu_aware_mpi` before you activate the env. A job on
      one GPU does not need it.
