# shellcheck shell=sh disable=SC2154
# What is wrong with gpuprov's own programs: "FOLDER DAMAGE".
# Given: root, the patterns tools and libraries, and the folders agent and code with their counts.

cd "$root" 2>/dev/null || exit 0
for folder in $tools; do echo "$folder $(tools_damage "$folder")"; done
for folder in $libraries; do echo "$folder $(libraries_damage "$folder" "$root/tools")"; done
# A missing agent is installed when it is first needed.
[ ! -d "$agent" ] || echo "$agent $(code_damage "$agent" "$agent_count")"
[ -z "$code" ] || echo "$code $(code_damage "$code" "$code_count")"
