# shellcheck shell=sh disable=SC1091,SC2154
# Defines `module`, with the tree of this node's architecture.
# As on real clusters, a MODULEPATH that a job inherits from another node is kept.
export MODULESHOME MODULEPATH="${MODULEPATH:-$module_tree}"
unset module_tree
if [ -n "${ZSH_VERSION-}" ]; then
    . "$MODULESHOME/init/zsh"
elif [ -n "${BASH_VERSION-}" ]; then
    . "$MODULESHOME/init/bash"
else
    . "$MODULESHOME/init/sh"
fi
