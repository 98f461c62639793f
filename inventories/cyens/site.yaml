# CYENS: a head node, eight GPU nodes and two Lustre servers, under Slurm, with root.
#
# The storage nodes' names, the driver, glibc, the users, the group, the root, the address and the
# homes' server are examples. The rest is as published.
schema: 1
name: cyens
root: /lustreFS/data/apps/gpuprov

scheduler:
  kind: slurm
  partition: defq
  build: {cpus: 8, memory: 32G, time: "2:00:00"}

connection: {hostname: "{node}.cluster"}

login: {nodes: cyens_cluster, cpu: zen3}
storage: {nodes: "storage[1-2]", cpu: zen2}

compute:
  a5000:
    nodes: gpu[01-08]
    cpu: zen3
    gpu: {model: RTX A5000, count: 8}
    driver: 535.104.05
    glibc: "2.28"

system: {sudo: true, profile_d: true}
accounts: {keys: keys, homes: /trinity/home}
users:
  user1: {uid: 2001}
  user2: {uid: 2002}
groups:
  vision: {gid: 3001, members: [user1, user2]}

filesystems:
  /trinity/home:
    type: nfs
    purpose: Homes, for dot files only.
    server: {node: cyens_cluster}
    quotas:
      each_user: {space: 20G}
  /lustreFS:
    type: lustre
    purpose: Work. Data, code and conda envs belong here.
    work: data
    quotas:
      each_group: {space: 30T, files: 20971520}

personal_envs: /lustreFS/data/vision/{user}/gpuprov

# For VS Code.
sshd: {cpus: 2, gpus: 1, memory: 1G, time: "4:00:00", max_time: "12:00:00"}

profiles:
  cuda: {modules: [CUDA/11.3.1, gnu9]}

x-pointgpt: &pointgpt
  git: https://github.com/CGuangyan-BIT/PointGPT
  ref: 012815faa7b8ae4c4282f6233675478bf11615de

envs:
  py3-mink:
    file: py3-mink.yaml
    profile: cuda
    imports: [torch, MinkowskiEngine]
    sources:
      minkowskiengine:
        git: https://github.com/NVIDIA/MinkowskiEngine
        ref: 02fc608bea4c0549b0a7b00ca1bf15dee4a0b228
        gpu: true
        # pip has lost --install-option. This setting of setuptools reaches setup.py too.
        settings:
          --global-option:
            - --force_cuda
            - --blas=openblas
            - --blas_include_dirs=${CONDA_PREFIX}/include

  pointgpt:
    file: pointgpt.yaml
    profile: cuda
    imports: [torch, timm, h5py, chamfer, emd_cuda, pointnet2_ops._ext, knn_cuda]
    sources:
      chamfer: {<<: *pointgpt, subdirectory: extensions/chamfer_dist}
      emd_ext: {<<: *pointgpt, subdirectory: extensions/emd}
      pointnet2_ops:
        git: https://github.com/erikwijmans/Pointnet2_PyTorch
        ref: b5ceb6d9ca0467ea34beb81023f96ee82228f626
        subdirectory: pointnet2_ops_lib
        # Its own setup.py fixes a list of GPUs that ends before the A5000.
        files:
          setup.py: |
            from glob import glob
            from os.path import abspath
            from setuptools import setup
            from torch.utils.cpp_extension import BuildExtension, CUDAExtension

            code = "pointnet2_ops/_ext-src"
            ops = CUDAExtension(
                "pointnet2_ops._ext", glob(f"{code}/src/*.c*"), include_dirs=[abspath(f"{code}/include")]
            )
            setup(name="pointnet2_ops", version="3.0.0", packages=["pointnet2_ops"],
                  ext_modules=[ops], cmdclass={"build_ext": BuildExtension})
      knn_cuda:
        # The published wheel went with its author's account. This is an archive's copy of the
        # author's last commit. A wheel by URL is written:
        #   wheel: https://github.com/unlimblue/KNN_CUDA/releases/download/0.2/KNN_CUDA-0.2-py3-none-any.whl
        git: https://github.com/rjsoohoo/KNN_CUDA
        ref: 619617b51ce2df785e276164cd8cac0234eb8e8c
        # It would compile itself on import, inside the env, which is read-only by then.
        files:
          setup.py: |
            from pathlib import Path
            from shutil import copy
            from setuptools import setup
            from torch.utils.cpp_extension import BuildExtension, CUDAExtension

            init = Path("knn_cuda/__init__.py")
            init.write_text(init.read_text().replace('_knn = load_cpp_ext("knn")', "from . import _knn"))
            code = "knn_cuda/csrc/cuda"
            sources = [f"{code}/knn.cpp", copy(f"{code}/knn.cu", f"{code}/kernels.cu")]
            setup(name="knn_cuda", version="0.2", packages=["knn_cuda"],
                  ext_modules=[CUDAExtension("knn_cuda._knn", sources)], cmdclass={"build_ext": BuildExtension})

guide:
  title: The CYENS cluster
  address: cluster.example.org
  contact: admins@example.org
  rules: |
    - Run nothing heavy on the head node. For interactive work, take a node with `srun --pty`.
    - Idle nodes power down, and `sinfo` shows them as `idle~`. A job wakes one in a few minutes.
    - Homes are for dot files. Keep data and conda envs in your folder under `/lustreFS/data`.
    - A group's quota is shared by all its members.
    - Stop your VS Code job when you have finished with it.
