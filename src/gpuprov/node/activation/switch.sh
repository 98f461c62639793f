# shellcheck shell=bash disable=SC2154,SC2034
# Moves this shell from one env to another, for activate_gpu_env and for the modulefiles.

# gpuprov_switch [GENERATION [module]]: leaves the current env, and enters that generation.
gpuprov_switch() {
    # Entering purges and loads modules, and one of those may be an env's.
    [ -z "${gpuprov_switching-}" ] || return 0
    local gpuprov_switching=1 gpuprov_pins gpuprov_replayed='' gpuprov_options=$- gpuprov_status=0
    set +eu
    gpuprov_leave_env
    [ $# = 0 ] || { gpuprov_read_generation "$@" && gpuprov_enter_undoably; } || gpuprov_status=$?
    case $gpuprov_options in *u*) set -u ;; esac
    case $gpuprov_options in *e*) set -e ;; esac
    return "$gpuprov_status"
}

# Defines the functions of a generation's activate.sh, with each assignment made undoable.
# Generations are sealed and outlive releases, so this is done as they are read.
gpuprov_read_generation() {
    local file=$1/.gpuprov/activate.sh code rest line words
    local LC_ALL=C # bash cuts up bytes three times as fast as characters
    IFS= read -r -d '' rest <"$file"
    code=${rest%%$'\n'"gpuprov_profile() {"*}
    if [ "$code" = "$rest" ]; then
        echo "gpuprov: $file is damaged" >&2
        return 1
    fi
    rest=${rest:${#code}}$'\n'
    while [ -n "$rest" ]; do
        line=${rest%%$'\n'*} && rest=${rest:${#line}+1}
        line=${line#"${line%%[! ]*}"} && words=${line#* }
        case $line in
            'export '* | 'gpuprov_append '* | 'gpuprov_compute '*)
                line="gpuprov_undoable ${words%%[ =]*} -- $line"
                ;;
            '. '*) line="gpuprov_conda_script $words" ;;
            'gpuprov_load '* | 'gpuprov_module '* | *'gpuprov_begin '*)
                [ "${2-}" != module ] || line="gpuprov_replay ${line%%||*}"
                ;;
            'gpuprov_leniently gpuprov_enter') break ;;
        esac
        code=$code$'\n'$line
    done
    eval "$code"
}

gpuprov_enter_undoably() {
    gpuprov_profile || return
    local modules=:${LOADEDMODULES-}:
    export GPUPROV_UNDO_MODULES="${modules/:${GPUPROV_MODULE-}:/:}"
    export GPUPROV_UNDO_MODULEPATH="${MODULEPATH-}"
    gpuprov_undoable PATH PYTHONNOUSERSITE PYTHONPATH PYTHONHOME EBPYTHONPREFIXES -- \
        gpuprov_take_precedence
    gpuprov_undoable GPUPROV_GENERATION CONDA_PREFIX GPU_PY -- export GPU_PY="$gpuprov_prefix/bin/python" \
        GPUPROV_GENERATION="$gpuprov_prefix" CONDA_PREFIX="$gpuprov_prefix"
    gpuprov_scripts
    return 0
}

# Not every package undoes its script. The generation's modulefile names all that they set.
gpuprov_conda_script() {
    local gpuprov_verb gpuprov_name gpuprov_rest
    set -- -- . "$1"
    while IFS=' ' read -r gpuprov_verb gpuprov_name gpuprov_rest; do
        case $gpuprov_verb:$gpuprov_name in
            *:*[!A-Za-z0-9_]* | *: | *:[0-9]*) ;;
            setenv:* | prepend-path:* | append-path:*) set -- "$gpuprov_name" "$@" ;;
        esac
    done <"$gpuprov_prefix/.gpuprov/modulefile.tcl"
    gpuprov_undoable PATH "$@"
}

# A profile's module step, after the modulefile has loaded the modules that the profile ends with.
# The steps that set variables may also need one that the profile loads only for a while.
gpuprov_replay() {
    case $1:${2-} in
        gpuprov_load:*)
            case :${LOADEDMODULES-}: in *":$2:"* | *":$2/"*) return 0 ;; esac
            gpuprov_replayed="$gpuprov_replayed:$2:"
            gpuprov_run_module load "$2"
            ;;
        gpuprov_module:unload)
            case $gpuprov_replayed in *":$3:"* | *":$3/"*) gpuprov_run_module unload "$3" ;; esac
            ;;
    esac
}
