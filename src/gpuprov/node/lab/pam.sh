# shellcheck shell=sh disable=SC2154
# Stands in for Slurm's PAM module of the name $module, in its words. pam_exec runs it.
[ "$PAM_USER" != root ] || exit 0
jobs=$(/usr/bin/squeue --noheader --all --states=RUNNING --user="$PAM_USER" --nodelist="$1")
[ -z "$jobs" ] || exit 0
case $module in
pam_slurm)
    echo "Access denied: user $PAM_USER (uid=$(/usr/bin/id -u "$PAM_USER"))" \
        "has no active jobs on this node."
    ;;
*) echo "Access denied by pam_slurm_adopt: you have no active jobs on this node" ;;
esac
exit 1
