#!/bin/sh
# Stand-in for modprobe. It never reaches the kernel: the lab writes the driver's files.
fail() {
    echo "modprobe: $1" >&2
    exit 1
}

remove='' name=''
for word; do
    case $word in
    -r | --remove) remove=yes ;;
    -* | *=*) ;;
    *) name=$word ;;
    esac
done
kernel=$(uname -r)
case $name in
nvidia*) driver=nvidia ;;
amdgpu | nouveau) driver=$name ;;
ib[_-]umad | mlx5[_-]core) exit 0 ;; # Every kernel has these.
*) fail "FATAL: Module $name not found in directory /lib/modules/$kernel" ;;
esac
if [ -d "/sys/module/$driver" ]; then
    [ -z "$remove" ] || fail "FATAL: Module $name is in use."
    exit 0
fi
[ -z "$remove" ] || exit 0

set -- "/lib/modules/$kernel/updates/dkms/$driver"*.ko
[ -e "$1" ] || fail "FATAL: Module $name not found in directory /lib/modules/$kernel"
[ "$(id -u)" = 0 ] || fail "ERROR: could not insert '$name': Operation not permitted"
! grep -qsx '' /.boot/faults/secure-boot ||
    fail "ERROR: could not insert '$name': Key was rejected by service"
: >/.boot/loading
echo "load $(cat /etc/hostname)" >/.lab/orders
while [ -e /.boot/loading ]; do sleep 0.1; done
[ -d "/sys/module/$driver" ] || fail "ERROR: could not insert '$name': No such device"
