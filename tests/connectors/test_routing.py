"""Which way a node is reached, as each of the two ssh implementations reads a config."""

import getpass
import socket
import subprocess

import pytest

from gpuprov.connectors.channel import UnreachableError
from gpuprov.connectors.destination import Destination
from gpuprov.connectors.known_hosts import known_keys
from gpuprov.connectors.openssh import OpenSsh
from gpuprov.connectors.paramiko import Paramiko
from gpuprov.connectors.refusal import RefusedError
from gpuprov.site.connection import Connection

HEAD = Destination("head")
CONFIG = f"""
Host head
  User account7
Host far
  ProxyJump gate,me@head:2222
Host old
  ProxyCommand ssh -q -W %h:%p gate
Host opaque
  ProxyCommand corkscrew proxy 80 %h %p
Host loop.invalid
  ProxyCommand ssh -W %h:%p loop.invalid
Host tunnel1 tunnel2
  HostName localhost
  ProxyCommand tunnel-to %n
Host alias
  HostName head
  User account7
Host named
  User other7
Host here
  HostName {socket.gethostname()}
Host {socket.gethostname()}
  HostName elsewhere.invalid
"""


@pytest.fixture(params=[OpenSsh, Paramiko])
def settings(request, tmp_path):
    (tmp_path / "config").write_text(CONFIG)
    return request.param(Connection(ssh_config=tmp_path / "config")).settings


@pytest.mark.parametrize(
    ("host", "jump"),
    [
        ("gpu1", HEAD),
        ("far", Destination("head", "me", "2222", behind=Destination("gate"))),
        ("old", Destination("gate")),
        ("opaque", None),
    ],
)
def test_the_ssh_config_comes_before_the_login_node(settings, host, jump):
    destination = Destination(host, behind=HEAD)
    assert settings(destination).jump_host == jump


@pytest.mark.parametrize(
    ("host", "user"), [("gpu1", "account7"), ("named", "other7"), ("old", getpass.getuser())]
)
def test_an_unlisted_node_has_the_login_nodes_account(settings, host, user):
    destination = Destination(host, behind=HEAD, is_node=True)
    assert settings(destination).user_behind(settings(HEAD)) == user


def test_a_login_is_shared_between_names_of_one_server_alone(settings):
    def key(host):
        return settings(Destination(host)).login_key

    assert key("alias") == key("head")
    assert key("tunnel1") != key("tunnel2")


def test_a_jump_through_itself_is_named(settings):
    with pytest.raises(UnreachableError, match="jump through itself"):
        settings.__self__.open(Destination("loop.invalid"), is_login=True)
    settings.__self__.close()


def test_an_alias_is_this_machine_only_if_it_leads_here(settings):
    assert settings(Destination("here")).is_this_machine == (socket.gethostname() != "localhost")
    assert not settings(Destination("here", port="2222")).is_this_machine
    assert not settings(Destination(socket.gethostname())).is_this_machine


@pytest.mark.parametrize(
    ("stderr", "needs_prompt"),
    [
        ("Host key verification failed.", True),
        ("me@head: Permission denied (keyboard-interactive).\nConnection closed by UNKNOWN", True),
        ("REMOTE HOST IDENTIFICATION HAS CHANGED!\nHost key verification failed.", False),
        ("Access denied by pam_slurm_adopt\nPermission denied", False),
        (
            "Access denied: user me (uid=7) has no active jobs on this node.\nPermission denied",
            False,
        ),
        ("Your project is unknown here", False),
    ],
)
def test_a_login_is_repeated_with_prompts_only_where_they_can_help(stderr, needs_prompt):
    assert RefusedError("head", stderr).needs_prompt is needs_prompt


def test_known_hosts_are_read_as_ssh_reads_them(tmp_path):
    def new_key(name):
        subprocess.run(
            ["ssh-keygen", "-qN", "", "-t", "ed25519", "-f", tmp_path / name], check=True
        )
        return (tmp_path / f"{name}.pub").read_text().split()[1]

    good, bad = new_key("good"), new_key("bad")
    hashed, plain = tmp_path / "hashed", tmp_path / "plain"
    hashed.write_text(f"[head]:2222 ssh-ed25519 {good}\n")
    subprocess.run(["ssh-keygen", "-qHf", hashed], check=True, capture_output=True)
    plain.write_text(
        f"@cert-authority * ssh-ed25519 {bad}\nnot a-key line\n"
        f"gpu*,!gpu9 ssh-ed25519 {good}\nold ssh-ed25519 {bad}\n@revoked * ssh-ed25519 {bad}\n"
    )

    def keys(name):
        return [key.get_base64() for key in known_keys(name, [hashed, plain, tmp_path / "absent"])]

    assert keys("gpu1") == keys("[head]:2222") == [good]
    assert keys("gpu9") == keys("head") == keys("old") == keys("not") == []
