# This machine alone: no root, no ssh server and no scheduler.
schema: 1
name: local
root: ../../.demo

compute:
  local: {nodes: "@local"}

envs:
  demo: {file: demo-env.yaml, imports: [numpy]}
