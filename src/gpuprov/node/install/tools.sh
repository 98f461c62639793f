# shellcheck shell=sh disable=SC2154
# Installs or repairs the Python, micromamba and uv that builds use. Given: tools.

take_lock cache
if [ -n "$(tools_damage "$tools")" ]; then
    begin_draft "$tools"
    unpack
    # Copies, so that no edit to an env reaches them.
    mamba create "$draft" --always-copy --relocate-prefix "$tools"
    [ -e "$draft/bin/micromamba" ] || cp "$micromamba" "$draft/bin/micromamba"
    # On a full disk micromamba cuts files short in silence. It is this write that then fails.
    echo whole >"$draft/.gpuprov" || fail "cannot write to $tools. Is the disk full?"
    publish_draft "$tools"
fi
