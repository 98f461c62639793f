#!/bin/sh
# Stand-in for DKMS. A module is a text file of what modinfo prints.
set -eu
tree=/var/lib/dkms

fail() {
    echo "Error! $2" >&2
    exit "$1"
}

# Each of these is given NAME/VERSION.
status() {
    built=''
    for folder in "$tree/$1"/kernel-*; do
        [ -e "$folder" ] || continue
        built=${folder##*/kernel-}
        case $kernel in '' | "$built") echo "$1, $built, $(uname -m): installed" ;; esac
    done
    [ -n "$built" ] || echo "$1: added"
}

add() {
    [ -e "/usr/src/${1%/*}-${1#*/}/dkms.conf" ] || fail 2 "Could not find module source directory."
    mkdir -p "$tree/$1"
}

install() {
    BUILT_MODULE_NAME='' MODULE_VERSION='' MODULE_LICENSE=''
    # shellcheck disable=SC1090
    . "/usr/src/${1%/*}-${1#*/}/dkms.conf"
    modules=/lib/modules/$kernel
    [ -d "$modules/build" ] ||
        fail 1 "Your kernel headers for kernel $kernel cannot be found at $modules/build."
    /.lab/drivers/compile "$BUILT_MODULE_NAME" "$MODULE_VERSION"
    [ -e "$tree/mok.pub" ] || echo "A stand-in for the key that signs modules." >"$tree/mok.pub"
    mkdir -p "$modules/updates/dkms"
    printf '%-16s%s\n' version: "$MODULE_VERSION" license: "$MODULE_LICENSE" vermagic: "$kernel" \
        >"$modules/updates/dkms/$BUILT_MODULE_NAME.ko"
    : >"$tree/$1/kernel-$kernel"
    echo "Installing $modules/updates/dkms/$BUILT_MODULE_NAME.ko"
}

remove() {
    for folder in "$tree/$1"/kernel-${kernel:-*}; do
        rm -f "/lib/modules/${folder##*/kernel-}/updates/dkms/${1%/*}.ko" "$folder"
    done
    rmdir --ignore-fail-on-non-empty "$tree/$1" "$tree/${1%/*}"
}

action='' name='' version='' kernel='' all=''
while [ "$#" -gt 0 ]; do
    case $1 in
    -k | --kernelver) kernel=${2%/*} && shift ;;
    -m) name=$2 && shift ;;
    -v) version=$2 && shift ;;
    --all) all=yes ;;
    --force) ;;
    -*) fail 2 "The lab's stand-in for dkms has no option $1" ;;
    *) if [ -z "$action" ]; then action=$1; else name=$1; fi ;;
    esac
    shift
done
case $name in */*) version=${name#*/} name=${name%/*} ;; esac
if [ "$action" != status ]; then
    [ "$(id -u)" = 0 ] || fail 1 "You must be root to use this command."
    [ -n "$all$kernel" ] || kernel=$(uname -r)
fi

case $action in
status | autoinstall)
    for source in "$tree"/${name:-*}/${version:-*}; do
        [ -d "$source" ] || continue
        if [ "$action" = status ]; then
            status "${source#"$tree"/}"
        elif [ ! -e "$source/kernel-$kernel" ]; then
            install "${source#"$tree"/}"
        fi
    done
    ;;
add) add "$name/$version" ;;
install)
    add "$name/$version"
    install "$name/$version"
    ;;
remove)
    [ -d "$tree/$name/$version" ] || fail 3 "The module $name/$version is not in the DKMS tree."
    remove "$name/$version"
    ;;
*) fail 2 "The lab's stand-in for dkms has no action $action" ;;
esac
