# Given: root, name.
module-whatis "The env $name, as built for this node's architecture"
source $root/libexec/switch_env.tcl
gpuprov_exclude_others

# Unloading must undo the generation that was loaded, which may no longer be the current one.
if {[module-info mode remove] && [info exists env(GPUPROV_GENERATION)]} {
    gpuprov_switch $root $env(GPUPROV_GENERATION)/.gpuprov/modulefile.tcl
} elseif {[module-info mode load]} {
    set arch [exec $root/libexec/node_arch]
    set fragment $root/envs/${name}_$arch/.gpuprov/modulefile.tcl
    if {![file exists $fragment]} {
        error "${name}_$arch is not built"
    }
    gpuprov_switch $root $fragment
}
