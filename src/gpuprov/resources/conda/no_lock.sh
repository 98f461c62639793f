# shellcheck shell=sh disable=SC2154
# Prints what the root has, and then the file that tells conda of it. Given: root, file.

# On a file, since Lustre locks a folder even without its flock option. 1 means that it is held.
if [ -r "$root/.gpuprov" ] && command -v flock >/dev/null; then
    flock -sn 9 9<"$root/.gpuprov" 2>/dev/null || [ $? = 1 ] || echo "no flock"
fi
cat "$root/$file" 2>/dev/null || :
