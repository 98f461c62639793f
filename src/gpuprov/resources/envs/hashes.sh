# shellcheck shell=sh disable=SC2154
# Hashes the published envs. Given: root, and program, which is Python.

# A root may hold tools for several platforms.
for python in "$root"/tools/*/bin/python; do
    if "$python" -I -B -c '' 2>/dev/null; then
        exec nice "$python" -I -B -c "$program" "$root"
    fi
done
echo "no Python under $root/tools runs on this node"
exit 127
