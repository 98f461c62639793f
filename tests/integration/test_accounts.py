"""Keys, accounts and packages, against real sshd, sudo, useradd and apt. The tests run in order."""

import json
import os

import pytest

from tests.integration.people import deploy, edit_site, key, snapshot

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root's lab has several users")

SITE = """
login: {nodes: head}
compute: {rome: {nodes: gpu1}}
shared_root: true
system: {packages: [screen, htop]}
users: {ann: {}, mallory: {}}
"""
AUTHORIZED = ".ssh/authorized_keys"
FOREIGN = f'# by hand\r\nfrom="10.0.0.1",command="a b" {key("foreign")}'


@pytest.fixture(scope="module")
def lab(make_module_lab):
    lab = make_module_lab(SITE, lab=f"sudo: {os.geteuid() == 0}")
    edit_site(lab, system={})
    return lab


@pytest.fixture(scope="module")
def laptop(lab):
    """A real key, which only a deploy can have authorized."""
    lab.host("gpu1").check_output("ssh-keygen -q -t ed25519 -N '' -C laptop -f /tmp/laptop")
    return lab.host("gpu1").file("/tmp/laptop.pub").content_string.strip()


def logs_in(lab, user):
    options = "-i /tmp/laptop -o IdentityAgent=none -o IdentitiesOnly=yes -o BatchMode=yes"
    known = "-o UserKnownHostsFile=/.lab/ssh/known_hosts"
    port = lab.lab.running().node("head").ssh_port
    ssh = f"ssh -F /dev/null {options} {known} -p {port} {user}@127.0.0.1 id -un"
    return lab.host("gpu1").run(ssh).stdout.strip() == user


def test_a_site_without_users_touches_no_home(lab):
    edit_site(lab, users={})
    deploy(lab, "user_sshd")
    assert lab.host("head").check_output("ls -A /home/labadmin") == ""


def test_without_root_the_admin_is_covered_and_the_others_are_named(lab, laptop):
    head = lab.host("head")
    head.check_output("mkdir -m 775 .ssh && printf %s %s > %s", "%s", FOREIGN, AUTHORIZED)
    in_use = lab.lab.folder.key.with_name(f"{lab.lab.folder.key.name}.pub").read_text()
    mine = [laptop, in_use, key("foreign"), key("$(touch pwned) 'x' \\n")]
    edit_site(lab, users={"labadmin": {"keys": mine}, "ann": {"keys": key("ann")}})
    assert not logs_in(lab, "labadmin")

    said = deploy(lab, "user_sshd")

    assert "ann is not covered" in said
    assert not head.file("/home/ann/.ssh").exists
    assert logs_in(lab, "labadmin")
    text = head.file(AUTHORIZED).content.decode()
    assert text.startswith(FOREIGN + "\n")
    assert text.count(key("foreign")) == 1
    assert f"{mine[3]} gpuprov-1:test\n" in text
    assert head.file(".ssh/cluster_user_sshd").mode == 0o600
    assert head.file(".ssh/cluster_user_sshd").content_string.split("\n")[1] not in said


def test_removal_revokes_all_but_the_key_in_use_and_keeps_the_host_key(lab):
    head = lab.host("head")
    host_key, inode = head.file(".ssh/cluster_user_sshd").sha256sum, head.file(AUTHORIZED).inode
    edit_site(lab, users={"labadmin": {}})

    said = deploy(lab, "user_sshd")

    assert not logs_in(lab, "labadmin")
    assert "which this login may depend on" in said
    lines = head.file(AUTHORIZED).content.decode().removeprefix(FOREIGN + "\n").splitlines()
    assert [line.split()[2] for line in lines] == ["gpuprov-lab"]
    assert head.file(AUTHORIZED).inode != inode  # replaced, not rewritten
    assert head.file(".ssh/cluster_user_sshd").sha256sum == host_key


@needs_root
def test_root_makes_accounts_and_follows_no_link(lab, laptop):
    root = lab.host("head", "root")
    root.check_output("mkdir -m 700 /root/.ssh; echo secret > /root/.ssh/authorized_keys")
    lab.host("head", "mallory").check_output("ln -s /root/.ssh .ssh")
    (lab.folder / "keys").mkdir()
    (lab.folder / "keys/ann@laptop.pub").write_text(laptop)
    edit_site(
        lab,
        system={"sudo": True, "packages": ["screen", "htop"], "profile_d": True},
        accounts={"keys": "keys"},
        users={"cleo": {"uid": 2001, "keys": laptop}, "mallory": {"keys": key("mallory")}},
        groups={"vision": {"gid": 3001, "members": ["ann", "cleo"]}},
    )
    untouched = snapshot(root, "/etc", "/home")
    dry = deploy(lab, "user_sshd", "--dry")
    assert snapshot(root, "/etc", "/home") == untouched
    assert dry.count("would make user cleo") == 2
    assert dry.count("would make cleo's sshd host key") == 1  # the homes are shared

    said = deploy(lab, "user_sshd")

    assert "/home/mallory/.ssh cannot be entered" in said
    assert root.check_output("cat /root/.ssh/*") == "secret"
    for node in (lab.host("head"), lab.host("gpu1")):
        assert (node.user("cleo").uid, node.user("cleo").groups) == (2001, ["cleo", "vision"])
        assert "vision" in node.user("ann").groups
        assert node.check_output("dpkg-query -W -f '${Status}' htop") == "install ok installed"
        assert node.check_output("bash -lc 'echo $PATH'").endswith(":/shared/gpuprov/bin")
    assert logs_in(lab, "ann")
    assert logs_in(lab, "cleo")
    assert root.file("/home/cleo/.ssh/cluster_user_sshd").user == "cleo"


@needs_root
def test_a_second_run_writes_nothing_and_asks_a_compute_node_once(lab):
    root = lab.host("head", "root")
    before = snapshot(root, "/etc", "/home", "/var/lib")
    counting = lab.folder / "counting.py"
    counting.write_text(
        "from gpuprov.connectors.shell import Shell\n"
        "from gpuprov.deploys import user_sshd\n"
        "def counted(shell, *args, run=Shell.run, **options):\n"
        "    print('asked', shell.host.name)\n"
        "    return run(shell, *args, **options)\n"
        "if Shell.run.__name__ == 'run':\n"
        "    Shell.run = counted\n"
        "user_sshd()\n"
    )
    said = deploy(lab, counting)
    assert (said.count("asked gpu1"), said.count("asked head")) == (1, 1)
    assert snapshot(root, "/etc", "/home", "/var/lib") == before


@needs_root
def test_deleting_a_users_only_file_revokes_their_key(lab):
    (lab.folder / "keys/ann@laptop.pub").unlink()
    deploy(lab, "user_sshd")
    assert not logs_in(lab, "ann")
    assert logs_in(lab, "cleo")


@needs_root
def test_the_operations_work_in_any_deploy_and_keep_to_their_label(lab, tmp_path):
    (tmp_path / "own.py").write_text(
        "from gpuprov.operations import keys\n"
        f"keys.authorized('cleo', [{key('one')!r}, {key('two')!r}], _sudo=True)\n"
        f"keys.authorized('cleo', {key('two')!r}, _sudo=True)\n"
        "keys.sshd_host_key('labuser', _sudo=True)\n"
        "keys.sshd_host_key('labadmin2')\n"
    )
    said = deploy(lab, tmp_path / "own.py", "--limit", "head", fails=True)
    root = lab.host("head", "root")
    lines = root.file(f"/home/cleo/{AUTHORIZED}").content_string.splitlines()
    assert [line.split()[2:] for line in lines] == [
        ["laptop", "gpuprov-1:test"],
        ["two", "gpuprov-1:deploy"],
    ]
    assert root.file("/home/labuser/.ssh/cluster_user_sshd.pub").user == "labuser"
    assert "labadmin2 is not covered" in said


@needs_root
def test_a_home_that_cannot_be_written_fails_the_deploy_but_holds_up_nobody(lab):
    lab.host("head", "mallory").check_output("rm .ssh && mkdir -m 500 .ssh")
    edit_site(lab, users={"mallory": {"keys": key("mallory")}, "cleo": {}})
    said = deploy(lab, "user_sshd", fails=True)
    assert "could not make mallory's sshd host key" in said
    assert said.index("Confirm users' keys") < said.index("some users' keys are not as listed")
    assert not logs_in(lab, "cleo")


@needs_root
def test_a_proxys_password_stays_off_the_command_line_and_an_error_names_its_subject(lab):
    groups = {"new": {"gid": 3002}, "twin": {"gid": 3001}}
    edit_site(lab, users={}, groups=groups, network={"proxy": "http://bob:S3CRET@127.0.0.1:1"})
    said = deploy(lab, "user_sshd", "-vv", "--limit=gpu1", fails=True)
    edit_site(lab, network={})
    assert "sudo -H" in said
    assert "S3CRET" not in said
    assert "could not make group twin" in said
    assert lab.host("gpu1").group("new").gid == 3002


def warnings_of_former_users(lab):
    report = json.loads(lab.gpuprov("drift", lab.inventory, "--json").stdout)
    assert not [each for each in report["unchecked"] if "former" in each["check"]]
    return [each for each in report["findings"] if "former" in each["check"]]


@needs_root
def test_who_has_left_is_named_until_their_groups_are_gone(lab):
    """The group vision has left the site file too, and ann's keys were revoked long ago."""
    for node in ("head", "gpu1"):
        lab.host(node, "root").check_output("gpasswd -a labuser vision")  # never listed
    edit_site(lab, users={"cleo": {"keys": key("cleo")}}, groups={})

    assert "ann has left the site file, but is in vision" in deploy(lab, "user_sshd")

    [warning] = warnings_of_former_users(lab)
    assert (warning["check"], warning["severity"]) == ("former user ann", "warning")
    assert warning["nodes"] == ["gpu1", "head"]
    for node in warning["nodes"]:
        lab.host(node).check_output(warning["fix"].partition(": ")[2])
    assert warnings_of_former_users(lab) == []


@needs_root
def test_a_user_who_left_before_there_was_a_roster_outlives_the_keys_ledger(lab):
    root = lab.host("head", "root")
    root.check_output("rm -r /var/lib/gpuprov/roster && ls /var/lib/gpuprov/keys-1/test/cleo")
    edit_site(lab, users={}, groups={"vision": {}})

    deploy(lab, "user_sshd", "--limit=head")

    assert not root.file("/var/lib/gpuprov/keys-1/test/cleo").exists
    [warning] = warnings_of_former_users(lab)
    assert (warning["check"], warning["nodes"]) == ("former user cleo", ["gpu1", "head"])


@needs_root
def test_root_is_still_reached_from_a_deploy_as_another_user(lab, tmp_path):
    edit_site(lab, users={"cleo": {"keys": key("three")}}, groups={})
    code = "from gpuprov.deploys import user_sshd\nuser_sshd(_sudo=True, _sudo_user='labuser')"
    (tmp_path / "own.py").write_text(code)
    deploy(lab, tmp_path / "own.py", "--limit=head")
    assert key("three") in lab.host("head", "root").file(f"/home/cleo/{AUTHORIZED}").content_string


@needs_root
def test_sudo_may_ask_for_a_password(lab):
    root = lab.host("head", "root")
    root.check_output("printf %s %s > /etc/check", "%s", "#!/bin/sh\ngrep -qa sesame\n")
    root.check_output("""set -e
        chmod +x /etc/check
        echo 'auth required pam_exec.so quiet expose_authtok /etc/check' >> /etc/pam.d/other
        echo 'auth optional pam_permit.so' >> /etc/pam.d/other
        sed -i 's/NOPASSWD: //' /etc/sudoers
    """)
    edit_site(lab, users={"dora": {"uid": 2002, "keys": key("dora")}}, groups={})

    def typing(text):
        options = {"deploy": "deploys/user_sshd.py", "input": text, "start_new_session": True}
        return lab.deploy("--limit=head", **options)

    silent = typing("")
    assert (silent.returncode, "Traceback" in silent.stderr) == (1, False), silent.stderr
    assert "sudo needs a password" in silent.stderr
    assert not root.user("dora").exists

    done = typing("sesame\n")

    assert done.returncode == 0, done.stderr
    assert done.stderr.count("sudo password:") == 1
    assert key("dora") in root.file(f"/home/dora/{AUTHORIZED}").content_string
    assert "needs sudo without a password" in lab.gpuprov("drift", lab.inventory).stdout
