# shellcheck shell=sh disable=SC2154
# Former users' gpu_sshd jobs. Follows former.sh.

[ -n "$former" ] || exit 0
# shellcheck disable=SC2046 # Each of these would filter the queue.
unset $(env | sed -n 's/^\(SQUEUE_[A-Z_]*\)=.*/\1/p')
# Not --user, which fails for an account that has been deleted.
queue=$(squeue --noheader --all --name=gpu_sshd --format='%u %i' \
    --states=PENDING,CONFIGURING,RUNNING,SUSPENDED) || exit
config=$(scontrol show config) || exit
for name in $former; do
    printf '%s\n' "$queue" | awk -v name="$name" '$1 == name { print "job", $0 }'
done
if [ "$(id -u)" != 0 ] && printf '%s\n' "$config" | grep -q '^PrivateData *=.*jobs'; then
    echo hidden
fi
