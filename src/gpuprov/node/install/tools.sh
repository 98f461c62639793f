# shellcheck shell=sh disable=SC2154
# Installs the Python, micromamba and uv that builds use. Given: tools.

take_lock cache
if [ ! -e "$tools/.gpuprov" ]; then
    rm -rf "$tools"
    unpack
    # Copies, so that no edit to an env reaches them.
    mamba create "$tools" --always-copy
    : >"$tools/.gpuprov"
fi
