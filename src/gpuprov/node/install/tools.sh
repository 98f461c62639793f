# shellcheck shell=sh disable=SC2154
# Installs the Python, micromamba and uv that builds use. Given: tools.

take_lock cache
if [ ! -e "$tools/.gpuprov" ]; then
    rm -rf "$tools"
    unpack
    # Copies, so that no edit to an env reaches them.
    mamba create "$tools" --always-copy
    # On a full disk micromamba cuts files short in silence. It is this write that then fails.
    echo whole >"$tools/.gpuprov.draft" || fail "cannot write to $tools. Is the disk full?"
    mv "$tools/.gpuprov.draft" "$tools/.gpuprov"
fi
