# The frameworks' CUDA builds are gigabytes each, so the lab has CPU builds. Both servers get one
# file for `pytorch`, in which the solver picks the real CUDA runtime that each driver allows.
schema: 1
sudo: true

classes:
  pascal: {cuda: "9.2"}
  turing: {cuda: "10.1"}

site:
  waive: {compatibility: the lab's frameworks are CPU builds}
  envs:
    pytorch: {file: lab/pytorch.yaml, arch: }
    jax_env: {file: lab/jax_env.yaml, imports: [jax]}
