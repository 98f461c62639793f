# shellcheck shell=sh disable=SC2154
# Makes the root, or takes an empty folder for it. Given: group, format.

is_claimed() {
    [ -f "$root/.gpuprov" ] && [ -s "$root/.gpuprov" ]
}

if ! is_claimed; then
    (umask 022 && mkdir -p "$root") || fail "cannot make $root. Is its filesystem mounted?"
    others=$(find "$root/" -mindepth 1 -maxdepth 1 ! -name lost+found \
        ! \( -name .gpuprov -type f -size 0 \) | head -n 1)
    # Another node may have claimed it in this very moment.
    [ -z "$others" ] || is_claimed || fail "$root holds files that are not gpuprov's"
    chmod a+rx "$root"
    # Never truncated: beside other files, an empty marker would make the root another's.
    is_claimed || echo "$format" 1<>"$root/.gpuprov" || fail "cannot write to $root. Is it full?"
fi

cd "$root" || exit
set -- . bin envs generations libexec modulefiles profiles state tools cache cache/files
mkdir -p "$@" cache/unpacked
[ -d cache/users ] || mkdir -m 1777 cache/users 2>/dev/null || [ -d cache/users ]

if [ -n "$group" ]; then
    find conda libexec tool cache/wheels -type d -user "$(id -u)" \
        -exec chgrp -- "$group" {} + -exec chmod g+ws {} + 2>/dev/null || :
    # The next deploy judges all of these by the last.
    for folder in "$@" generations/* generations/*/builds generations/*/leases cache/unpacked; do
        [ -d "$folder" ] || continue
        [ "$(stat -c %G "$folder")" = "$group" ] || chgrp -- "$group" "$folder"
        [ "$(stat -c %a "$folder")" = 2775 ] || chmod 2775 "$folder"
    done
fi
