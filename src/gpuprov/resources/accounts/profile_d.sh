# shellcheck shell=sh disable=SC2154
# Written by gpuprov. It touches no filesystem, so a stale mount cannot hang a login.
case :$PATH: in
*:"$gpuprov_bin":*) ;;
*) PATH=$PATH:$gpuprov_bin ;;
esac
unset gpuprov_bin
