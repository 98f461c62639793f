# shellcheck shell=sh disable=SC2154
# Downloads into the cache. Prints "FILE REASON" for each that fails. Given: wanted ("FILE URL").

streams=6

# URLs go through stdin, since they may hold a token that ps would show.
get() {
    if command -v curl >/dev/null; then
        printf 'url = "%s"\n' "$1" | curl -q -K - -fsSLg --netrc-optional --retry 2 --connect-timeout 15 \
            --speed-limit 1 --speed-time 180 -o "$2"
    else
        printf '%s\n' "$1" | wget -nv -i - -t 3 -T 180 -O "$2" \
            ${SSL_CERT_FILE:+--ca-certificate="$SSL_CERT_FILE"}
    fi
}

# A stream gives up at its first failure: with no network, every other file would fail as slowly.
stream() {
    draft=$files/.draft.$unique.$1
    printf '%s\n' "$wanted" | awk "NR % $streams == $1" | while read -r file url; do
        if ! reason=$({ get "$url" "$draft" && accept "$draft" "${file%%/*}" "$file"; } 2>&1); then
            rm -f "$draft"
            printf '%s %s\n' "$file" "$(printf '%s\n' "$reason" | tail -n 1)"
            break
        fi
    done
}

for number in $(seq 0 $((streams - 1))); do stream "$number" & done
wait
