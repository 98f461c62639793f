# shellcheck shell=sh disable=SC2154
# Replacing a folder of programs that may be running. The caller holds a lock.

# begin_draft FOLDER: sets `draft`, a name beside it to fill.
begin_draft() {
    draft=${1%/*}/.draft.${1##*/}
    rm -rf "$draft"
}

# publish_draft FOLDER: the old one is left to gc, as on NFS its removal kills what runs from it.
publish_draft() {
    if [ -L "$1" ]; then
        rm "$1"
    elif [ -e "$1" ]; then
        touch -c "$1" 2>/dev/null || :
        mv -T "$1" "${1%/*}/.replaced.$unique"
    fi
    mv -T "$draft" "$1"
}
