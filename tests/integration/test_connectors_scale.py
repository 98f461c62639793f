"""Many nodes behind a login node with OpenSSH's stock MaxStartups and MaxSessions."""

import resource

import pytest

from tests.integration.connecting import connecting, deploy, logins, probe

NODES = [f"n{number}" for number in range(1, 65)]


@pytest.fixture(scope="module")
def lab(make_module_lab):
    lab = make_module_lab("login: {nodes: head}\ncompute: {cpu: {nodes: 'n[1-64]'}}")
    assert "Max" not in lab.path("/etc/ssh/sshd_config", "head").read_text()
    return lab


@pytest.mark.slow
@pytest.mark.parametrize(
    "connection", [{"via": "paramiko"}, {"fan_out": "always"}], ids=["paramiko", "fan-out"]
)
def test_all_answer_a_probe_through_one_login(lab, connection):
    before = logins(lab, "head")
    assert probe(lab, connecting(lab, **connection), limit=["cpu"]) == {n: n for n in NODES}
    assert logins(lab, "head") == before + 1


def test_all_deploy_through_one_login_with_few_open_files(lab):
    def few_files():
        resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128))

    before = logins(lab, "head")
    done = deploy(lab, "server.shell('hostname >/tmp/name')", connecting(lab), preexec_fn=few_files)
    assert done.returncode == 0, done.stderr
    assert [lab.path("/tmp/name", node).read_text().strip() for node in NODES] == NODES
    assert logins(lab, "head") == before + 1
