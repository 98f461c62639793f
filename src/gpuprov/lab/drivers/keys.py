"""The keys that sign the lab's repositories. They are made once, and trusted by lab nodes alone."""

import re
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from gpuprov.errors import GpuprovError
from gpuprov.lab.folder import locked, write


def run(*words: str | Path, stdin: str = "") -> str:
    done = subprocess.run(["env", *words], input=stdin, capture_output=True, text=True)
    if done.returncode:
        raise GpuprovError("could not make the lab's driver packages:", done.stderr.strip())
    return done.stdout


@dataclass(frozen=True)
class Key:
    fingerprint: str
    public: str
    secret: str

    @contextmanager
    def keyring(self) -> Iterator[str]:
        """A gpg home that can sign with this key."""
        with _gpg_home() as home:
            gpg(home, "--import", stdin=self.secret)
            yield home


def gpg(home: str, *words: str, stdin: str = "") -> str:
    return run("gpg", "--batch", "--homedir", home, *words, stdin=stdin)


def signing_key(cache: Path, owner: str) -> Key:
    parts = [cache / "keys" / f"{owner}.{part}" for part in ("fingerprint", "public", "secret")]
    with locked(cache / "keys.lock"):
        if not all(path.exists() for path in parts):
            for path, text in zip(parts, _generate(owner), strict=True):
                write(path, text, 0o600)
    return Key(*(path.read_text() for path in parts))


def _generate(owner: str) -> tuple[str, str, str]:
    with _gpg_home() as home:
        name = f"gpuprov lab's stand-in for {owner}"
        gpg(home, "--passphrase", "", "--quick-generate-key", name, "rsa2048", "sign", "never")
        fingerprint = re.findall(r"^fpr:+(\w+)", gpg(home, "--with-colons", "-k"), re.M)[0]
        return fingerprint, gpg(home, "-a", "--export"), gpg(home, "-a", "--export-secret-keys")


@contextmanager
def _gpg_home() -> Iterator[str]:
    # Not in the lab's folder, whose path may be too long for the socket of gpg's agent.
    with tempfile.TemporaryDirectory(prefix="gpg", ignore_cleanup_errors=True) as home:
        try:
            yield home
        finally:
            subprocess.run(
                ["env", "gpgconf", "--homedir", home, "--kill", "gpg-agent"], capture_output=True
            )
