# shellcheck shell=sh disable=SC2154,SC2086
# Files arrive in batches, since starting a program takes longer than moving a small file.

# accept FOLDER LIST: moves the downloads or uploads in a folder into the cache, if they are what
# they should be, and prints each FILE. LIST has lines of "DRAFT SHA256 FILE". The folder goes.
accept() (
    folder=$1
    trap 'rm -rf "$folder"' EXIT
    cd "$folder" || exit
    sums=$(sha256sum ./* 2>/dev/null || :)
    drafts='' folders='' moves='' outcome=0
    while read -r draft sha256 file _; do
        case "$sums " in
            *"$sha256  ./$draft"[!0-9]*)
                drafts="$drafts $draft" folders="$folders $files/${file%/*}" moves="$moves $draft:$file"
                # A user's own root borrows the site's folders by links.
                [ ! -L "$files/${file%/*}" ] || rm "$files/${file%/*}"
                ;;
            *)
                outcome=1
                [ ! -e "$draft" ] || echo "${file##*/} has the sha256" \
                    "$(sha256sum <"$draft" | cut -d ' ' -f 1), not $sha256. It was not used." >&2
                ;;
        esac
    done <<END
$2
END
    [ -n "$drafts" ] && mkdir -p $folders && chmod 555 $drafts && sync $drafts || exit 1
    for move in $moves; do
        mv -f "${move%%:*}" "$files/${move#*:}" && printf '%s\n' "${move#*:}" || exit
    done
    exit "$outcome"
)
