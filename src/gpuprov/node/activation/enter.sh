# shellcheck shell=bash disable=SC2154
# Puts this shell in one generation. Given: gpuprov_prefix, gpuprov_profile, gpuprov_scripts.

gpuprov_leave() {
    local script rest=$PATH: entry kept=''
    if [ -n "${GPUPROV_GENERATION-}" ] && [ -d "$GPUPROV_GENERATION/etc/conda/deactivate.d" ]; then
        # shellcheck disable=SC2044,SC1090
        for script in $(find "$GPUPROV_GENERATION/etc/conda/deactivate.d" -name '*.sh'); do . "$script"; done
    fi
    while [ -n "$rest" ]; do
        entry=${rest%%:*} rest=${rest#*:}
        [ "$entry" = "${GPUPROV_GENERATION-}/bin" ] && [ "$entry" != /bin ] || kept=$kept:$entry
    done
    PATH=${kept#:}
}

# After the modules, or their python and numpy would come first.
gpuprov_take_precedence() {
    export PATH="$gpuprov_prefix/bin:$PATH" PYTHONNOUSERSITE=1
    unset PYTHONPATH PYTHONHOME EBPYTHONPREFIXES
    unalias python python3 pip pip3 2>/dev/null
    unset -f python python3 pip pip3 2>/dev/null
    hash -r
}

gpuprov_enter() {
    gpuprov_leave
    gpuprov_profile || return
    gpuprov_take_precedence
    export GPUPROV_GENERATION="$gpuprov_prefix" CONDA_PREFIX="$gpuprov_prefix"
    export GPU_PY="$gpuprov_prefix/bin/python"
    gpuprov_scripts
    return 0
}
