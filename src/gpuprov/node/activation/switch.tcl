# Loads or unloads a generation, given its modulefile. bash and zsh take only its modules from that
# file, and then run activation's own code: module systems rewrite values, and forget old ones.
proc gpuprov_switch {root fragment} {
    global env
    set loading [module-info mode load]
    set fragment [file normalize $fragment]
    set in_shell [regexp {^(bash|zsh)$} [module-info shell]]
    if {!$in_shell || !($loading || [info exists env(GPUPROV_UNDO)])} {
        # Lmod reads files as Latin-1 in any locale, and passes values on as UTF-8.
        if {[info exists ::ModuleTool] && $::ModuleTool eq "Lmod"} {
            source -encoding utf-8 $fragment
        } else {
            source $fragment
        }
        return
    }
    namespace eval modules_only {
        upvar #0 env env
        foreach command {setenv unsetenv prepend-path append-path} {proc $command args {}}
    }
    namespace eval modules_only [list source $fragment]
    set generation [string map {' '\\''} [file dirname [file dirname $fragment]]]
    set arguments [expr {$loading ? "'$generation' module" : ""}]
    puts stdout ". $root/libexec/switch_env.sh && gpuprov_switch $arguments;"
}

# Two envs' modules would undo each other's variables.
proc gpuprov_exclude_others {} {
    global env
    set own [module-info name]
    if {[module-info mode load] && [info exists env(GPUPROV_MODULE)]} {
        set other $env(GPUPROV_MODULE)
        if {$other ne $own && [is-loaded $other]} {
            error "the env $other is loaded. To change envs, run: module switch $other $own"
        }
    }
    setenv GPUPROV_MODULE $own
}
