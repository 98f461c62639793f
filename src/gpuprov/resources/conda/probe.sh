# shellcheck shell=sh disable=SC2154
# A conda installation, read from its records: running conda takes a second.
# Given: prefix, or nothing to look in the usual places.

if [ -z "$prefix" ]; then
    conda=${CONDA_EXE:-$(command -v conda)}
    for prefix in "${conda%/*/conda}" ~/miniforge3 ~/miniconda3 ~/anaconda3 /opt/conda; do
        [ -z "$prefix" ] || [ ! -d "$prefix/conda-meta" ] || break
    done
fi
[ -d "$prefix/conda-meta" ] || exit 127

part prefix
printf '%s\n' "$prefix"
[ ! -x "$prefix/bin/conda" ] || part runnable
part records
printf '%s\n' "$prefix"/conda-meta/conda-[0-9]*.json "$prefix"/conda-meta/python-[0-9]*.json
part envs
for records in "$prefix"/envs/*/conda-meta; do
    [ ! -d "$records" ] || printf '%s\n' "${records%/conda-meta}"
done
