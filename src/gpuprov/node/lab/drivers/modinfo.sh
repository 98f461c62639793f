#!/bin/sh
# Stand-in for modinfo, which knows the modules that the stand-in for DKMS has built.
kernel=$(uname -r) field='' name=''
while [ "$#" -gt 0 ]; do
    case $1 in
    -k | --set-version) kernel=$2 && shift ;;
    -F | --field) field=$2 && shift ;;
    --field=*) field=${1#*=} ;;
    -n | --filename) field=filename ;;
    -l | --license) field=license ;;
    *) name=$(echo "$1" | tr _ -) ;;
    esac
    shift
done
file=/lib/modules/$kernel/updates/dkms/$name.ko
if [ ! -e "$file" ]; then
    echo "modinfo: ERROR: Module $name not found." >&2
    exit 1
fi
printf '%-16s%s\n' filename: "$file" | cat - "$file" | sed -n "s/^${field:+$field: *}//p"
