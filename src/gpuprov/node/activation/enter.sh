# shellcheck shell=bash disable=SC2154
# Puts this shell in one generation. Given: gpuprov_prefix, gpuprov_profile, gpuprov_scripts.
# Users' shells come in through switch.sh, which calls these parts of every generation by name.

# After the modules, or their python and numpy would come first.
gpuprov_take_precedence() {
    export PATH="$gpuprov_prefix/bin:$PATH" PYTHONNOUSERSITE=1
    unset PYTHONPATH PYTHONHOME EBPYTHONPREFIXES
    unalias python python3 pip pip3 2>/dev/null
    unset -f python python3 pip pip3 2>/dev/null
    hash -r
}

gpuprov_enter() {
    gpuprov_profile || return
    gpuprov_take_precedence
    export GPUPROV_GENERATION="$gpuprov_prefix" CONDA_PREFIX="$gpuprov_prefix"
    export GPU_PY="$gpuprov_prefix/bin/python"
    gpuprov_scripts
    return 0
}
