# shellcheck shell=sh disable=SC2154
# Changes to a filesystem. Given: lustre, if lfs must be used whatever the mount's type.

# It may have gone since it was looked at.
need_mount() {
    find_mount || fail "$mount is not mounted"
}

# group_folder PATH GROUP, with PATH under the mount point
group_folder() {
    need_mount
    here=$real rest=$1/
    enter "$here"
    while [ -n "$rest" ]; do
        step=${rest%%/*} rest=${rest#*/}
        [ -n "$rest" ] && mode=755 || mode=700
        [ -e "./$step" ] || mkdir -m "$mode" "./$step"
        here=${here%/}/$step
        enter "$here"
    done
    chgrp "$2" .
    chmod g+rwxs .
    # Where ACLs are known to work, the next reading shows a failure.
    setfacl -d -m g::rwx . 2>/dev/null || :
}

# member_folder PATH USER. It inherits the group, the setgid bit and the default ACL.
member_folder() {
    need_mount
    # shellcheck disable=SC2016
    as_user "$2" sh -c 'umask 007 && mkdir "$1"' sh "$real/$1"
}

# set_quota u|g NAME SOFT_KIB KIB SOFT_FILES FILES
set_quota() {
    need_mount
    if [ -n "$lustre" ] || [ "$type" = lustre ]; then
        lfs setquota "-$1" "$2" -b "$3" -B "$4" -i "$5" -I "$6" "$real"
    else
        setquota "-$1" "$2" "$3" "$4" "$5" "$6" "$real"
    fi
}
