# shellcheck shell=sh disable=SC2154

# accept DRAFT SHA256 FILE: moves a download or upload into the cache, if it is what it should be.
accept() {
    actual=$(sha256sum <"$1")
    if [ "${actual%% *}" != "$2" ]; then
        rm -f "$1"
        echo "${3##*/} has the sha256 ${actual%% *}, not $2. It was not used." >&2
        return 1
    fi
    # A user's own root borrows the site's folders by links.
    [ ! -L "$files/${3%/*}" ] || rm "$files/${3%/*}"
    mkdir -p "$files/${3%/*}" && chmod 555 "$1" && sync "$1" && mv -f "$1" "$files/$3"
}
