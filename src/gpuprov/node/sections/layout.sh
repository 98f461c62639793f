# shellcheck shell=sh
# What slurm.conf and gres.conf need to know of a node, and the home folder.

ask lscpu lscpu --parse=CPU,CORE,SOCKET
part devices
for device in /dev/nvidia[0-9]*; do
    [ ! -e "$device" ] || echo "$device"
done
# The first render node may be the console's, so the compute driver is asked for its own.
cat /sys/class/kfd/kfd/topology/nodes/*/properties 2>/dev/null |
    sed -n 's|^drm_render_minor \([1-9][0-9]*\)|/dev/dri/renderD\1|p'
part home
echo "$HOME"
