# shellcheck shell=sh disable=SC2154,SC2034
# Finds the Python that the deploy keeps for this kind of CPU. Given: tools_before, tools_after.

platform=linux-$(uname -m)
[ "$platform" != linux-x86_64 ] || platform=linux-64
python=$tools_before$platform$tools_after/bin/python
if [ ! -x "$python" ]; then
    echo "${0##*/}: $python is missing. Ask the admin to declare this node's cpu, and deploy." >&2
    exit 1
fi
