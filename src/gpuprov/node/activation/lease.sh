# shellcheck shell=bash disable=SC2296
# gpuprov_lease PREFIX: as node/lease.py, which explains it. Mostly this starts no process.
gpuprov_lease() {
    local now lease old
    if [ -n "${ZSH_VERSION-}" ]; then now=${(%):-"%D{%s}"}; else printf -v now '%(%s)T' -1; fi
    lease=${1%/*}/leases/${1##*/}/$UID.${now%?}
    [ ! -e "$lease" ] && [ ! -L "$lease" ] && { true >>"$lease"; } 2>/dev/null || return 0
    for old in "${lease%.*}".*; do
        [[ ! $old < $lease ]] || command rm -f "$old" 2>/dev/null || :
    done
}
