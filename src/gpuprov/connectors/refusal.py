"""Why an ssh login failed, in one line that names the fix."""

import math
import re
import time

from gpuprov.connectors.channel import UnreachableError

JUMP_LOOP = "the ssh config reaches it by a jump through itself"
KEY_CHANGED = "the host key of {host} has changed. Ask the site's admin why."
KEY_UNKNOWN = "the host key of {host} is unknown. Add it to known_hosts."
_NEEDS_JOB = "it refuses ssh without a job. Set `connection: {{via: slurm}}`."
_EXPLANATIONS = {
    "IDENTIFICATION HAS CHANGED": KEY_CHANGED,
    "has changed and you have requested": KEY_CHANGED,
    "REVOKED HOST KEY": "the host key of {host} has been revoked. Ask the site's admin why.",
    "Host key verification failed": KEY_UNKNOWN,
    "Stdio forwarding request failed": "the jump host could not connect to it",
    "timed out during banner exchange": "it did not answer in time",
    "pam_slurm": _NEEDS_JOB,
    "has no active jobs": _NEEDS_JOB,  # pam_slurm, unlike pam_slurm_adopt, does not name itself
}
_OUTAGE = re.compile(
    r"Connection (refused|timed out|reset)|No route to host|Errno|answer in time|^timed out"
    r"|could not connect|protocol banner|kex_exchange|is booting"
)
_OUTAGE_SECONDS = 5
_NOISE = ("Connection closed by UNKNOWN", "Connection to UNKNOWN")


def got_no_answer(error: UnreachableError) -> bool:
    return bool(_OUTAGE.search(str(error))) or "Could not resolve" in str(error)


class FailedLoginError(UnreachableError):
    """Kept for the run, since retries lock accounts and repeat prompts. An outage does neither."""

    def __init__(self, error: UnreachableError) -> None:
        super().__init__(*error.args)
        is_outage = _OUTAGE.search(str(error))
        self._retry_at = time.monotonic() + _OUTAGE_SECONDS if is_outage else math.inf

    @property
    def has_expired(self) -> bool:
        return time.monotonic() > self._retry_at


class RefusedError(UnreachableError):
    def __init__(self, host: str, stderr: str) -> None:
        known = next((text for sign, text in _EXPLANATIONS.items() if sign in stderr), None)
        lines = [line for line in stderr.splitlines() if line and not line.startswith(_NOISE)]
        last_line = lines[-1] if lines else stderr
        super().__init__(known.format(host=host) if known else last_line)
        self.needs_prompt = known == KEY_UNKNOWN if known else "Permission denied" in last_line
