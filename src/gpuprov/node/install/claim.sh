# shellcheck shell=sh disable=SC2154
# Makes the root, or takes an empty folder for it. Given: group, format.

if [ ! -e "$root/.gpuprov" ]; then
    (umask 022 && mkdir -p "$root") || fail "cannot make $root. Is its filesystem mounted?"
    others=$(find "$root/" -mindepth 1 -maxdepth 1 ! -name lost+found | head -n 1)
    # Another node may have claimed it in this very moment.
    [ -z "$others" ] || [ -e "$root/.gpuprov" ] || fail "$root holds files that are not gpuprov's"
    [ -e "$root/.gpuprov" ] || echo "$format" >"$root/.gpuprov"
    chmod a+r "$root/.gpuprov"
    chmod a+rx "$root"
fi

cd "$root" || exit
set -- . bin envs generations libexec modulefiles profiles state tools cache cache/files cache/unpacked
mkdir -p "$@"
[ -d cache/users ] || mkdir -m 1777 cache/users 2>/dev/null || [ -d cache/users ]

if [ -n "$group" ]; then
    for folder in "$@" generations/* generations/*/builds; do
        [ -d "$folder" ] || continue
        [ "$(stat -c %G "$folder")" = "$group" ] || chgrp -- "$group" "$folder"
        [ "$(stat -c %a "$folder")" = 2775 ] || chmod 2775 "$folder"
    done
fi
