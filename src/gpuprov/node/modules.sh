# shellcheck shell=bash
# A clean `module` command, for Lmod and Tcl Modules, in bash or zsh.

# Gives this shell the module set-up of a fresh login on this node. A job inherits that of the
# node it was submitted from, whose modules are built for another CPU. The modules that a login
# loads by default are left in gpuprov_default_modules. Fails where there is no module system.
gpuprov_modules_init() {
    local login name
    # shellcheck disable=SC2016
    login=$(env -i HOME="${HOME-}" USER="${USER-}" PATH=/usr/bin:/bin bash --noprofile --norc -c '
        . /etc/profile >/dev/null 2>&1 </dev/null
        [ -n "$LMOD_CMD$MODULES_CMD" ] || MODULES_CMD=$(command -v modulecmd)
        [ -n "$LMOD_CMD$MODULES_CMD" ] || exit
        printf "gpuprov_module_command=%q\n" "${LMOD_CMD:-$MODULES_CMD}"
        printf "gpuprov_default_modules=%q\n" "$LOADEDMODULES"
        for name in MODULEPATH MODULESHOME MODULES_CMD ${!LMOD_@}; do
            [ -z "${!name}" ] || printf "export %s=%q\n" "$name" "${!name}"
        done')
    [ -n "$login" ] || return 1
    if [ -n "${LOADEDMODULES-}" ]; then
        eval "$(printf '%s\n' "$login" | head -n 1)"
        gpuprov_module --force purge >/dev/null 2>&1 || gpuprov_module purge >/dev/null 2>&1
    fi
    for name in $(env | sed -nE \
        's/^((_ModuleTable|__LMOD_|__MODULES_|EBROOT|EBVERSION|EBDEVEL)[A-Za-z0-9_]*)=.*/\1/p'); do
        unset "$name"
    done
    unset LOADEDMODULES _LMFILES_ MODULEPATH
    eval "$login"
}

# As `module`, but with an exit status that can be trusted.
gpuprov_module() {
    local commands
    # Lmod writes a cache to the home folder when a command is slower than LMOD_SHORT_TIME.
    # shellcheck disable=SC2154
    commands=$(LMOD_SHORT_TIME=86400 "$gpuprov_module_command" bash "$@") || return
    eval "$commands"
}
