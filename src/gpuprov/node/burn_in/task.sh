# shellcheck shell=sh disable=SC2154
# Runs a script, and marks each line with this node's name. Given: task, and node outside a job.

export GPUPROV_NODE="${node:-$SLURMD_NODENAME}"
{ echo @started; eval "$task"; } 2>&1 | sed -u "s/^/@of $GPUPROV_NODE /"
