# shellcheck shell=sh disable=SC2154
# Unpacks the build agent. Given: agent, archive.

mkdir "$agent.$unique"
tar -xzf "$archive" -C "$agent.$unique"
mv -T "$agent.$unique" "$agent" 2>/dev/null || rm -rf "$agent.$unique"
[ -d "$agent" ]
