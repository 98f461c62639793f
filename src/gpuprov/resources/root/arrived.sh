# shellcheck shell=sh disable=SC2154,SC2086
# The sizes of what a download has fetched so far. Given: drafts, and wanted (KEY/NAME ...).

cd "$files" && stat -L -c %s $wanted "$drafts".*/* 2>/dev/null || :
