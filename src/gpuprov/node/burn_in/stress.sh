# shellcheck shell=sh disable=SC2154
# Runs a program with the system's Python, or else with the deploy's.
# Given: stress, tools_before and tools_after.

PATH=$PATH:/usr/local/nvidia/bin:/usr/lib/wsl/lib
cd / || exit
for python in python3 "$tools_before"*"$tools_after/bin/python"; do
    if "$python" -I -c 'import ctypes, sys; sys.exit(sys.version_info < (3, 8))' 2>/dev/null; then
        printf %s "$stress" | "$python" -I -B -
        exit 0
    fi
done
echo "it has no Python 3.8 or later. Deploy the site, which installs one."
