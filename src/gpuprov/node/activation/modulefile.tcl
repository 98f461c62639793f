# Given: root, name.
module-whatis "The env $name, as built for this node's architecture"

# Unloading must undo the generation that was loaded, which may no longer be the current one.
if {[module-info mode remove] && [info exists env(GPUPROV_GENERATION)]} {
    source $env(GPUPROV_GENERATION)/.gpuprov/modulefile.tcl
} elseif {[module-info mode load]} {
    set prefix [exec bash $root/bin/activate_gpu_env --locate $name 2>@ stderr]
    source $prefix/.gpuprov/modulefile.tcl
}
setenv GPUPROV_ENV $name
