# shellcheck shell=sh disable=SC2154
# Loads a profile, as a job would. Given: program, which is bash.

exec bash --noprofile --norc -c "$program"
