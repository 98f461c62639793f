schema: 1
name: first
root: /shared/gpuprov
scheduler: {partition: gpu}
login: {nodes: head}
compute:
  rome: {nodes: "gpu[1-3]", cpu: zen2, glibc: "2.34", driver: 535.104.05, gpu: {model: A100, count: 2}}
profiles:
  tools: {modules: [GCC/12.3.0]}
envs:
  train: {file: train.yaml, profile: tools, imports: [ssl], checks: [python -V], links: [/shared/code]}
