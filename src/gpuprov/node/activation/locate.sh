# shellcheck shell=bash disable=SC2154,SC2034
# Finds a generation. Given: gpuprov_root, gpuprov_offered, gpuprov_find_own and gpuprov_lease.

gpuprov_say() {
    echo "activate_gpu_env: $*" >&2
}

# gpuprov_locate NAME[@next|@NUMBER]: sets gpuprov_prefix, gpuprov_label, own and layer.
gpuprov_locate() {
    local arch link line personal
    arch=$("$gpuprov_root/libexec/node_arch") || return
    gpuprov_label=${1%%@*}_$arch own=/dev/null
    [ "${GPUPROV_PERSONAL-}" = 0 ] || gpuprov_find_own
    gpuprov_find_personal "${1%%@*}" "$arch"
    link=$gpuprov_root/envs/$gpuprov_label
    case $1 in
        *@*) gpuprov_choose_version "${1#*@}" || return ;;
        *) [ ! -r "$personal/.gpuprov/activate.sh" ] || link=$personal ;;
    esac
    # All of a job's nodes stay with what its first node entered, whatever is published meanwhile.
    if [ "${GPUPROV_PINNED-}" = "${SLURM_JOB_ID-} $1 $arch" ]; then
        link=$GPUPROV_PINNED_GENERATION layer=${GPUPROV_PINNED_LAYER:-/dev/null}
        personal=$link # It has its lease, if it needs one.
    fi
    if [ ! -r "$link/.gpuprov/activate.sh" ]; then
        gpuprov_say_not_built "$arch"
        return 1
    fi
    # The generation's own path, by which a job outlives a change of the link.
    read -r line <"$link/.gpuprov/activate.sh" && eval "$line"
    if [ ! -x "$gpuprov_prefix/bin/python" ]; then
        gpuprov_say "$gpuprov_label needs $gpuprov_prefix/bin/python, which is gone. It must be built again."
        return 1
    fi
    [ "$link" != "$personal" ] || return 0
    gpuprov_lease "$gpuprov_prefix"
    case $gpuprov_offered in
        '' | *" $gpuprov_label "*) ;;
        *) gpuprov_say "the site no longer offers ${1%%@*} on $arch, so it may soon be removed." ;;
    esac
}

# gpuprov_find_personal NAME ARCH: sets personal and layer, which may predate a rename of ARCH.
gpuprov_find_personal() {
    local earlier names=$gpuprov_root/state/earlier-archs/$2
    personal=$own/envs/${1}_$2 layer=$own/layers/${1}_$2
    [ -r "$names" ] || return 0
    while read -r earlier; do
        case $gpuprov_offered in *"_$earlier "*) continue ;; esac
        [ -e "$personal" ] || personal=$own/envs/${1}_$earlier
        [ -e "$layer" ] || layer=$own/layers/${1}_$earlier
    done <"$names"
}

gpuprov_choose_version() {
    local folder=$gpuprov_root/generations/$gpuprov_label
    case $1 in
        next) ;;
        '' | *[!0-9]*) gpuprov_say "after @ comes next, or a generation's number, not \"$1\"." && return 1 ;;
    esac
    if [ -r "$folder/$1/.gpuprov/generation.json" ]; then
        link=$folder/$1
    elif [ "$1" != next ]; then
        gpuprov_say "$gpuprov_label has no generation $1." && return 1
    elif [ -n "${SLURM_JOB_ID-}" ]; then # It may have been promoted while the job was queued.
        gpuprov_say "$gpuprov_label has no candidate now, so this job gets the current generation."
    else
        gpuprov_say "$gpuprov_label has no candidate." && return 1
    fi
}

gpuprov_say_not_built() {
    if [ -e "$gpuprov_root/generations/$gpuprov_label/next" ]; then
        gpuprov_say "$gpuprov_label is not published yet. Try it as ${gpuprov_label%_*}@next."
    else
        # shellcheck disable=SC2012
        gpuprov_say "$(uname -n) is a $1 node, and $gpuprov_label is not built." \
            "Built for it: $(ls "$gpuprov_root/envs" "$own/envs" 2>/dev/null | sed -n "s/_$1\$//p" | sort -u | xargs | grep . || echo nothing)."
    fi
}
