# shellcheck shell=sh disable=SC2154
# Installs or replaces ROOT/conda, leaving its envs in place. Given: recipe, installer (or empty).

prefix=$root/conda
aside=$root/state/conda.previous

# move_base FROM TO
move_base() {
    mkdir -p "$2"
    find "$1" -mindepth 1 -maxdepth 1 ! -name envs ! -name .gpuprov -exec mv -t "$2" {} +
}

clear_base() {
    find "$prefix" -mindepth 1 -maxdepth 1 ! -name envs -exec rm -rf {} +
}

install_base() {
    if [ -n "$installer" ]; then
        # Installers write to the home folder, and refuse to run beside an active Python.
        mkdir -p "$unpacked/home" &&
            env -i PATH=/usr/bin:/bin HOME="$unpacked/home" bash "$installer" -b -u -p "$prefix" >&2
    else
        mkdir "$prefix/conda-meta" && : >"$prefix/conda-meta/history" &&
            mamba install "$prefix" --always-copy
    fi && env -i HOME="$unpacked/home" "$prefix/bin/conda" --version
}

is_whole() {
    [ -e "$prefix/.gpuprov" ] && [ -x "$prefix/bin/conda" ] && [ -x "$prefix/bin/python" ]
}

take_lock cache
if ! is_whole || [ "$(cat "$prefix/.gpuprov")" != "$recipe" ] ||
    [ -n "$(prefix_damage "$prefix" python)" ]; then
    [ -n "$installer" ] || unpack
    mkdir -p "$prefix"
    previous=''
    rm -rf "$aside"
    if is_whole; then
        previous=$(cat "$prefix/.gpuprov")
        rm "$prefix/.gpuprov"
        move_base "$prefix" "$aside"
    fi
    clear_base
    if ! install_base; then
        clear_base
        [ -z "$previous" ] || { move_base "$aside" "$prefix" && echo "$previous" >"$prefix/.gpuprov"; }
        fail "conda could not be installed in $prefix${previous:+; the earlier one is back}"
    fi
    # Conda merges the channels of all its settings files, and the site's are to be the only ones.
    rm -f "$prefix/condarc" "$prefix/.condarc"
    for settings in "$prefix"/condarc.d/*; do
        ! grep -qsE '^(default_)?channels' "$settings" || rm -f "$settings"
    done
    echo "$recipe" >"$prefix/.gpuprov"
    rm -rf "$aside"
fi
