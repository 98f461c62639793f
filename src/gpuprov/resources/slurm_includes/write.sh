# shellcheck shell=sh
# write PATH TEXT: through any link, since /etc/slurm is often one.
write() {
    umask 022
    file=$(readlink -m "$1")
    mkdir -p "${file%/*}"
    put_file "$file" "$2"
}
