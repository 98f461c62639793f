# shellcheck shell=bash disable=SC1091
# gpu_sshd has bash run this at its first prompt, since start-up files often replace the PATH.

PROMPT_COMMAND=${PROMPT_COMMAND/". ${BASH_SOURCE[0]}"/:}
gpuprov_bin=${BASH_SOURCE[0]%/libexec/*}/bin
case :$PATH: in *":$gpuprov_bin:"*) ;; *) PATH=$gpuprov_bin:$PATH ;; esac
[ -z "${GPUPROV_ENV-}" ] || . "$gpuprov_bin/activate_gpu_env" "$GPUPROV_ENV"
