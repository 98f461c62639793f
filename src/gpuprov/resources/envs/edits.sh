# shellcheck shell=sh disable=SC2154
# What has changed in the published envs since they were sealed: "ENV PATH". Given: root.

cd "$root/envs" 2>/dev/null || exit 0

# Installs show near the top, so that comes first, in case a large env outlasts the time limit.
for depth in 3 99; do
    for env in * ../generations/*/next; do
        [ -f "$env/.gpuprov/generation.json" ] || continue
        (cd "$env" && find bin conda-meta etc lib .gpuprov/* -maxdepth "$depth" -name __pycache__ -prune -o \
            -newer .gpuprov/generation.json -printf "$env %p\n" 2>/dev/null | tail -n 5)
    done
done
