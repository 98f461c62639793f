# shellcheck shell=sh disable=SC2154
# Nodes as Slurm has them. Given: node, or empty for all; cluster, or empty for the default;
# path, the folder of Slurm's commands.

PATH=${path:+$path:}$PATH
[ -z "$cluster" ] || export SLURM_CLUSTERS="$cluster"
[ -z "$node" ] || exec scontrol show node "$node"
command -v scontrol >/dev/null || exit 127
scontrol --version
# Not --json, which differs by version and is missing before 23.02.
scontrol --all show nodes
