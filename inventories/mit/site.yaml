# An MIT group's two servers: no scheduler and no shared filesystem, so each has its own conda.
#
# They have CUDA 9.2 and 10.1 under /usr/local, but it is the driver and the GPU that decide which
# builds run. The names, the hardware, the drivers and the root are examples.
schema: 1
name: mit
root: /data/gpuprov

compute:
  pascal:
    nodes: mit-server1
    cpu: broadwell
    gpu: {model: GTX 1080 Ti, count: 4}
    driver: 535.104.05
    glibc: "2.31"
  turing:
    nodes: mit-server2
    cpu: skylake_avx512
    gpu: {model: RTX 2080 Ti, count: 4}
    driver: 580.95.05
    glibc: "2.35"

system:
  sudo: true
  packages: [screen, htop, emacs]
  profile_d: true

envs:
  pytorch:
    file: pytorch-cuda13.yaml
    imports: [torch, torchvision, visdom, jsonpatch]
    arch:
      pascal: {file: pytorch-cuda12.yaml}
  jax_env:
    file: jax_env.yaml
    imports: [jax, tensorflow, keras, neural_tangents]

guide:
  title: The group's GPU servers
  contact: admins@example.org
  rules: |
    - Set and record the random seed of every run.
    - Keep a log of every run, and save checkpoints often enough to survive a reboot.
    - To pick a GPU by hand, find a free one with `nvidia-smi` and set `CUDA_VISIBLE_DEVICES`.
    - Never kill another's job.
