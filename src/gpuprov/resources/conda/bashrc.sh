# shellcheck shell=sh disable=SC2154
# Adds a line to ~/.bashrc in place of gpuprov's last, keeping its mode and any link. Given: line.

set -eu
bashrc=$(readlink -f "$HOME/.bashrc")
[ -e "$bashrc" ] || : >"$bashrc"
cp -p "$bashrc" "$bashrc.gpuprov"
{ grep -av '# gpuprov$' "$bashrc" || [ $? = 1 ]; printf '%s\n' "$line"; } >"$bashrc.gpuprov"
mv "$bashrc.gpuprov" "$bashrc"
