# shellcheck shell=sh disable=SC2154
# What is under the root, one thing to a line. Given: root.

[ -d "$root" ] || exit 127
cd "$root" || exit
is_claimed() { [ -f .gpuprov ] && [ -s .gpuprov ]; }
if ! is_claimed; then
    # An empty marker is what a full disk leaves.
    others=$(find . -mindepth 1 -maxdepth 1 ! -name lost+found \
        ! \( -name .gpuprov -type f -size 0 \) | head -n 1)
    [ -n "$others" ] || exit 127
    is_claimed || { echo foreign && exit; }
fi
echo "format $(cat .gpuprov)"
[ -d cache/users ] && stat -c 'folders %G %a' cache/unpacked

if [ -e conda/.gpuprov ] && [ -x conda/bin/conda ] && [ -x conda/bin/python ]; then
    echo "conda $(cat conda/.gpuprov)"
elif [ -d conda ]; then
    echo "conda unfinished"
fi

set --
for file in bin/* modulefiles/* profiles/* conda/.condarc tools/*/.gpuprov tool/*/*/.gpuprov; do
    [ -f "$file" ] && set -- "$@" "$file"
done
if [ $# -gt 0 ]; then
    sha256sum "$@" | sed 's/^/sha256 /'
    stat -c 'mode %a %n' "$@"
fi
for folder in libexec tool/bin tool/site; do
    [ -d "$folder" ] || continue
    find "$folder" -type f -exec sha256sum {} + | sed 's/^/sha256 /'
    find "$folder" -type f -exec stat -c 'mode %a %n' {} +
done

[ ! -f bin/activate_gpu_env ] || sed -n 's/^gpuprov_default_env=/default /p' bin/activate_gpu_env
[ ! -f libexec/node_arch ] || sed -nE -e 's/^ +(.*)\) echo ([^ ]+) ;;$/nodes \2 \1/p' \
    -e 's/^listed\(\) \{ echo (.*); \}$/nodes \1 */p' libexec/node_arch

# show KIND FILE: a record is one line.
show() {
    [ -f "$2" ] && read -r record <"$2" && printf '%s\n' "$1 $label $record"
}

# show_generation KIND LINK
show_generation() {
    [ -L "$2" ] && number=$(readlink "$2") || return 0
    echo "$1-number $label ${number##*/}"
    [ -f "$2/.gpuprov/activate.sh" ] && read -r line <"$2/.gpuprov/activate.sh" || return 0
    eval "$line"
    # shellcheck disable=SC3013
    if [ ! "$gpuprov_prefix" -ef "$2" ]; then
        echo "$1-moved $label $gpuprov_prefix"
    elif [ -x "$2/bin/python" ] && show "$1" "$2/.gpuprov/generation.json"; then
        echo "target $label $(grep -o '"target": {[^}]*}' "$2/.gpuprov/lock.json" | cut -d ' ' -f 2-)"
    fi
}

for folder in generations/*; do
    label=${folder#*/}
    [ -d "$folder" ] || continue
    echo "folder $label $folder"
    show_generation candidate "$folder/next"
    show_generation env "envs/$label"
    show hold "$folder/hold.json"
    show state "$folder/state.json"
    last=0
    for build in "$folder"/builds/[0-9]*; do
        [ ! -d "$build" ] || [ "${build##*/}" -lt "$last" ] || last=${build##*/}
    done
    show result "$folder/builds/$last/result.json" || show result "$folder/builds/$last/killed.json" && echo "last $label $last"
done
exit 0
