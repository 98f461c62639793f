# The lab has no GitHub, and does without PyTorch's CUDA build. A small CUDA extension, which the
# real nvcc compiles for the A5000, takes the place of each source.
schema: 1
sudo: true
homes: /trinity/home

site:
  waive: {compatibility: the lab's PyTorch is a CPU build}
  envs:
    py3-mink:
      file: lab/py3-mink.yaml
      sources:
        minkowskiengine:
          <<: &stand-in {git: , ref: , path: lab, subdirectory: cuda-extension}
          variables: {STAND_IN: MinkowskiEngine}
    pointgpt:
      file: lab/pointgpt.yaml
      sources:
        chamfer: {<<: *stand-in, variables: {STAND_IN: chamfer}}
        emd_ext: {<<: *stand-in, variables: {STAND_IN: emd_cuda}}
        pointnet2_ops: {<<: *stand-in, files: , variables: {STAND_IN: pointnet2_ops._ext}}
        knn_cuda: {<<: *stand-in, files: , variables: {STAND_IN: knn_cuda}}

modules:
  CUDA/11.3.1:
    conda: [cuda-nvcc-tools 12.9.*, cuda-nvcc-impl, cuda-cudart-dev]
    variables: {CUDA_HOME: "${root}"}
  gnu9/9.4.0:
    conda: [gxx 12.*]
