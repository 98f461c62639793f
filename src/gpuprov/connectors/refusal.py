"""What OpenSSH said on failing, as one line with a cure."""

from gpuprov.connectors.channel import UnreachableError

_CHANGED = "the host key of {host} has changed. Ask the site's admin why."
_MEANINGS = {
    "IDENTIFICATION HAS CHANGED": _CHANGED,
    "has changed and you have requested": _CHANGED,
    "REVOKED HOST KEY": "the host key of {host} has been revoked. Ask the site's admin why.",
    "Host key verification failed": "the host key of {host} is unknown. Add it to known_hosts.",
    "Stdio forwarding request failed": "the jump host could not connect to it",
    "timed out during banner exchange": "it did not answer in time",
    "pam_slurm": "it refuses ssh without a job. Set `connection: {{via: slurm}}`.",
}
_AFTERMATH = ("Connection closed by UNKNOWN", "Connection to UNKNOWN")


class RefusedError(UnreachableError):
    def __init__(self, host: str, said: str) -> None:
        meanings = [meaning for words, meaning in _MEANINGS.items() if words in said]
        lines = [line for line in said.splitlines() if line and not line.startswith(_AFTERMATH)]
        super().__init__(meanings[0].format(host=host) if meanings else "".join(lines[-1:]) or said)
        self.a_prompt_may_help = "is unknown" in str(self) or "Permission denied" in str(self)
