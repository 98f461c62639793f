# shellcheck shell=sh
# Several jobs side by side. They stay in this process group, so whatever ends it ends them.

# job INDEX SECONDS SCRIPT SRUN...
job() {
    index=$1 seconds=$2 text=$3
    shift 3
    {
        printf %s "$text" | timeout --foreground -k 5 "$seconds" "$@" sh 2>&1
        printf '\n@srun %s\n' $?
    } | awk -v mark="@job $index" '{ print mark, $0; fflush() }'
}
