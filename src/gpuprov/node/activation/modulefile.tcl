# Given: root, name.
module-whatis "The env $name, as built for this node's architecture"
source $root/libexec/switch_env.tcl
gpuprov_exclude_others

# Unloading must undo the generation that was loaded, which may no longer be the current one.
if {[module-info mode remove] && [info exists env(GPUPROV_GENERATION)]} {
    gpuprov_switch $root $env(GPUPROV_GENERATION)/.gpuprov/modulefile.tcl
} elseif {[module-info mode load]} {
    set prefix [exec bash $root/bin/activate_gpu_env --locate $name 2>@ stderr]
    gpuprov_switch $root $prefix/.gpuprov/modulefile.tcl
}
setenv GPUPROV_ENV $name
