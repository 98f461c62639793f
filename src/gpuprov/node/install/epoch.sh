# shellcheck shell=sh disable=SC2154
# Takes the cache's lock, and starts a new epoch of unpacked packages. Given: new_epoch (or empty).

take_lock cache
if [ -n "$new_epoch" ]; then
    echo "$new_epoch" >"$root/cache/unpacked/.$unique"
    mv -f "$root/cache/unpacked/.$unique" "$root/cache/unpacked/epoch"
fi
