# shellcheck shell=bash disable=SC2154,SC2317
# Given: gpuprov_default_env, and locate.sh with all that it needs.

gpuprov_usage() {
    echo "usage: source activate_gpu_env [NAME | NAME@next | NAME@NUMBER]"
    echo "       activate_gpu_env --list"
    echo "Enters the env NAME, as built for this node's architecture, in bash or zsh."
    echo "@next is the candidate for its next upgrade. A number is a generation, which never changes."
    echo "An env of your own, from setup_env.sh, comes before the site's, unless GPUPROV_PERSONAL=0."
    echo "--list shows the envs, with their main versions and the GPUs that each suits."
    echo "NAME defaults to \$CLUSTER_GPU_ENV, or else to $gpuprov_default_env."
}

# With no arguments of its own, a sourced file sees those of the script that sources it.
gpuprov_arguments_are_inherited() {
    local own
    if [ -n "${BASH_VERSION-}" ]; then
        [ "${BASH_ARGV[0]-}" = "${BASH_SOURCE[0]}" ]
    else
        gpuprov_ends_zsh_command "$@" || return
        gpuprov_find_own
        [ -z "$(find "$gpuprov_root/generations" "$own/envs" -maxdepth 1 -name "${1%%@*}_*" 2>/dev/null)" ]
    fi
}

# zsh cannot tell whose the arguments are. These may be its script's.
gpuprov_ends_zsh_command() {
    [ -n "${ZSH_VERSION-}" ] || return
    case $(tr '\0' '\037' </proc/$$/cmdline) in
        *"$(printf '\037%s' "$@")"$'\037') ;;
        *) return 1 ;;
    esac
}

# gpuprov_add_layer LINK NAME. layer.sh gives the layer's folder, and the generation and the
# Python that it was made for.
gpuprov_add_layer() {
    local folder base library cure="Make it again with: setup_env.sh --add --env $2"
    # shellcheck disable=SC1091
    . "$1/layer.sh"
    if [ ! -d "$GPUPROV_GENERATION/lib/$library/site-packages" ]; then
        echo "activate_gpu_env: your layer is left out, as $2 no longer has $library. $cure" >&2
        return 0
    fi
    [ "$base" = "$GPUPROV_GENERATION" ] ||
        echo "activate_gpu_env: your layer is in use, but $2 has changed under it. $cure" >&2
    export GPUPROV_LAYER="$folder" PYTHONUSERBASE="$folder" PATH="$folder/bin:$PATH"
    unset PYTHONNOUSERSITE
}

gpuprov_list() {
    if [ -x "$gpuprov_root/libexec/list_envs" ]; then
        "$gpuprov_root/libexec/list_envs"
    else # A deploy without a site file installs no commands.
        ls "$gpuprov_root/envs"
    fi
}

gpuprov_refuse() {
    gpuprov_say "$* See --help."
    return 2
}

gpuprov_activate() {
    local name=${1:-${CLUSTER_GPU_ENV:-$gpuprov_default_env}} own layer
    case $name in
        -h | --help) gpuprov_usage && return ;;
        --list) gpuprov_list; return ;;
        -*) gpuprov_refuse "there is no option $name." || return ;;
    esac
    gpuprov_locate "$name" || return
    # shellcheck disable=SC1091
    . "$gpuprov_root/libexec/switch_env.sh" && gpuprov_switch "$gpuprov_prefix" || return
    export GPUPROV_ENV="$name"
    [ ! -r "$layer/layer.sh" ] || gpuprov_undoable GPUPROV_LAYER PYTHONUSERBASE PYTHONNOUSERSITE PATH -- \
        gpuprov_add_layer "$layer" "${name%%@*}"
}

if [ -z "${ZSH_VERSION-}" ] && [ "${BASH_SOURCE:-$0}" = "$0" ]; then
    case ${1-} in
        -h | --help) gpuprov_usage && exit ;;
        --list)
            [ $# = 1 ] || gpuprov_refuse "--list takes no argument." || exit
            gpuprov_list
            exit
            ;;
        --locate) # for the modulefiles and for verify, which take the site's envs alone
            GPUPROV_PERSONAL=0 gpuprov_locate "${2-}" && echo "$gpuprov_prefix"
            exit
            ;;
    esac
    gpuprov_usage >&2
    exit 2
elif [ $# = 0 ] || gpuprov_arguments_are_inherited "$@"; then
    gpuprov_activate
elif [ $# -gt 1 ] && ! gpuprov_ends_zsh_command "$@"; then
    gpuprov_refuse "it takes one argument, so \"$2\" is too many."
else
    gpuprov_activate "$1"
fi
