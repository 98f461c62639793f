# shellcheck shell=sh disable=SC2154
# NVIDIA's driver and GPUs. Given: sysroot.

PATH=$PATH:/usr/local/nvidia/bin:/usr/lib/wsl/lib
driver=$sysroot/proc/driver/nvidia

command -v nvidia-smi >/dev/null || [ -d "$driver" ] || exit 127
denied "$sysroot"/dev/nvidiactl "$sysroot"/dev/nvidia[0-9]*
[ ! -d "$driver" ] || show "$driver/version" "$driver"/gpus/*/information
# The XML lacks the compute capability, and drivers before 510 refuse to be asked for it.
ask nvidia-smi nvidia-smi -q -x &&
    ask "nvidia-smi --query-gpu" nvidia-smi --query-gpu=compute_cap --format=csv,noheader
exit 0
