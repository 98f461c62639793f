# shellcheck shell=sh disable=SC2154
# Finds what users need under the root, and may not read, enter or run.
# The script that follows defines `act`, which runs find with an action after its arguments.

# Leases, build logs and the envs that people made with the base conda may be private.
find_closed() {
    act "$@" \( -regex 'generations/[^/]*/\(leases\|builds\)' -o -path conda/envs -o -path conda/pkgs \
        -o -name '.draft.*' -o -name '.replaced.*' -o -name "$skipped" \) -prune -o \
        ! -type l \( ! -perm -444 -o \( -type d -o -perm /111 \) ! -perm -111 \)
}

# each_closed SKIPPED GENERATION...: passes over one name, and looks deep into these generations.
each_closed() {
    skipped=$1
    shift
    # The modes of gpuprov's files in the first three are checked with their contents.
    find_closed bin modulefiles profiles .gpuprov envs cache cache/users -maxdepth 0
    find_closed generations -maxdepth 3
    find_closed libexec tools tool conda cache/files
    [ $# = 0 ] || find_closed "$@"
}
