# pip's torch brings gigabytes of CUDA libraries, so the lab has conda-forge's CPU build.
schema: 1

site:
  waive: {compatibility: the lab's PyTorch is a CPU build}
  envs:
    simenv: {file: lab/simenv.yaml}
