# shellcheck shell=sh disable=SC2154
# Stand-in: reports the declared glibc. Programs still run on this machine's.
[ "${1-}" = GNU_LIBC_VERSION ] || exec /usr/bin/getconf "$@"
echo "glibc $glibc"
