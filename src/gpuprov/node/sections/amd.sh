# shellcheck shell=sh disable=SC2154
# AMD's driver and GPUs, from the kernel and from whichever tools there are. Given: sysroot.

PATH=$PATH:${ROCM_PATH:-$sysroot/opt/rocm}/bin
nodes=$sysroot/sys/class/kfd/kfd/topology/nodes

if [ -d "$nodes" ]; then
    show "$sysroot/sys/module/amdgpu/version" "$nodes"/*/properties "$nodes"/*/mem_banks/0/properties
    [ -e "$sysroot/dev/kfd" ] || part "no /dev/kfd"
    denied "$sysroot/dev/kfd" "$sysroot"/dev/dri/renderD*
    # A file's mode says "Permission denied", where a cgroup says "Operation not permitted".
    part refusals
    for device in "$sysroot"/dev/dri/renderD*; do
        [ -w "$device" ] || [ ! -e "$device" ] || true <>"$device"
    done
fi
ask rocminfo rocminfo
# Both of these start Python, so the second is asked only where the first has no answer.
ask rocm-smi rocm-smi --showid --showproductname --showdriverversion --showvbios --showbus \
    --showmeminfo vram --json && exit 0
ask "amd-smi version" amd-smi version --json
ask "amd-smi static" amd-smi static --asic --bus --vbios || ask "amd-smi list" amd-smi list
exit 0
