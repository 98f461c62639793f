#!/bin/sh
# Slurm's ResumeProgram: boots the powered-off nodes in $1 that a job needs.
/usr/bin/scontrol show hostnames "$1" | /usr/bin/sed 's/^/boot /' >/.lab/orders
