# shellcheck shell=sh disable=SC2154
# Takes or renews the rollout's lock, and otherwise prints its holder and that one's last heartbeat.
# It follows install/lock.sh. Given: lock; me, or empty just to look; dead, a holder to evict.

[ -z "$dead" ] || break_lock "$dead" 0
if [ -n "$me" ]; then
    mkdir -p "${lock%/*}"
    ! ln -sT "$me" "$lock" 2>/dev/null || exit 0
    ! holds_lock || exec touch -c -h "$lock"
    [ -L "$lock" ] || ln -sT "$me" "$lock" || exit
    ! holds_lock || exit 0
fi
! holder=$(readlink "$lock") || echo "$holder $(stat -c %Y "$lock")"
