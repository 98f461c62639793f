# shellcheck shell=sh disable=SC2154
# Installing conda packages from the cache of files, never from the network.
# Given: micromamba, platform, packages (lines of URL#SHA256).

# Each admin has their own unpacked packages, as only a file's owner can hard-link it when it is
# read-only. The epoch changes when an edit may have reached them through such a link.
epoch=$(cat "$root/cache/unpacked/epoch" 2>/dev/null || echo 0)
unpacked=${unpacked:-$root/cache/unpacked/$(id -u)-$epoch}

# mamba VERB PREFIX [OPTION...]
mamba() {
    verb=$1 into=$2
    shift 2
    mkdir -p "$unpacked/home" "$unpacked/conda"
    list=$unpacked/home/$unique.txt
    printf '@EXPLICIT\n%s\n' "$packages" >"$list"
    outcome=0
    env -i PATH=/usr/bin:/bin HOME="$unpacked/home" CONDA_PKGS_DIRS="$unpacked/conda" \
        CONDA_SUBDIR="$platform" MAMBA_USE_LOCKFILES=false \
        "$micromamba" "$verb" --yes --quiet --no-rc --offline --no-allow-softlinks --no-pyc \
        --root-prefix "$unpacked/home" --prefix "$into" --file "$list" "$@" ||
        outcome=$?
    rm -f "$list"
    return "$outcome"
}

# Jobs that run side by side then only read the unpacked packages. The caller holds a lock.
unpack() {
    mkdir -p "$unpacked/conda"
    for line in $packages; do
        url=${line%#*}
        printf '%s\n' "$files/${line##*#}/${url##*/}"
    done >"$unpacked/archives"
    xargs ln -sf -t "$unpacked/conda" <"$unpacked/archives"
    rm -rf "$unpacked/scratch"
    # micromamba unpacks a package again if a file is gone, but not for the list of its entry points.
    find "$unpacked/conda/" -mindepth 1 -name 'linux-*' -prune -o -name noarch -prune -print | while read -r noarch; do
        for package in "$noarch"/*/site-packages; do
            [ -e "${package%/*}/info/link.json" ] || rm -f "${package%/*}/info/repodata_record.json"
        done
    done
    if ! mamba create "$unpacked/scratch" --download-only; then
        while read -r archive; do
            folder=${archive%/*}
            [ "$(sha256sum <"$archive")" = "${folder##*/}  -" ] || rm -f "$archive"
        done <"$unpacked/archives"
        fail "could not unpack the packages. Any damaged download is dropped, so run this again."
    fi
    find "$unpacked/conda" -maxdepth 1 -type l -delete
    find "$unpacked/conda/" -type d -name '*-*-*' -prune -name 'ncurses-*' | while read -r package; do
        list=$package/info/paths.json
        if targets_first <"$list" >"$list.new" && [ "$(wc -c <"$list.new")" -ge "$(wc -c <"$list")" ]; then
            mv -f "$list.new" "$list"
        fi
    done
}

# Reorders a package's paths.json. For each symlink, micromamba searches that list for its target,
# and ncurses has so many that it took longer to link than the hundred other packages of an env.
targets_first() {
    awk -F '"' '
        /^    \{$/ { entry[++count] = $0; inside = 1; next }
        inside && /^    \},?$/ { inside = 0; if (is_link[count]) links[sum[count]]++; next }
        inside {
            entry[count] = entry[count] "\n" $0
            if ($2 == "sha256") sum[count] = $4
            if ($4 == "softlink") is_link[count] = 1
            next
        }
        count { tail = tail "\n" $0; next }
        { print }
        END {
            for (i = 1; i <= count; i++) rank[i] = is_link[i] ? 0 : links[sum[i]] > 9 ? 9 : links[sum[i]] + 0
            for (wanted = 9; wanted >= 0; wanted--)
                for (i = 1; i <= count; i++)
                    if (rank[i] == wanted) printf "%s%s\n    }", (printed++ ? ",\n" : ""), entry[i]
            print tail
        }
    '
}
