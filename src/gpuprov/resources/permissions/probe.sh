# shellcheck shell=sh disable=SC2154
# Prints who asks, the modes of the root and of the folders on the way to it, and a few of each
# owner's closed paths. Given: root.

cd "$root" 2>/dev/null || exit 0
echo "user $(id -un)"
for folder in "$root" "$(dirname "$(pwd -P)")"; do
    while [ "$folder" != / ]; do
        stat -L --printf 'folder %a %n\t%G\n' "$folder"
        folder=$(dirname "$folder")
    done
done
[ ! -d cache/users ] || stat -c 'users_cache %a' cache/users

act() {
    find "$@" -printf 'closed %p\t%u\n' 2>/dev/null | awk 'seen[$NF]++ < 4'
}

# Bytecode that cannot be read only costs time.
each_closed __pycache__ envs/*/
