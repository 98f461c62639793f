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

for env in envs/*; do
    record=$env/.gpuprov/generation.json
    [ -f "$record" ] && [ -x "$env/bin/python" ] || continue
    echo "env ${env#*/} $(cat "$record")"
    hold=generations/${env#*/}/hold.json
    [ ! -f "$hold" ] || echo "hold ${env#*/} $(cat "$hold")"
done
