# CSIL: a teaching lab under Slurm, whose conda belongs to someone else.
#
# The node names, the CPU, the GPU count, the versions, the root, the toolkit's folder and the
# address are examples. The rest is as published.
schema: 1
name: csil
root: /course/ml/gpuprov

scheduler:
  kind: slurm
  partition: a100
  gpu_request: gpus-per-node

conda: {distribution: existing, prefix: /opt/conda}

login: {nodes: csil-login}

compute:
  a100:
    nodes: gpu[1-2]
    cpu: zen2
    gpu: {model: A100, count: 4}
    driver: 570.124.06
    glibc: "2.35"

jobs:
  gpus: 1
  memory: 30G
  time: 10
  login_shell: true
  logs: .
  report:
    - /opt/conda/bin/conda --version
    - command -v python
    - python -c 'import torch; print("PyTorch sees CUDA:", torch.cuda.is_available())'
    - nvcc --version
    - echo "CUDA_HOME=$CUDA_HOME"
    - echo "LD_LIBRARY_PATH=${LD_LIBRARY_PATH-}"
    - nvidia-smi

profiles:
  cuda:
    steps:
      - set: {CUDA_HOME: /usr/local/cuda}
      - {append: {PATH: "${CUDA_HOME}/bin"}, separator: ":"}

envs:
  simenv: {file: simenv.yaml, profile: cuda}

guide:
  title: GPU jobs at CSIL
  address: login.example.org
  contact: staff@example.org
  rules: |
    - A job's output lands in the folder that you submitted it from.
    - `/opt/conda` is the department's. Install nothing there.
    - The GPUs are shared by the whole class. Cancel a job that you no longer need.
