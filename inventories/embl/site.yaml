# EMBL: six kinds of GPU node on three kinds of CPU, under Slurm, without root.
#
# The GPU types, their CPUs, gpu4 and gpu[6-20] are as published. The other node names, the GPU
# counts, the versions, the account and the paths are examples.
schema: 1
name: embl
root: /g/mylab/gpuprov

scheduler:
  kind: slurm
  partition: gpu
  account: mylab
  gpu_request: feature
  build: {cpus: 6, memory: 12G, time: "2:00:00"}

# The defaults of submit_gpu_job.
jobs:
  cpus: 7
  gpus: 1
  gpu_type: 2080Ti
  memory: 64G
  time: 2880
  qos: normal
  mail_domain: embl.de
  scratch_logs: /scratch/{user}/slurm_out

# For setup_env.sh: gpuprov itself on the cluster, and where each user's envs land.
tool: true
personal_envs: /g/mylab-users/{user}/gpuprov

conda: {distribution: conda-forge}

login: {nodes: embl-login}

x-system: &system
  driver: 535.104.05
  glibc: "2.28"

compute:
  1080ti:
    <<: *system
    nodes: gpu[4-5]
    arch: haswell
    cpu: haswell
    gpu: {model: GTX 1080 Ti, count: 8, type: 1080Ti}
  2080ti-skylake:
    <<: *system
    nodes: gpu[6-9]
    arch: skylake
    cpu: skylake_avx512
    gpu: {model: RTX 2080 Ti, count: 8, type: 2080Ti}
  v100:
    <<: *system
    nodes: gpu10
    arch: skylake
    cpu: skylake_avx512
    gpu: {model: V100, count: 4, type: V100}
  2080ti-rome:
    <<: *system
    nodes: gpu[11-20]
    arch: rome
    cpu: zen2
    gpu: {model: RTX 2080 Ti, count: 8, type: 2080Ti}
  3090:
    <<: *system
    nodes: gpu[21-22]
    arch: rome
    cpu: zen2
    gpu: {model: RTX 3090, count: 8, type: 3090}
  a100:
    <<: *system
    nodes: gpu23
    arch: rome
    cpu: zen2
    gpu: {model: A100, count: 4, type: A100}

profiles:
  pytorch: {modules: [GCC/12.3.0, PyTorch/2.13.0]}

envs:
  cluster_gpu:
    file: base-env.yaml
    profile: pytorch
    from_module: [torch, torchvision]
    module_builds: {torch: 2.13.0+cu126}
    imports: [torch, torchvision, kornia, scipy.optimize, h5py, napari, skimage, sklearn, vigra, zarr]
    # The group's checkouts, and compiled packages from a build tree per architecture:
    # links: [/g/mylab/src/torch-em, "/g/mylab/build/{arch}/python/nifty"]
    sources:
      apex:
        enabled: false
        git: https://github.com/NVIDIA/apex
        ref: "25.09"
        modules: [CUDA/12.6.0]
        variables: {APEX_CPP_EXT: 1, APEX_CUDA_EXT: 1}
