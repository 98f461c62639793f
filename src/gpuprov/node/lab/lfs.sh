#!/bin/sh
# The lab's stand-in for Lustre's lfs. It records limits and counts real files, but enforces nothing.
#   lfs quota [-h] [-u USER | -g GROUP] MOUNT
#   lfs setquota -u USER | -g GROUP -b KIB -B KIB -i FILES -I FILES MOUNT
set -eu

refuse() {
    echo "lfs (the lab's stand-in): $1" >&2
    exit 22
}

case ${1-} in
quota | setquota) verb=$1 && shift ;;
*) refuse "it knows quota and setquota alone" ;;
esac
kind=user name=$(id -un) b=0 B=0 i=0 I=0
while getopts hu:g:b:B:i:I: option; do
    case $option in
    u) kind=user name=$OPTARG ;;
    g) kind=group name=$OPTARG ;;
    b) b=$OPTARG ;;
    B) B=$OPTARG ;;
    i) i=$OPTARG ;;
    I) I=$OPTARG ;;
    h) ;;
    *) refuse "it does not know that option" ;;
    esac
done
shift $((OPTIND - 1))
[ $# = 1 ] || refuse "name one mount point"
[ -d "$1/.lab-lustre" ] || refuse "$1 is not a Lustre mount point"
case $b$B$i$I in *[!0-9]*) refuse "give limits as plain numbers" ;; esac

if [ "$kind" = user ]; then
    short=usr id=uid number=$(id -u "$name") own=$(id -u)
else
    short=grp id=gid number=$(getent group "$name" | cut -d: -f3) own=$(id -G)
fi
[ -n "$number" ] || refuse "there is no group $name"
record=$1/.lab-lustre/$id-$number

if [ "$verb" = setquota ]; then
    [ "$(id -u)" = 0 ] || refuse "Operation not permitted"
    echo "$b $B $i $I" >"$record"
    chmod 644 "$record"
    exit
fi
case " $own " in *" $number "*) ;; *) [ "$(id -u)" = 0 ] || refuse "Permission denied" ;; esac
[ ! -e "$record" ] || read -r b B i I <"$record"
echo "Disk quotas for $short $name ($id $number):"
echo "     Filesystem  kbytes   quota   limit   grace   files   quota   limit   grace"
find "$1" "-$id" "$number" -printf '%k\n' 2>/dev/null |
    awk -v mount="$1" -v space="$b $B" -v files="$i $I" \
        '{ used += $1 } END { printf "%15s %7.0f %s - %7d %s -\n", mount, used, space, NR, files }'
