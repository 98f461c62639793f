# shellcheck shell=sh disable=SC2154
# Prints this node's architecture. Given: root, archs, and the function `listed`.

read -r hostname </proc/sys/kernel/hostname
for name in "$hostname" "${hostname%%.*}" "${SLURMD_NODENAME-}"; do
    listed "$name" && exit
done

# An unlisted host takes the architecture that uses the most of its CPU, and has its kind of GPU.
gpu=none
[ ! -e /dev/kfd ] || gpu=amd
[ ! -e /dev/nvidia0 ] && [ ! -e /dev/nvidiactl ] || gpu=nvidia
has=" $(uname -m) $(grep -E '^(vendor_id|flags|Features)' /proc/cpuinfo | head -n 2 | tr '\t\n' '  ') "

best='' best_score=-1
for arch in $archs; do
    for needs in "$root"/envs/*_"$arch"/.gpuprov/needs; do break; done
    [ -r "$needs" ] || continue
    read -r vendor features <"$needs"
    [ "$vendor" = "$gpu" ] || [ "$gpu" = none ] || [ "$vendor" = none ] || continue
    score=0
    [ "$vendor" != "$gpu" ] || score=1000
    for feature in $features; do
        case $has in *" $feature "*) score=$((score + 1)) ;; *) continue 2 ;; esac
    done
    if [ "$score" -gt "$best_score" ]; then
        best=$arch best_score=$score
    elif [ "$score" -eq "$best_score" ]; then
        best="$best and $arch"
    fi
done

case $best in
    '') reason="none of those built ($archs) fits its CPU and GPU" ;;
    *' and '*) reason="$best fit it equally well" ;;
    *) echo "$best" && exit ;;
esac
echo "gpuprov: no architecture for $hostname: the site file does not list it, and $reason." >&2
exit 1
