# shellcheck shell=bash
# A clean `module` command, for Lmod and Tcl Modules, in bash or zsh.

# gpuprov_modules_init [purge]
# Gives this shell the module set-up of a fresh login on this node, with nothing loaded. A job
# inherits that of the node it was submitted from, whose modules are built for another CPU. The
# modules that a login has, after a purge if asked, are left in gpuprov_default_modules.
# Fails where there is no module system.
gpuprov_modules_init() {
    local login name
    # shellcheck disable=SC2016
    login=$(env -i HOME="${HOME-}" USER="${USER-}" PATH=/usr/bin:/bin bash --noprofile --norc -c '
        purge=$1
        . /etc/profile >/dev/null 2>&1 </dev/null
        command=${LMOD_CMD:-${MODULES_CMD:-$(command -v modulecmd)}}
        [ -n "$command" ] || exit
        unload() { [ -z "$LOADEDMODULES" ] || eval "$("$command" bash "$@" 2>/dev/null)"; }
        [ "$purge" != purge ] || unload purge
        printf "gpuprov_module_command=%q\n" "$command"
        printf "gpuprov_default_modules=%q\n" "$LOADEDMODULES"
        unload --force purge
        unload purge
        for name in $(compgen -e); do
            case $name in
                _* | LOADEDMODULES | PWD | OLDPWD | SHLVL | PS1) ;;
                MODULE* | LMOD_*) printf "export %s=%q\n" "$name" "${!name}" ;;
                *) printf "[ -n \"\${%s+set}\" ] || export %s=%q\n" "$name" "$name" "${!name}" ;;
            esac
        done' bash "${1-}")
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
    eval "$commands" || return
    # Tcl Modules 3 exits 0 whatever happened.
    [ "$1/$#/${gpuprov_module_command##*/}" = load/2/modulecmd ] || return 0
    case :${LOADEDMODULES-}: in *":$2:"* | *":$2/"*) ;; *) return 1 ;; esac
}
