# shellcheck shell=sh disable=SC2154
# gpuprov's two files, and the nodes that the rest of Slurm's configuration defines.
# Given: slurm_conf and gres_conf, those two files; path, the folder of Slurm's commands.

# own NAME FILE
own() {
    folder=$(dirname "$2")
    while [ ! -e "$folder" ]; do folder=$(dirname "$folder"); done
    [ ! -w "$folder" ] || part "$1 writable"
    [ -e "$2" ] || return 0
    part "$1 mode"
    stat -c %a "$2"
    part "$1 text"
    base64 <"$2" || exit
}

# walk FILE OWN DEPTH: as Slurm does, which looks for a relative Include beside slurm.conf.
walk() {
    if [ "$(readlink -m "$1")" = "$2" ]; then
        echo included
    elif [ "$3" -gt 8 ] || [ ! -f "$1" ] || [ ! -r "$1" ]; then
        echo "unread $1"
    else
        sed -n 's/#.*//; s/^[[:space:]]*\(\(NodeName\|Name\)[[:space:]]*=\)/line \1/Ip' "$1"
        echo
        sed -n 's/#.*//; s/^[[:space:]]*include[[:space:]]\+\([^[:space:]]\+\).*/\1\n/Ip' "$1" |
            sed "/^$/d; s/%c/$cluster/g" | while read -r name; do
            case $name in /*) ;; *) name=$etc/$name ;; esac
            walk "$name" "$2" $(($3 + 1))
        done
    fi
}

slurm_conf=$(readlink -m "$slurm_conf")
gres_conf=$(readlink -m "$gres_conf")
own slurm.conf "$slurm_conf"
own gres.conf "$gres_conf"

# scontrol is asked last, since it waits a minute for an included file that is missing.
for main in "${SLURM_CONF:-}" /etc/slurm/slurm.conf /etc/slurm-llnl/slurm.conf \
    /usr/local/etc/slurm.conf ''; do
    [ ! -f "$main" ] || break
done
if [ -z "$main" ]; then
    main=$(PATH=${path:+$path:}$PATH timeout 5 scontrol show config 2>/dev/null |
        sed -n 's/^SLURM_CONF *= //p')
fi
[ -f "$main" ] || exit 0
etc=$(dirname "$main")
cluster=$(sed -n 's/^[[:space:]]*ClusterName=\([[:alnum:]_.-]*\).*/\L\1/Ip' "$main" | tail -n 1)
part folder
echo "$etc"
part slurm.conf
walk "$main" "$slurm_conf" 0
part gres.conf
[ ! -e "$etc/gres.conf" ] || walk "$etc/gres.conf" "$gres_conf" 0
