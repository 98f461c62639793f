# shellcheck shell=sh disable=SC2154
# Installs a part of ROOT/tool, whole or not at all. Given: folder, tools, and archive or wheels.

take_lock tool
if [ ! -e "$folder/.gpuprov" ]; then
    rm -rf "$folder"
    mkdir -p "$folder"
    if [ -n "$archive" ]; then
        tar -xzmf "$archive" -C "$folder" --no-same-owner
    else
        # shellcheck disable=SC2086
        env -i "$tools/bin/uv" pip install --quiet --offline --no-index --no-config --no-cache \
            --no-deps --link-mode=copy --python="$tools/bin/python" \
            --python-platform="$wheel_platform" --target="$folder" $wheels
    fi
    # Users cannot write here, so without this each start would compile everything again.
    "$tools/bin/python" -I -m compileall -qq -x '/tests?/' "$folder" || :
    chmod -R a+rX "$folder"
    : >"$folder/.gpuprov"
fi
