# shellcheck shell=sh disable=SC2154
# Readies the GPUs before slurmd starts. Given: mig, which is profiles, off, or empty to leave it.
set -eu

# Slurm wants the device files, which are otherwise made by the first program to use a GPU.
nvidia-smi -pm 1
! command -v nvidia-modprobe >/dev/null || nvidia-modprobe -u -c 0

case $mig in
'') ;;
off) ! nvidia-smi -q -x | grep -q '<current_mig>Enabled' || nvidia-smi -mig 0 ;;
*)
    nvidia-smi -mig 1
    nvidia-smi -L | grep -q ' MIG ' || nvidia-smi mig -cgi "$mig" -C
    ;;
esac
