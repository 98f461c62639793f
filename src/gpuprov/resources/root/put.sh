# shellcheck shell=sh disable=SC2154

# put PATH MODE BASE64: replaces a file under the root by one rename.
put() {
    target=$root/$1
    draft=${target%/*}/.draft.$unique
    mkdir -p "${target%/*}"
    printf %s "$3" | base64 -d >"$draft" || { rm -f "$draft" && fail "could not write $target"; }
    chmod "$2" "$draft"
    mv -fT "$draft" "$target"
}
