# shellcheck shell=sh disable=SC2154
# InfiniBand ports and their error counters, read by the shell alone. Given: sysroot.

# line FILE: sets value, which is empty if the driver refuses the read.
line() {
    value=
    { read -r value <"$1"; } 2>/dev/null
}

active=
for port in "$sysroot"/sys/class/infiniband/*/ports/*; do
    # RoCE, iWARP and EFA ports are listed here too.
    line "$port/link_layer"
    [ "$value" = InfiniBand ] || continue
    device=${port%/ports/*}
    # SR-IOV's virtual functions come and go, and share their card's link.
    [ ! -e "$device/device/physfn" ] || continue
    name=${device##*/}:${port##*/}
    line "$port/state"
    state=$value
    line "$port/phys_state"
    physical=$value
    line "$port/rate"
    echo "port|$name|$state|$physical|$value"
    # Each counter is a query to the card's firmware.
    [ "$state" = "4: ACTIVE" ] || continue
    active=yes
    for counter in symbol_error port_rcv_errors link_error_recovery link_downed \
        local_link_integrity_errors excessive_buffer_overrun_errors; do
        line "$port/counters/$counter"
        echo "counter|$name|$counter|$value"
    done
done
[ -n "$active" ] || exit 0
line "$sysroot/proc/sys/kernel/random/boot_id"
echo "boot|$value"
