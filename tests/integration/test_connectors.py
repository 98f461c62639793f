"""The two ssh connectors, against real sshds."""

import os
import signal
import uuid

import pytest

from tests.integration.connecting import (
    connecting,
    deploy,
    eventually,
    fleet_command,
    in_fleet,
    logins,
    needing_an_open_master,
    needing_host_certificates,
    new_key,
    probe,
    processes,
    sshd_with,
)

SITE = """
    login: {nodes: head}
    storage: {nodes: nas}
    compute: {cpu: {nodes: "gpu[1-2]"}}
"""
NODES = ("head", "gpu1", "gpu2", "nas")
THEIR_NAMES = {node: node for node in NODES}
both = pytest.mark.parametrize("via", ["openssh", "paramiko"])
both_if_slow = pytest.mark.parametrize(
    "via", ["openssh", pytest.param("paramiko", marks=pytest.mark.slow)]
)


@pytest.fixture(scope="module")
def _lab(make_module_lab):
    return make_module_lab(SITE, lab="sudo: true")


@pytest.fixture
def lab(_lab):
    yield _lab
    _lab.clear_faults()


@both
def test_pyinfras_own_operations_work_through_one_login_despite_chatter(lab, via, tmp_path):
    data = os.urandom(3 << 20)
    (tmp_path / "data").write_bytes(data)
    code = f"""
        files.put("{tmp_path}/data", "/tmp/{via}/it's data", mode="600")
        files.line("/tmp/{via}/lines", "a line")
        files.get("/tmp/{via}/it's data", "{tmp_path}/back", force=False)
    """
    chatter = "Banner /etc/passwd\nForceCommand printf hi; echo ho >&2; eval $SSH_ORIGINAL_COMMAND"
    env = connecting(lab, via=via, hostname="{node}.cluster")
    with sshd_with(lab, "gpu1", chatter):
        before = logins(lab, "head")
        first = deploy(lab, code, env, "--limit", "gpu1", "--limit", "storage")
        assert first.returncode == 0, first.stderr
        assert logins(lab, "head") == before + 1
        second = deploy(lab, code, env, "--limit", "gpu1", "--limit", "storage")
    assert "[gpu1] Success" in first.stderr
    assert second.stderr.count("No changes") == 6
    assert (tmp_path / "back").read_bytes() == data
    assert lab.host("nas").file(f"/tmp/{via}/it's data").mode == 0o600
    assert lab.host("gpu1").file(f"/tmp/{via}/lines").content == b"a line\n"
    assert not lab.host("gpu2").file(f"/tmp/{via}").exists


@pytest.mark.skipif(os.geteuid() != 0, reason="a lab without root has one user, and no sudo")
def test_sudo_uploads_and_its_timeouts_end_roots_processes(lab):
    code = """
        import io
        files.put(io.StringIO("text"), "/root/file", _sudo=True)
        server.shell("test -t 1", _get_pty=True, _sudo=True)
        server.shell("sleep 6001 & sleep 6001", _sudo=True, _timeout=3)
    """
    done = deploy(lab, code, connecting(lab), "--limit", "gpu1")
    assert "timed out after 3s" in done.stderr
    file = lab.host("gpu1", "root").file("/root/file")
    assert (file.user, file.content) == ("root", b"text")
    eventually(lambda: not processes("sleep 6001"))


@both_if_slow
def test_commands_on_one_node_run_side_by_side_within_its_session_limit(lab, via):
    body = """
        head = fleet.shell("head")
        head.run("rm -f /tmp/gate; mkfifo /tmp/gate")
        long = gevent.spawn(head.run, "cat /tmp/gate")
        short = [gevent.spawn(head.run, rf"printf '\\377%s\\nend' {n}") for n in range(12)]
        result = [greenlet.get() for greenlet in short]
        head.run("echo opened >/tmp/gate")
        result.append(long.get())
    """
    with sshd_with(lab, "head", "MaxSessions 2"):
        before = logins(lab, "head")
        result = in_fleet(lab, body, connecting(lab, via=via))
        assert logins(lab, "head") == before + 1
    assert result == [*([f"\ufffd{n}", "end"] for n in range(12)), ["opened"]]


@both
def test_a_dead_node_and_a_changed_host_key_fail_alone(lab, via, tmp_path):
    lab.fault("nas", "dead")
    port = lab.lab.running().node("gpu2").ssh_port
    (tmp_path / "known").write_text(f"[127.0.0.1]:{port} {new_key(tmp_path / 'other')}")
    config = f"Host gpu2\n UserKnownHostsFile {tmp_path}/known"
    before = logins(lab, "gpu2")
    done = deploy(lab, "server.shell('true')", connecting(lab, config, via=via))
    assert done.returncode == 1
    assert "[nas]  Unreachable: the jump host could not connect to it" in done.stderr
    assert "has changed" in done.stderr.partition("[gpu2] Unreachable:")[2].splitlines()[0]
    assert logins(lab, "gpu2") == before
    assert "[gpu1] Success" in done.stderr
    assert "Traceback" not in done.stderr


@both_if_slow
def test_an_unknown_jump_host_is_refused_for_every_node(lab, via):
    answers = probe(lab, connecting(lab, "Host head\n UserKnownHostsFile /dev/null", via=via))
    unknown = "the host key of head is unknown. Add it to known_hosts."
    assert answers["head"]["reason"] == unknown
    assert answers["gpu1"]["reason"] == f"{unknown} (at the jump host head)"


@pytest.mark.parametrize("site", [needing_host_certificates, needing_an_open_master])
def test_a_site_that_only_openssh_can_reach_deploys(lab, site, tmp_path_factory):
    name = f"/tmp/{site.__name__}"
    with site(lab, tmp_path_factory.mktemp("s")) as env:
        done = deploy(lab, f"files.directory({name!r})", env)
    assert done.returncode == 0, done.stderr
    assert all(lab.path(name, node).is_dir() for node in NODES)


@pytest.mark.slow
def test_a_login_that_the_ssh_config_keeps_open_serves_the_next_run(lab, tmp_path_factory):
    socket = tmp_path_factory.mktemp("m") / "s"
    env = connecting(lab, f"ControlPath {socket}-%p\nControlMaster auto\nControlPersist 120")
    before = logins(lab, "head")
    try:
        assert probe(lab, env) == probe(lab, env) == THEIR_NAMES
        assert logins(lab, "head") == before + 1
        assert len(list(socket.parent.iterdir())) == 1
    finally:
        lab.run("ssh", "-S", f"{socket}-%p", "-O", "exit", "head")


def test_the_login_prompts_once_also_where_the_ssh_config_jumps(lab, tmp_path):
    authorized = lab.path("/tmp/authorized", "head")
    authorized.write_text(new_key(tmp_path / "locked", "passphrase"))
    asker = tmp_path / "ask"
    asker.write_text(f"#!/bin/sh\necho asked >>{tmp_path}/asked\necho passphrase\n")
    asker.chmod(0o755)
    config = f"""
        Host head
          BatchMode no
          IdentityFile {tmp_path}/locked
        Host gpu1
          ProxyJump head
        Host gpu2
          ProxyCommand ssh -W %h:%p head
    """
    env = connecting(lab, config) | {"SSH_ASKPASS": str(asker), "SSH_ASKPASS_REQUIRE": "force"}
    with sshd_with(lab, "head", "AuthorizedKeysFile /tmp/authorized\nStrictModes no"):
        assert probe(lab, env) == THEIR_NAMES
    assert (tmp_path / "asked").read_text() == "asked\n"


@pytest.mark.slow
def test_the_site_can_do_without_a_jump(lab):
    before = logins(lab, "head")
    assert probe(lab, connecting(lab, jump="none"), limit=["gpu1"]) == {"gpu1": "gpu1"}
    assert logins(lab, "head") == before


@both_if_slow
def test_a_cut_upload_fails_its_node_alone_and_leaves_no_partial_file(lab, via):
    folder = f"/tmp/cut-{via}"
    code = f"""
        import io
        from pyinfra import host
        from pyinfra.api import FileUploadCommand, operation

        class Source(io.BytesIO):
            def read(self, size=-1):
                if self.node.name == "gpu1" and self.tell() > 8 << 20:
                    self.node.run_shell_command("kill -9 $(cat {folder}.sshd)")
                return super().read(size)

        @operation()
        def upload():
            source = Source(bytes(32 << 20))
            source.node = host.inventory.get_host(host.name)
            yield "mkdir {folder}; echo old >{folder}/file"
            yield '''p=$$; until grep -q ^sshd /proc/$p/comm
                do p=$(cut -d' ' -f4 /proc/$p/stat); done; echo $p >{folder}.sshd'''
            yield FileUploadCommand(source, "{folder}/file")

        upload()
    """
    done = deploy(lab, code, connecting(lab, via=via), "--limit", "compute")
    assert done.returncode == 1
    assert "[gpu1] Command socket/SSH error" in done.stderr
    assert "Traceback" not in done.stderr
    assert lab.path(f"{folder}/file", "gpu2").stat().st_size == 32 << 20
    eventually(lambda: os.listdir(lab.path(folder, "gpu1")) == ["file"])
    assert lab.path(f"{folder}/file", "gpu1").read_text() == "old\n"


@both_if_slow
def test_nothing_outlives_a_killed_controller(lab, via, tmp_path_factory):
    mark = f"MARK={uuid.uuid4()}"
    env = connecting(lab, via=via) | dict([mark.split("=")])
    env["TMPDIR"] = str(tmp_path_factory.mktemp("t"))
    body = f"probe('true'); fleet.shell('gpu1').run('touch /tmp/{mark}; sleep 6002')"
    with lab.popen(*fleet_command(lab, body), env=env) as controller:
        eventually(lab.path(f"/tmp/{mark}", "gpu1").exists)
        assert (len(processes(mark, "environ")) > 1) == (via == "openssh")
        controller.send_signal(signal.SIGKILL)
    eventually(lambda: not processes(mark, "environ") and not processes("sleep 6002 "))


def test_fanning_out_falls_back_on_nodes_that_the_login_node_cannot_reach(lab):
    """gpu2 knows the controller's key, and not the one on the login node."""
    lab.path("/tmp/authorized", "gpu2").write_text(
        lab.lab.folder.key.with_suffix(".pub").read_text()
    )
    lab.fault("nas", "dead")
    with sshd_with(lab, "gpu2", "AuthorizedKeysFile /tmp/authorized\nStrictModes no"):
        # Only the login node can reach gpu1.
        env = connecting(lab, "Host gpu1\n PubkeyAuthentication no", fan_out="always")
        answers = probe(lab, env)
    assert answers == THEIR_NAMES | {
        "nas": {"reason": "the jump host could not connect to it", "skipped": False}
    }


def test_a_large_run_of_other_operations_connects_on_use_and_fails_a_dead_node(lab):
    lab.fault("gpu2", "dead")
    env = connecting(lab, fan_out="always")
    done = deploy(lab, "files.file('/tmp/on-use')", env, "--limit=cpu")
    fact = lab.run("pyinfra", "--limit=cpu", lab.inventory, "fact", "server.Hostname", env=env)
    for result in (done, fact):
        assert result.returncode == 1
        assert "[gpu2] Unreachable" in result.stderr
        assert "Traceback" not in result.stderr, result.stderr
    assert lab.path("/tmp/on-use", "gpu1").exists()


@pytest.mark.slow
def test_fanning_out_falls_back_where_the_login_node_has_no_python(lab):
    broken = lab.path("/usr/local/bin/python3", "head")
    broken.symlink_to("/bin/false")
    try:
        assert lab.host("head").run("python3 -V").failed
        assert probe(lab, connecting(lab, fan_out="always")) == THEIR_NAMES
    finally:
        broken.unlink()


@pytest.mark.slow
@pytest.mark.skipif(os.geteuid() != 0, reason="a lab without root has one user")
@both
def test_pyinfras_ssh_user_applies_to_every_node(lab, via):
    code = "server.shell('test $(id -un) = labuser')"
    done = deploy(lab, code, connecting(lab, via=via), "--ssh-user", "labuser")
    assert done.returncode == 0, done.stderr
