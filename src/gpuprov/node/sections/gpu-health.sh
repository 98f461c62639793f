# shellcheck shell=sh disable=SC2154
# AMD's memory error counters, and NVIDIA's links. Given: sysroot.

PATH=$PATH:/usr/local/nvidia/bin:/usr/lib/wsl/lib
driver=$sysroot/sys/bus/pci/drivers/amdgpu

[ ! -d "$driver" ] || show "$driver"/*/ras/*_err_count "$driver"/*/ras/gpu_vram_bad_pages
ask nvlink nvidia-smi nvlink --status
exit 0
