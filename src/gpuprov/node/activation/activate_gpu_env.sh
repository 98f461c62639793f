# shellcheck shell=bash disable=SC2154,SC2317
# Given: gpuprov_root, gpuprov_default_env.

gpuprov_usage() {
    echo "usage: source activate_gpu_env [NAME]"
    echo "Enters the env NAME, as built for this node's architecture, in bash or zsh."
    echo "NAME defaults to \$CLUSTER_GPU_ENV, or else to $gpuprov_default_env."
}

# With no arguments of its own, a sourced file sees those of the script that sources it.
gpuprov_arguments_are_inherited() {
    if [ -n "${BASH_VERSION-}" ]; then
        [ "${BASH_ARGV[0]-}" = "${BASH_SOURCE[0]}" ]
    else
        case $(tr '\0' ' ' </proc/$$/cmdline) in
            *" $* ") [ -z "$(find "$gpuprov_root/envs" -maxdepth 1 -name "${1}_*")" ] ;;
            *) return 1 ;;
        esac
    fi
}

gpuprov_activate() {
    local name=${1:-${CLUSTER_GPU_ENV:-$gpuprov_default_env}} arch link
    case $name in -h | --help) gpuprov_usage && return ;; esac
    arch=$("$gpuprov_root/libexec/node_arch") || return
    link=$gpuprov_root/envs/${name}_$arch
    if [ ! -r "$link/.gpuprov/activate.sh" ]; then
        # shellcheck disable=SC2012
        echo "activate_gpu_env: $(uname -n) is a $arch node, and ${name}_$arch is not built." \
            "Built for it: $(ls "$gpuprov_root/envs" | sed -n "s/_$arch\$//p" | xargs | grep . || echo nothing)." >&2
        return 1
    fi
    # That file names its generation by its own path, so a job outlives a change of the link.
    # shellcheck disable=SC1091
    . "$link/.gpuprov/activate.sh"
}

if [ -z "${ZSH_VERSION-}" ] && [ "${BASH_SOURCE:-$0}" = "$0" ]; then
    case ${1-} in -h | --help) gpuprov_usage && exit ;; esac
    gpuprov_usage >&2
    exit 2
elif [ $# = 0 ] || gpuprov_arguments_are_inherited "$@"; then
    gpuprov_activate
else
    gpuprov_activate "$1"
fi
