"""The cluster's users."""

import base64
import binascii
import re
from typing import Annotated

from pydantic import AfterValidator

from gpuprov.site.values import Many, Model

_KEY = re.compile(r"((?:ssh|ecdsa|sk)-[\w@.-]+) +([A-Za-z0-9+/=]+)(?: +([^\n\0]*))?")


def _public_key(text: str) -> str:
    """The errors never repeat the text, which may be a secret."""
    if "PRIVATE KEY" in text or text.startswith("PuTTY-User-Key-File"):
        raise ValueError("this is a private key. Give the public one, from the .pub file.")
    match = _KEY.fullmatch(text.strip())
    try:
        blob = base64.b64decode(match[2], validate=True) if match else b""
    except binascii.Error:
        blob = b""
    if not match or _fields(blob)[:1] != [match[1].encode()]:
        raise ValueError("this is not a whole OpenSSH public key, as in id_ed25519.pub")
    return " ".join(filter(None, match.groups()))


def _fields(blob: bytes) -> list[bytes]:
    """The length-prefixed strings of a key; none if it is cut short."""
    fields = []
    while blob:
        end = 4 + int.from_bytes(blob[:4])
        if end > len(blob):
            return []
        fields.append(blob[4:end])
        blob = blob[end:]
    return fields if len(fields) > 1 else []


PublicKey = Annotated[str, AfterValidator(_public_key)]


class User(Model):
    keys: Many[PublicKey] = ()
    sshd: bool = True
    """Give the user a host key for an sshd of their own."""
