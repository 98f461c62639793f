#!/bin/sh
# Stand-in for systemctl, for services alone. It reads unit files afresh each time, and keeps each
# unit's state in /run. `systemctl start default.target` is the boot.
etc=/etc/systemd/system lib=/usr/lib/systemd/system run=/run/systemd/system
export PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin

fail() {
    echo "$2" >&2
    exit "$1"
}

file_of() { for file in "$etc/$1" "$lib/$1"; do [ ! -e "$file" ] || { echo "$file" && break; }; done; }
text_of() { awk 1 "$(file_of "$1")" && for file in "$etc/$1.d"/*.conf; do [ ! -e "$file" ] || awk 1 "$file"; done; }

# The values of unit $1's key $2, one to a line. An empty one drops those before it.
values() {
    text_of "$1" | awk -v key="$2=" 'index($0, key) == 1 {
        value = substr($0, length(key) + 1); all = value == "" ? "" : all value "\n"
    } END { printf "%s", all }'
}

# ActiveState and SubState.
state_of() { cat "$run/$1" 2>/dev/null || echo inactive dead; }

enablement() {
    [ -n "$(file_of "$1")" ] || return 0
    for link in "$etc"/*.wants/"$1" "$etc"/*.requires/"$1"; do
        [ ! -L "$link" ] || { echo enabled && return; }
    done
    if [ -n "$(values "$1" WantedBy)$(values "$1" RequiredBy)" ]; then echo disabled; else echo static; fi
}

# Runs unit $1's commands of key $2. A command that starts with - may fail.
execute() {
    values "$1" "$2" | while read -r line; do
        timeout 30 sh -c "${line#-}" </dev/null >>"/var/log/$1.log" 2>&1 || [ "${line#-}" != "$line" ] || exit
    done
}

launch() {
    for other in $(values "$1" Requires); do start "$other" || return; done
    for other in $(values "$1" Wants); do start "$other"; done
    for other in $(values "$1" After); do [ "$(enablement "$other")" != enabled ] || start "$other"; done
    for path in $(values "$1" ConditionPathExists); do
        case $path in !*) [ ! -e "${path#!}" ] ;; *) [ -e "$path" ] ;; esac || { echo inactive dead && return; }
    done
    execute "$1" ExecStartPre || return
    case $(values "$1" Type),$(values "$1" RemainAfterExit) in
    oneshot,yes | oneshot,true) execute "$1" ExecStart && echo active exited ;;
    oneshot,*) execute "$1" ExecStart && echo inactive dead ;;
    forking,*) execute "$1" ExecStart && echo active running ;;
    *)
        setsid sh -c "$(values "$1" ExecStart)" </dev/null >>"/var/log/$1.log" 2>&1 &
        echo "$!" >"$run/$1.pid"
        echo active running
        ;;
    esac && execute "$1" ExecStartPost
}

start() (
    case $1 in *.service) ;; *) exit 0 ;; esac
    [ -n "$(file_of "$1")" ] || fail 5 "Failed to start $1: Unit $1 not found."
    case $(state_of "$1") in activ*) exit 0 ;; esac
    echo activating start >"$run/$1"
    result=$(launch "$1") || result="failed failed"
    echo "$result" >"$run/$1"
    [ "$result" != "failed failed" ] ||
        fail 1 "Job for $1 failed because the control process exited with error code. See /var/log/$1.log."
)

stop() {
    case $(state_of "$1") in active*) [ -z "$(file_of "$1")" ] || execute "$1" ExecStop ;; esac
    [ ! -e "$run/$1.pid" ] || kill -- "-$(cat "$run/$1.pid")" 2>/dev/null
    rm -f "$run/$1" "$run/$1.pid"
}

boot() {
    for link in "$etc"/*.wants/* "$etc"/*.requires/*; do
        [ ! -e "$link" ] || [ -e "$run/${link##*/}" ] || start "${link##*/}"
    done
    : >/run/systemd/booted
}

enable_unit() {
    [ -n "$(file_of "$1")" ] || fail 1 "Failed to enable unit: Unit file $1 does not exist."
    for folder in $(values "$1" WantedBy | sed 's/[^ ]\+/&.wants/g') $(values "$1" RequiredBy | sed 's/[^ ]\+/&.requires/g'); do
        mkdir -p "$etc/$folder"
        ln -sf "$(file_of "$1")" "$etc/$folder/$1"
    done
}

show() {
    state=$(state_of "$1") loaded=not-found result=success
    [ -z "$(file_of "$1")" ] || loaded=loaded
    [ "${state% *}" != failed ] || result=exit-code
    printf '%s\n' "Result=$result" "Id=$1" "LoadState=$loaded" "ActiveState=${state% *}" \
        "SubState=${state#* }" "UnitFileState=$(enablement "$1")" |
        grep -E "^(${properties:-.*})=" | sed "s/^${bare:+[^=]*=}//"
}

say() { [ -n "$quiet" ] || echo "$1"; }

act() {
    state=$(state_of "$1")
    case $verb in
    start) if [ "$1" = default.target ]; then boot; else start "$1"; fi ;;
    stop) stop "$1" ;;
    restart) stop "$1" && start "$1" ;;
    try-restart) [ "${state% *}" != active ] || { stop "$1" && start "$1"; } ;;
    reload) execute "$1" ExecReload ;;
    reset-failed) [ "${state% *}" != failed ] || rm "$run/$1" ;;
    enable) enable_unit "$1" && { [ -z "$now" ] || start "$1"; } ;;
    disable) rm -f "$etc"/*.wants/"$1" "$etc"/*.requires/"$1" && { [ -z "$now" ] || stop "$1"; } ;;
    is-active | status) say "${state% *}" && [ "${state% *}" = active ] || return 3 ;;
    is-failed) say "${state% *}" && [ "${state% *}" = failed ] ;;
    is-enabled)
        [ -n "$(file_of "$1")" ] || fail 1 "Failed to get unit file state for $1: No such file or directory"
        say "$(enablement "$1")" && [ "$(enablement "$1")" != disabled ]
        ;;
    cat) text_of "$1" 2>/dev/null || fail 1 "No files found for $1." ;;
    show) show "$1" ;;
    *) fail 1 "The lab's stand-in for systemctl has no command $verb" ;;
    esac
}

verb='' units='' properties='' quiet='' now='' bare='' wait=''
while [ "$#" -gt 0 ]; do
    case $1 in
    -p | --property) properties=${properties:+$properties|}$(echo "$2" | tr , '|') && shift ;;
    --property=*) properties=${properties:+$properties|}$(echo "${1#*=}" | tr , '|') ;;
    -q | --quiet) quiet=yes ;;
    --now) now=yes ;;
    --value) bare=yes ;;
    --wait) wait=yes ;;
    --all | --no-block | --no-pager | --no-wall | --force) ;;
    -*) fail 1 "The lab's stand-in for systemctl has no option $1" ;;
    '*') units=$(find "$etc" "$lib" -maxdepth 1 -name '*.service' -printf '%f\n' | sort -u) ;;
    *.*) units="$units $1" ;;
    *) if [ -z "$verb" ]; then verb=$1; else units="$units $1.service"; fi ;;
    esac
    shift
done
case $verb in
is-* | show | status | cat) ;;
*)
    [ "$(id -u)" = 0 ] || fail 1 "Failed to $verb$units: Access denied"
    mkdir -p "$run"
    ;;
esac
case $verb in
daemon-reload) exit 0 ;;
reboot) exec reboot ;;
is-system-running)
    while [ -n "$wait" ] && [ ! -e /run/systemd/booted ]; do sleep 0.1; done
    [ -e /run/systemd/booted ] || { say starting && exit 1; }
    ! grep -qs ^failed "$run"/*.service || { say degraded && exit 1; }
    say running
    exit
    ;;
esac
[ -n "$units" ] || [ "$verb" = show ] || fail 1 "Too few arguments."
status=0 gap=''
for unit in $units; do
    [ "$verb$gap" != showyes ] || echo
    act "$unit" || status=$?
    gap=yes
done
exit "$status"
