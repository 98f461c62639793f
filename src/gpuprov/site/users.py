"""The cluster's users and groups, and what root may do for them."""

import base64
import binascii
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from gpuprov.errors import InputError
from gpuprov.site.install import Repositories
from gpuprov.site.values import LocalPath, Many, Model, Name, NodePath, shaped
from gpuprov.site.yamlfile import read_text

_KEY = re.compile(r"((?:ssh|ecdsa|sk)-[\w@.-]+) +([A-Za-z0-9+/=]+)(?: +([^\0-\x1f]*))?")
_KEY_FILE = re.compile(r"([A-Za-z0-9][\w.-]*)(@.*)?\.pub", re.ASCII)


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


def _node_kinds(value: Any) -> Any:
    everywhere = {"true": ("login", "compute", "storage"), "false": ()}
    return everywhere.get(str(value).lower(), value)


Id = Annotated[int, Field(gt=0, lt=2**32 - 1)]
Package = Annotated[str, shaped(r"[A-Za-z0-9]([\w.+-]*[\w+])?", "the name of a package")]


class User(Model):
    keys: Many[PublicKey] = ()
    sshd: bool = True
    """Give the user a host key for an sshd of their own."""
    uid: Id | None = None
    """With a uid, the account is created where it is missing. Without one, it must exist."""


class Group(Model):
    members: Many[Name] = ()
    gid: Id | None = None
    """With a gid, the group is created where it is missing. Without one, it must exist."""


class Accounts(Model):
    keys: LocalPath | None = None
    """A folder of USER.pub and USER@ANYTHING.pub files."""
    homes: NodePath = "/home"
    """Where new accounts get their homes."""
    shared_homes: bool | None = None
    """Whether all nodes see the same homes. By default they do where they share the root."""


class System(Model):
    sudo: Annotated[Many[Literal["login", "compute", "storage"]], BeforeValidator(_node_kinds)] = ()
    """The kinds of node on which gpuprov may become root."""
    packages: Many[Package] = ()
    profile_d: bool = False
    """Put ROOT/bin on every user's PATH."""
    repositories: Repositories = Repositories()
    """Mirrors of the GPU vendors' packages."""

    @model_validator(mode="after")
    def _root_is_allowed(self) -> Self:
        if self.profile_d and not self.sudo:
            raise ValueError('"profile_d" needs root. Allow it with "sudo: true".')
        return self


def with_key_files(users: Mapping[str, User], folder: Path | None) -> dict[str, User]:
    """The users, with those of a folder of public keys."""
    users = dict(users)
    if folder is None:
        return users
    try:
        paths = sorted(path for path in folder.iterdir() if path.suffix == ".pub")
    except OSError as error:  # Taking it for empty would revoke every key.
        raise InputError(f"{folder}: {error.strerror}. It is the folder of users' keys.") from None
    for path in paths:
        if not (named := _KEY_FILE.fullmatch(path.name)):
            raise InputError(f"{path}: name it USER.pub, or USER@ANYTHING.pub")
        user = users.get(named[1], User())
        users[named[1]] = user.model_copy(update={"keys": (*user.keys, *_keys_in(path))})
    return users


def _keys_in(path: Path) -> list[str]:
    keys = []
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if line.strip() and not line.lstrip().startswith("#"):
            try:
                keys.append(_public_key(line))
            except ValueError as error:
                raise InputError(f"{path}:{number}: {error}") from None
    return keys
