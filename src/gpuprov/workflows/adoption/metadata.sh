# shellcheck shell=sh disable=SC2154
# Prints an env's records of its packages, as a tar archive in base64. It runs nothing of the env.
# Given: prefix.

cd "$prefix" 2>/dev/null || {
    echo "$prefix is not a folder that $(id -un) can enter" >&2
    exit 1
}
[ -d conda-meta ] || [ -f pyvenv.cfg ] || {
    echo "$prefix is neither a conda env nor a venv: it has no conda-meta and no pyvenv.cfg" >&2
    exit 1
}
archive=$(mktemp) || exit 1
trap 'rm -f "$archive"' EXIT
for file in conda-meta/*.json; do
    # pixi makes them readable by their owner alone.
    [ -r "$file" ] || [ ! -e "$file" ] || {
        echo "$(id -un) cannot read $prefix/$file. Ask its owner to run: chmod -R a+rX $prefix" >&2
        exit 1
    }
done
for file in pyvenv.cfg conda-meta/*.json \
    lib/python3*/site-packages/*.dist-info/METADATA \
    lib/python3*/site-packages/*.dist-info/direct_url.json \
    lib/python3*/site-packages/*.egg-info/PKG-INFO \
    lib/python3*/site-packages/*.egg-info \
    lib/python3*/site-packages/*.egg-link; do
    [ ! -f "$file" ] || printf '%s\0' "$file"
done | tar -czhf "$archive" --hard-dereference --null -T - && base64 "$archive"
