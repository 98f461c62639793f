# shellcheck shell=sh disable=SC2154
# Installs or repairs a part of ROOT/tool, whole or not at all.
# Given: folder, tools, and either wheels, or archive and count, the number of its files.

damage() {
    if [ -n "$archive" ]; then code_damage "$folder" "$count"; else libraries_damage "$folder" "$root/tools"; fi
}

take_lock tool
if [ ! -e "$folder/.gpuprov" ] || [ -n "$(damage)" ]; then
    begin_draft "$folder"
    mkdir -p "$draft"
    if [ -n "$archive" ]; then
        tar -xzmf "$archive" -C "$draft" --no-same-owner
    else
        # shellcheck disable=SC2086
        env -i "$tools/bin/uv" pip install --quiet --offline --no-index --no-config --no-cache \
            --no-deps --link-mode=copy --python="$tools/bin/python" \
            --python-platform="$wheel_platform" --target="$draft" $wheels
    fi
    # Users cannot write here, so without this each start would compile everything again.
    "$tools/bin/python" -I -m compileall -qq -x '/tests?/' "$draft" || :
    chmod -R a+rX "$draft"
    : >"$draft/.gpuprov"
    publish_draft "$folder"
fi
