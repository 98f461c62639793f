# shellcheck shell=sh disable=SC2154
# Installs the packages with conda, for a user who prefers it. Given: conda, prefix, packages.

mkdir -p "$unpacked/home" "$unpacked/by-conda"
list=$unpacked/home/$unique.txt
{
    echo @EXPLICIT
    for line in $packages; do
        url=${line%#*}
        printf 'file://%s\n' "$files/${line##*#}/${url##*/}"
    done
} >"$list"
env -i PATH=/usr/bin:/bin HOME="$unpacked/home" CONDA_PKGS_DIRS="$unpacked/by-conda" \
    CONDA_SUBDIR="$platform" CONDA_NO_PLUGINS=true CONDA_SOLVER=classic \
    CONDA_ALLOW_SOFTLINKS=false CONDA_ADD_PIP_AS_PYTHON_DEPENDENCY=false \
    "$conda" create --yes --quiet --offline --no-default-packages \
    --override-channels --channel conda-forge --prefix "$prefix" --file "$list"
rm -f "$list"
