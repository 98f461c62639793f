# A small Slurm cluster. Replace every value below the name with your own.
schema: 1
name: minimal
root: /shared/gpuprov        # a new folder that every node can see
scheduler: {partition: gpu}
login: {nodes: cluster}      # the login node's alias in your ~/.ssh/config
compute:
  rome:                      # one class for each kind of node
    nodes: gpu[01-02]        # the names that Slurm uses
    cpu: zen2
    glibc: 2.28
    driver: 550.54.15
    gpu: {model: A100, count: 4}
envs:
  train: {file: environment.yml}
