# shellcheck shell=sh disable=SC2154
# Writes stdin to a file, whole or not at all.
# Given: path, bytes.

set -eu
# As after writing in place, a link stays a link, and a file keeps its mode and owner.
if [ -L "$path" ]; then path=$(readlink -f -- "$path"); fi
if [ -e "$path" ] && [ ! -f "$path" ]; then
    echo "$path is not a regular file" >&2
    exit 1
fi

part=$(mktemp -- "$(dirname -- "$path")/.gpuprov-upload.XXXXXXXX")
trap 'rm -f -- "$part"' EXIT
trap 'exit 1' HUP INT PIPE TERM
cat >"$part"
if [ "$(wc -c <"$part")" -ne "$bytes" ]; then
    echo "$path: the upload was cut short" >&2
    exit 1
fi

if [ -e "$path" ]; then
    chown --reference="$path" -- "$part" 2>/dev/null ||
        chgrp --reference="$path" -- "$part" 2>/dev/null || :
    chmod --reference="$path" -- "$part"
else
    chmod '=rw' -- "$part"
fi
mv -f -- "$part" "$path"
