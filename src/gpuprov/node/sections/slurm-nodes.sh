# shellcheck shell=sh disable=SC2154
# Every node as Slurm has it. Given: path, the folder of Slurm's commands, which may be empty.

PATH=${path:+$path:}$PATH
command -v scontrol >/dev/null || exit 127
scontrol --version
# Not --json, which differs by version and is missing before 23.02.
scontrol --all show nodes
