# shellcheck shell=sh disable=SC2154
# The batch script of a build, which is "$@". Given: folder, and nodes, those that it may run on.
# The files that it leaves tell whoever waits for it what they would else have to ask Slurm.

trap ': >"$folder/ended"' EXIT
trap 'exit 143' TERM
echo "$SLURM_JOB_ID $SLURMD_NODENAME" >"$folder/started"
case ,$nodes, in
    *,"$SLURMD_NODENAME",*) "$@" ;;
    *) exit 1 ;;
esac
