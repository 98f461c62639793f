# shellcheck shell=sh disable=SC2154
# One node as Slurm has it. Given: node, and path, the folder of Slurm's commands, if it is known.

PATH=${path:+$path:}$PATH
scontrol show node "$node"
