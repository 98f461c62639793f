#!/bin/sh
# The nvidia-smi of a driver package. It keeps the GPUs' settings, and puts them into the answers of
# the plain stand-in, which has a placeholder such as @mig0@ for each.
state=/var/lib/gpu-stand-in settings=/run/gpu-stand-in query=/.lab/drivers/nvidia-smi-query

fail() {
    echo "$2"
    exit "$1"
}

case " $(cat "$state/faults") " in
*" hang "* | *" driver-not-loaded "* | *" mismatch "* | *" lost-gpu "*) exec "$query" "$@" ;;
esac
library=$(cat /usr/local/lib/libcuda.version 2>/dev/null) ||
    fail 12 "NVIDIA-SMI couldn't find libnvidia-ml.so library in your system."
[ "$library" = "$(cat "$state/loaded")" ] ||
    fail 18 "Failed to initialize NVML: Driver/library version mismatch
NVML library version: $(echo "$library" | cut -d. -f1,2)"
[ -e /dev/nvidia0 ] || exec "$query"

action='' value='' ids='' format='' before=''
for word; do
    case $before in
    -i) ids=$word ;;
    -pm | -mig | -cgi) value=$word ;;
    esac
    case $word in
    -pm | -mig | -cgi | -dci | -dgi | -lgi) action=$word ;;
    --persistence-mode=*) action=-pm value=${word#*=} ;;
    --query-compute-apps=*) action=apps value=${word#*=} ;;
    --id=*) ids=${word#*=} ;;
    --format=*) format=${word#*=} ;;
    esac
    before=$word
done
gpus=$("$query" --query-gpu=index,pci.bus_id,compute_cap,utilization.gpu,uuid \
    --format=csv,noheader,nounits "--id=$ids" | tr -d ,)

# Ampere keeps its MIG mode over a reboot, and later GPUs do not.
mode_file() {
    case $capability in
    8.0) echo "/var/lib/gpu-mig-mode/$index" ;;
    9.0 | 10.?) echo "$settings/$index.mig" ;;
    esac
}

switch() {
    case $value in
    1 | ENABLED) mkdir -p "${1%/*}" && : >"$1" && now=Enabled ;;
    0 | DISABLED) rm -f "$1" && now=Disabled ;;
    *) fail 2 "Invalid combination of input arguments. Please run 'nvidia-smi -h' for help." ;;
    esac
    echo "$now $2 for GPU $bus"
}

# A GPU has seven slices of compute and eight of memory. A 3g instance takes four of the latter.
create() {
    for profile in $(echo "$value" | tr , ' '); do
        case $profile in [12347]g.*gb*) ;; *) fail 2 "Invalid GPU instance profile: $profile" ;; esac
        echo "$profile" | cat - "$instances" 2>/dev/null |
            awk '{ n = $0 + 0; sm += n; memory += n + (n == 3 || n == 7) } END { exit sm > 7 || memory > 8 }' ||
            fail 23 "Unable to create a GPU instance on GPU  $index using profile $profile: Insufficient Resources"
        mkdir -p "$settings"
        echo "$profile" >>"$instances"
        echo "Successfully created GPU instance on GPU  $index using profile MIG $profile"
    done
}

change() {
    [ "$(id -u)" = 0 ] || fail 4 "Unable to change GPU $bus: Insufficient Permissions"
    mode=$(mode_file) instances=$settings/$index.instances
    case $action in
    -pm) switch "$settings/$index.persistence" "persistence mode" ;;
    -mig)
        [ -n "$mode" ] || fail 3 "Unable to set MIG Mode for GPU $bus: Not Supported"
        [ "$load" = 0 ] || fail 255 "Unable to set MIG Mode for GPU $bus: In use by another client"
        switch "$mode" "MIG Mode"
        [ -e "$mode" ] || rm -f "$instances"
        ;;
    *)
        [ -e "$mode" ] || fail 6 "No MIG-enabled devices found."
        [ "$action" = -cgi ] || [ -e "$instances" ] || fail 6 "No GPU instances found: Not Found"
        case $action in
        -cgi) create ;;
        -dgi) rm "$instances" ;;
        -lgi) sed "s/.*/|   $index  MIG &  |/" "$instances" ;;
        esac
        ;;
    esac
}

list_process() {
    [ "$load" = 0 ] || echo "$value" | sed -E "s/,/, /g; s/pid/$((4242 + index))/
        s/(process_)?name/python/; s/used_(gpu_)?memory/1024/; s/gpu_bus_id/$bus/; s/gpu_uuid/$uuid/"
}

# Prints a sed script that fills in one GPU's settings.
substitutions() {
    mode=$(mode_file) mig=Disabled persistence=Disabled xml='' list='' count=0
    [ ! -e "$settings/$index.persistence" ] || persistence=Enabled
    [ -n "$mode" ] || mig=N/A
    [ ! -e "$mode" ] || mig=Enabled
    [ ! -e "$settings/$index.instances" ] || while read -r profile; do
        size=${profile#*.}
        xml="$xml<mig_device><index>$count</index><fb_memory_usage><total>$((${size%%gb*} * 1011)) MiB"
        xml="$xml</total></fb_memory_usage></mig_device>"
        list=$list$(printf '\\n  MIG %-11s Device %2d: (UUID: MIG-%08x-%s)' \
            "$profile" "$count" "$count" "${uuid#GPU-*-}")
        count=$((count + 1))
    done <"$settings/$index.instances"
    printf '%s\n' "s|@persistence$index@|$persistence|g; s|@mig$index@|$mig|g" \
        "s|@instances$index@|${xml:-None}|; s|^GPU $index: .*|&$list|"
}

for_each_gpu() {
    while read -r index bus capability load uuid; do
        [ -n "$index" ] || fail 6 "No devices were found"
        "$1"
    done <<END
$gpus
END
}

case $action in
'')
    answer=$("$query" "$@") || fail "$?" "$answer"
    printf '%s\n' "$answer" | sed "$(for_each_gpu substitutions)"
    ;;
apps)
    "$query" "--query-compute-apps=$value" "--format=$format"
    for_each_gpu list_process
    ;;
*) for_each_gpu change ;;
esac
