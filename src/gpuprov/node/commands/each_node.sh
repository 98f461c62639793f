# shellcheck shell=bash disable=SC1091
# each_node.sh ROOT ARCH FOLDER SCRIPT GPUS: whether this node can run its part of a job.

. "${BASH_SOURCE[0]%/*}/checks.sh"

stop() {
    echo "submit_gpu_job: $*" >&2
    exit 1
}

node=$(uname -n)
if [ -n "$2" ]; then
    arch=$("$1/libexec/node_arch") || exit
    [ "$arch" = "$2" ] || stop "$node is a $arch node, but the job's env was built for $2."
    [ -x "$GPU_PY" ] || stop "$node cannot see the env in $GPUPROV_GENERATION."
fi
check_paths "$3" "$4"
check_gpus "$5" "$node: "
