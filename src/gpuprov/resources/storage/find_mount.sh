# shellcheck shell=sh disable=SC2154
# Given: mount, a path.

# Sets real, type and options, and fails unless a filesystem is mounted at that very path.
find_mount() {
    # Looking inside wakes an automounter.
    ls -d "$mount/." >/dev/null 2>&1
    real=$(readlink -f "$mount") || real=$mount
    row=$(real=$real awk '$2 == ENVIRON["real"] && $3 != "autofs" { row = $3 " " $4 }
        END { print row }' /proc/self/mounts)
    # shellcheck disable=SC2034
    type=${row% *} options=${row#* }
    [ -n "$row" ]
}
