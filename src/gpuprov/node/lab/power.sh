#!/bin/sh
# Slurm's ResumeProgram and SuspendProgram, by the name it is run under. $1 is a node range.
/usr/bin/scontrol show hostnames "$1" | /usr/bin/sed "s/^/${0##*/} /" >/.lab/orders
