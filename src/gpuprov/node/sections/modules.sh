# shellcheck shell=bash disable=SC2154
# The module system as a fresh login finds it. Follows modules.sh and parts.sh.

gpuprov_modules_init || exit 127
part version
gpuprov_module --version
part path
printf '%s\n' "${MODULEPATH-}"
part default
printf '%s\n' "$gpuprov_default_modules"
part available
gpuprov_module -t avail
