# shellcheck shell=bash disable=SC2154
# Runs gpuprov_profile, and says what it resolved to.

unset PYTHONPATH EBPYTHONPREFIXES
if ! gpuprov_profile; then
    if [ -n "$gpuprov_missing" ]; then
        echo "@missing $gpuprov_missing"
        gpuprov_module -t avail 2>&1 | sed 's/^/@available /'
    fi
    exit 1
fi
echo "@modules $LOADEDMODULES"

# The stamp changes when the site edits a modulefile or reinstalls a Python package behind one.
(
    IFS=:
    for file in $_LMFILES_; do cat "$file"; done
    for folder in $PYTHONPATH $EBPYTHONPREFIXES; do
        stat -L -c '%n %s %Y' "$folder"/*-info/{RECORD,METADATA,PKG-INFO} \
            "$folder"/lib/python*/site-packages/*-info/{RECORD,METADATA,PKG-INFO}
    done
    echo "$LOADEDMODULES"
) 2>/dev/null | sha256sum | sed -E 's/^(.{16}).*/@stamp \1/'
