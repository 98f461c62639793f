# shellcheck shell=sh disable=SC2154
# Checks this node's GPUs against the cluster's copy of the site. Given: root.

# slurmd starts its HealthCheckProgram with no PATH, so the shell's default is passed on.
export PATH
exec "$root/tool/bin/gpuprov" health "$root/tool/site/site.yaml" "$@"
