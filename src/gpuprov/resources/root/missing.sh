# shellcheck shell=sh disable=SC2154,SC3013
# Prints the free KiB, then those of the wanted files that the cache lacks, or holds damaged.
# Given: wanted (lines of "VERIFY SIZE KEY/NAME", with 1 to hash it, and 0 for an unknown size).

df -Pk "$root" | awk 'NR == 2 { print $4 }'
mkdir -p "$files" && cd "$files" || exit
sizes=$(printf '%s\n' "$wanted" | cut -d ' ' -f 3- | xargs -d '\n' stat -L -c '<%s %n>' 2>/dev/null || :)

# A file is renamed into its folder after its last write, so one that is newer has been changed.
is_suspect() {
    [ "$verify" = 0 ] && [ ! "$file" -nt "$key" ] || return 0
    case $sizes in *"<$size $file>"*) return 1 ;; *) [ "$size" != 0 ] ;; esac
}

# Only a key of 64 digits is a checksum.
is_intact() {
    case ${#key}:$file in
        64:*) [ "$(sha256sum <"$file")" = "$key  -" ] ;;
        *.gz) gzip -t <"$file" ;;
        */micromamba) "./$file" --version | grep -q . ;;
        *) false ;;
    esac 2>/dev/null
}

printf '%s\n' "$wanted" | while read -r verify size file; do
    key=${file%/*}
    if [ ! -f "$file" ] || { is_suspect && ! is_intact; }; then
        printf '%s\n' "$file"
    elif [ "$file" -nt "$key" ]; then
        touch -c "$key" 2>/dev/null || :
    fi
done
