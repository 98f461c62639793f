# shellcheck shell=bash
# Takes this shell out of an env. GPUPROV_UNDO lists what entering it assigned, newest first, as
# quoted words: NAME SEPARATOR OLD NEW. A value is `=TEXT`, or empty if the variable was unset.
# Jobs inherit that list, perhaps from an earlier release, so its format must stay.

# gpuprov_undoable NAME... -- COMMAND...: runs the command, and records what it did to each NAME.
gpuprov_undoable() {
    local gpuprov_name=$1 gpuprov_old gpuprov_new gpuprov_word gpuprov_separator=: gpuprov_status=0
    shift
    eval "gpuprov_old=\"\${$gpuprov_name+=}\${$gpuprov_name-}\""
    if [ "$1" = -- ]; then shift; else set -- gpuprov_undoable "$@"; fi
    [ "$1" != gpuprov_append ] || gpuprov_separator=$3
    "$@" || gpuprov_status=$?
    eval "gpuprov_new=\"\${$gpuprov_name+=}\${$gpuprov_name-}\""
    if [ "$gpuprov_new" != "$gpuprov_old" ]; then
        local gpuprov_quote="'\"'\"'"
        for gpuprov_word in "$gpuprov_new" "$gpuprov_old" "$gpuprov_separator" "$gpuprov_name"; do
            gpuprov_word=${gpuprov_word//\'/$gpuprov_quote}
            export GPUPROV_UNDO="'$gpuprov_word' ${GPUPROV_UNDO-}"
        done
    fi
    return "$gpuprov_status"
}

# gpuprov_replace SEPARATOR ENTRIES [OTHERS]: edits the list in the caller's `value`.
gpuprov_replace() {
    local list=$1${value#[=]}$1 before
    case $list in *"$1$2$1"*) ;; *) return 0 ;; esac
    before=${list%%"$1$2$1"*}
    list=$before$1${3:+$3$1}${list#"$before$1$2$1"}
    list=${list#"$1"} && list=${list%"$1"}
    value="${list:+=$list}"
}

# gpuprov_without_unloaded NAME: drops from the caller's `old` the entries that came from modules
# which have been unloaded since. They could not take them back from a variable that hid them.
gpuprov_without_unloaded() {
    local rest=${GPUPROV_UNDO_MODULES-}: entry
    while [ -n "$rest" ]; do
        entry=${rest%%:*} rest=${rest#*:}
        case ::${LOADEDMODULES-}: in *":$entry:"*) ;; *) set -- "$@" "$entry" ;; esac
    done
    [ $# -gt 1 ] || return 0
    gpuprov_drop_from_old "$(
        unset "$1"
        export MODULEPATH="${GPUPROV_UNDO_MODULEPATH-}"
        for entry in "${@:2}"; do gpuprov_run_module load "$entry"; done >/dev/null 2>&1
        eval "printf %s \"\${$1-}\""
    )"
}

gpuprov_drop_from_old() {
    local rest=$1: entry value=$old
    while [ -n "$rest" ]; do
        entry=${rest%%:*} rest=${rest#*:}
        [ -z "$entry" ] || gpuprov_replace : "$entry"
    done
    old=$value
}

gpuprov_run_module() { eval "$("${LMOD_CMD:-${MODULES_CMD:-modulecmd}}" bash "$@")"; }

# gpuprov_undo NAME SEPARATOR OLD NEW. Of a variable that has changed since, only the env's entries
# in a list are taken out.
gpuprov_undo() {
    local value old=$3 new=$2${4#[=]}$2 before after
    eval "value=\"\${$1+=}\${$1-}\""
    if [ -n "${old#[=]}" ] && [ -z "${new##*"$2${old#[=]}$2"*}" ]; then
        before=${new%%"$2${old#[=]}$2"*} && after=${new#"$before$2${old#[=]}$2"}
        if [ "$value" = "$4" ]; then
            value=$old
        else
            [ -z "$before" ] || gpuprov_replace "$2" "${before#"$2"}"
            [ -z "$after" ] || gpuprov_replace "$2" "${after%"$2"}"
        fi
    else
        [ -z "${old#[=]}" ] || gpuprov_without_unloaded "$1"
        if [ "$value" = "$4" ]; then
            value=$old
        elif [ -z "$4" ] && [ -n "${LOADEDMODULES-}" ]; then
            # Modules have put their entries in a list that the env had cleared.
            gpuprov_drop_from_old "${value#[=]}"
            value=$value${old:+:${old#[=]}}
        elif [ "$2" != : ] || [ "${4#[=]/}" != "$4" ]; then
            gpuprov_drop_from_old "${value#[=]}"
            gpuprov_replace "$2" "${4#[=]}" "${old#[=]}"
        fi
    fi
    if [ -n "$value" ]; then export "$1$value"; else unset "$1"; fi
}

# An earlier release entered the generation and recorded nothing, so what it assigns is only unset.
gpuprov_undo_unrecorded() {
    eval "$(sed -nE '/^gpuprov_profile\(\) \{$/,$ {
        s/^ +export (\w+)=/gpuprov_undo \1 : "" "="/p
        s/^ +gpuprov_append (\w+) (\x27[^\x27]*\x27|[^ ]+) /gpuprov_undo \1 \2 "" "="/p
        s/^ +gpuprov_compute (\w+) .*/unset \1/p
    }' "$GPUPROV_GENERATION/.gpuprov/activate.sh" 2>/dev/null)"
    gpuprov_undo PATH : '' "=$GPUPROV_GENERATION/bin"
    if [ -n "${GPUPROV_LAYER-}" ]; then
        gpuprov_undo PATH : '' "=$GPUPROV_LAYER/bin"
        unset GPUPROV_LAYER PYTHONUSERBASE
    fi
    gpuprov_undo CONDA_PREFIX : '' "=$GPUPROV_GENERATION"
    unset GPUPROV_GENERATION GPU_PY PYTHONNOUSERSITE
}

gpuprov_leave_env() {
    local script
    if [ -n "${GPUPROV_GENERATION-}" ] && [ -d "$GPUPROV_GENERATION/etc/conda/deactivate.d" ]; then
        # shellcheck disable=SC2044,SC1090
        for script in $(find "$GPUPROV_GENERATION/etc/conda/deactivate.d" -name '*.sh'); do . "$script"; done
    fi
    if [ -n "${GPUPROV_UNDO-}" ]; then
        eval "set -- $GPUPROV_UNDO"
        while [ $# -ge 4 ]; do
            gpuprov_undo "$1" "$2" "$3" "$4"
            shift 4
        done
    elif [ -n "${GPUPROV_GENERATION-}" ]; then
        gpuprov_undo_unrecorded
    fi
    unset GPUPROV_UNDO GPUPROV_UNDO_MODULES GPUPROV_UNDO_MODULEPATH
}
