# shellcheck shell=sh disable=SC2154
# The CPU, the operating system, and the GPU vendors' devices on the PCI bus. Given: sysroot.

ask cpuinfo sed '/^$/q' "$sysroot/proc/cpuinfo"
ask uname uname -srm
ask glibc getconf GNU_LIBC_VERSION || ask glibc ldd --version
show "$sysroot/usr/lib/os-release" "$sysroot/etc/os-release" "$sysroot/proc/meminfo"

part pci
for device in "$sysroot"/sys/bus/pci/devices/*; do
    read -r vendor 2>/dev/null <"$device/vendor" || continue
    case $vendor in
    0x10de | 0x1002)
        read -r class <"$device/class"
        read -r id <"$device/device"
        driver=-
        for name in nvidia amdgpu nouveau vfio-pci; do
            [ ! -e "$sysroot/sys/bus/pci/drivers/$name/${device##*/}" ] || driver=$name
        done
        echo "${device##*/} $vendor $id $class $driver"
        ;;
    esac
done
