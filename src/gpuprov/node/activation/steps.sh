# shellcheck shell=bash disable=SC2154,SC2034,SC2329
# What a profile's steps are made of, for bash and zsh.

# gpuprov_begin keep|purge: a purge leaves only the sticky ones of the modules that a login loads.
gpuprov_begin() {
    gpuprov_loaded=''
    if ! gpuprov_modules_init "$1"; then
        echo "gpuprov: $(uname -n) has neither Lmod nor Tcl Modules in /etc/profile" >&2
        return 1
    fi
    type module >/dev/null 2>&1 || module() { gpuprov_module "$@"; }
    if [ -n "$gpuprov_default_modules" ]; then
        # shellcheck disable=SC2046
        gpuprov_module load $(printf %s "$gpuprov_default_modules" | tr : ' ') >/dev/null 2>&1
    fi
    return 0
}

# One at a time, as Lmod and Tcl Modules differ over a list that holds a missing module.
# An env pins the versions that it was built with, so a new default does not reach it.
gpuprov_load() {
    local name=$1 pins=":${gpuprov_pins-}:"
    case $pins in
        *":$name/"*) pins=${pins#*":$name/"} && name=$name/${pins%%:*} ;;
    esac
    if ! gpuprov_module load "$name"; then
        gpuprov_missing=$name
        echo "gpuprov: the module $name did not load on $(uname -n)" >&2
        return 1
    fi
    gpuprov_loaded="$gpuprov_loaded $name"
}

# gpuprov_append NAME SEPARATOR TEXT, once however often the profile is sourced.
gpuprov_append() {
    local old
    eval "old=\${$1-}"
    case $2$old$2 in
        *"$2$3$2"*) export "$1=$old" ;;
        *) export "$1=${old:+$old$2}$3" ;;
    esac
}

# gpuprov_compute NAME COMMAND
gpuprov_compute() {
    local value
    if ! value=$(eval "$2"); then
        echo "gpuprov: $1 has no value on $(uname -n), because this failed: $2" >&2
        return 1
    fi
    export "$1=$value"
}

# gpuprov_with BLOCK on|off: whether an optional block runs.
gpuprov_with() {
    case ",${GPUPROV_WITHOUT-}," in *",$1,"*) return 1 ;; esac
    case ",${GPUPROV_WITH-}," in *",$1,"*) return 0 ;; esac
    [ "$2" = on ]
}

# Runs a function without -e and -u, which module systems and conda's scripts do not survive.
gpuprov_leniently() {
    local options=$- outcome
    set +eu
    "$@"
    outcome=$?
    case $options in *u*) set -u ;; esac
    case $options in *e*) set -e ;; esac
    return "$outcome"
}
