# shellcheck shell=sh disable=SC2154
# Downloads into the cache. Prints "FILE" for each that arrives, and "! REASON" for each failure.
# Given: wanted (lines of "DRAFT SHA256 FILE BATCH URL"), batches, streams, and drafts, a prefix.

by_curl() {
    curl -q -K - -fsSLg --netrc-optional --retry 2 --connect-timeout 15 --speed-limit 1 --speed-time 180 "$@"
}

# get FOLDER: reads lines of `wanted`. URLs go through stdin, as ps would show their tokens.
get() {
    cd "$1" || return
    if curl -q --fail-early --version >/dev/null 2>&1; then # from curl 7.52 on
        while read -r draft _ _ _ url; do printf 'url = "%s"\noutput = %s\n' "$url" "$draft"; done |
            by_curl --fail-early
    elif command -v curl >/dev/null; then
        while read -r draft _ _ _ url; do printf 'url = "%s"\n' "$url" | by_curl -o "$draft" || return; done
    else
        while read -r draft _ _ _ url; do
            printf '%s\n' "$url" | wget -nv -i - -t 3 -T 180 -O "$draft" \
                ${SSL_CERT_FILE:+--ca-certificate="$SSL_CERT_FILE"} || return
        done
    fi
}

# A stream gives up at its first failure: with no network, every other file would fail as slowly.
stream() {
    for batch in $(seq "$1" "$streams" "$batches"); do
        list=$(printf '%s\n' "$wanted" | awk "\$4 == $batch")
        reason=$({ mkdir "$drafts.$batch" && printf '%s\n' "$list" | get "$drafts.$batch"; } 2>&1) && reason=''
        if ! wrong=$(accept "$drafts.$batch" "$list" 2>&1 >&3); then
            printf '! %s\n' "$(printf '%s\n' "${reason:-$wrong}" | tail -n 1)"
            break
        fi
    done 3>&1
}

for number in $(seq "$streams"); do stream "$number" & done
wait
