# shellcheck shell=sh disable=SC2154
# Work folders and quotas. Given: folders, under the mount point; subjects, as u:NAME and g:NAME;
# lustre, if lfs must be used whatever the mount's type.

has_acls() {
    command -v getfacl >/dev/null || return
    case $type,$options, in
    *,noacl,*) false ;;
    ext[234],* | xfs,* | btrfs,*) true ;;
    lustre,*) lctl get_param -n 'mdc.*.connect_flags' 2>/dev/null | grep -qx acl ;;
    *) false ;;
    esac
}

describe() {
    if [ -L "$1" ]; then
        echo link
    elif [ -d "$1" ]; then
        acl=unsupported
        if has_acls; then
            getfacl -cdp "$1" | grep -q '^group::rwx$' && acl=yes || acl=no
        fi
        [ -w "$1" ] && access=writable || access=closed
        echo "folder $(stat -c %a "$1") $acl $access $(stat -c %G "$1")"
    elif [ -e "$1" ]; then
        echo file
    else
        above=${1%/*}
        until [ -e "$above/" ] || [ -z "$above" ]; do above=${above%/*}; done
        [ -x "$above/" ] && echo missing || echo denied
    fi
}

find_mount || exit 0
part login
echo "$uid $self"
for folder in $folders; do
    part "folder $folder"
    describe "$real/$folder"
done
for subject in $subjects; do
    name=${subject#?:}
    case $subject in
    u:*) database=passwd ;;
    *) database=group ;;
    esac
    part "quota $subject"
    if ! getent "$database" "$name" >/dev/null; then
        echo unknown
    elif [ -n "$lustre" ] || [ "$type" = lustre ]; then
        lfs quota "-${subject%%:*}" "$name" "$real"
    else
        quota -v -w --filesystem="$real" "-${subject%%:*}" "$name"
    fi
done
exit 0
