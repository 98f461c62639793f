"""The real quota tools on a loop-mounted ext4, and the lab's stand-in for Lustre's lfs."""

import json
import os
import re

import pytest

from tests.integration.people import deploy, edit_site, snapshot

pytestmark = pytest.mark.skipif(
    os.geteuid() != 0, reason="only root's lab has users and loop devices"
)

SITE = """
login: {nodes: head}
storage: {nodes: nas}
compute: {rome: {nodes: gpu1}}
shared_root: true
system: {sudo: [login, storage]}
groups:
  vision: {gid: 3001, members: [ann, bob]}
  speech: {members: [bob]}
filesystems:
  /lustreFS:
    type: lustre
    work: data
    quotas: {each_group: {space: 30T, files: 20971520}}
  /projects:
    type: nfs
    server: {node: nas}
    work: groups
    quotas:
      each_user: {space: 20G}
      users: {bob: {space: 2M, soft_space: 1M, files: 100, soft_files: 80}}
      groups: {vision: {space: 1T}}
"""


@pytest.fixture(scope="module")
def lab(make_module_lab):
    lab = make_module_lab(SITE, lab="sudo: true")
    lab.before = snapshot(lab.host("nas", "root"), "/lustreFS", "/projects")
    lab.dry = deploy(lab, "storage", "--dry")
    lab.after_dry = snapshot(lab.host("nas", "root"), "/lustreFS", "/projects")
    deploy(lab, "storage")
    return lab


def test_dry_lists_the_work_and_writes_nothing(lab):
    assert "would make /lustreFS/data/vision/ann" in lab.dry
    assert "would limit group vision on /lustreFS to 30T, 20,971,520 files" in lab.dry
    assert "would limit user ann on /projects to 20G" in lab.dry
    assert lab.after_dry == lab.before


def test_the_real_tools_read_the_quotas_back(lab):
    nas = lab.host("nas", "root")

    def limits(option, name):
        rows = nas.check_output(f"repquota -v -O csv {option} /projects").splitlines()
        row = next(row.split(",") for row in rows if row.startswith(f"{name},"))
        return [int(row[column]) for column in (4, 5, 8, 9)]

    assert limits("-u", "ann") == [0, 20 << 20, 0, 0]
    assert limits("-u", "bob") == [1024, 2048, 80, 100]
    assert limits("-g", "vision") == [0, 1 << 30, 0, 0]
    assert re.search(r" 1024 +2048 ", nas.check_output("quota -v -u bob"))


def test_lfs_has_the_groups_limits(lab):
    said = lab.host("gpu1", "ann").check_output("lfs quota -g vision /lustreFS")
    assert f" 0 {30 << 30} - " in said
    assert " 0 20971520 -" in said


def test_members_share_their_files_and_others_are_kept_out(lab):
    ann, bob = lab.host("gpu1", "ann"), lab.host("head", "bob")
    folder = ann.file("/projects/groups/vision/ann")
    assert (folder.user, folder.group, folder.mode) == ("ann", "vision", 0o2770)
    ann.check_output("umask 077; echo one > /projects/groups/vision/ann/notes")
    bob.check_output("echo two >> /projects/groups/vision/ann/notes")  # by the default ACL
    assert "Permission denied" in ann.run("ls /lustreFS/data/speech").stderr


def test_a_second_run_writes_nothing(lab):
    nas = lab.host("nas", "root")
    before = snapshot(nas, "/lustreFS", "/projects")
    assert not re.search(r"\] +Success", deploy(lab, "storage"))
    assert snapshot(nas, "/lustreFS", "/projects") == before


def test_drift_is_mended_a_link_is_not_followed_and_a_full_quota_is_named(lab):
    nas = lab.host("nas", "root")
    nas.check_output(
        "setquota -u ann 0 0 0 0 /projects && setfacl -k /projects/groups/vision"
        " && chmod g-s /lustreFS/data/vision && mkdir -m 700 /lustreFS/secret"
    )
    bob = lab.host("head", "bob")
    bob.check_output("cd /lustreFS/data/speech && rmdir bob && ln -s /lustreFS/secret bob")
    bob.check_output("head -c 950K /dev/zero > /projects/groups/vision/bob/large")
    nas.check_output("sync -f /projects && quotacheck -ugm /projects")  # as a kernel would count

    said = deploy(lab, "storage")

    assert re.search(r"user bob on /projects uses 9\d\dK of 1M \(9\d%\)", said)
    assert "/lustreFS/data/speech/bob is a link" in said
    assert (nas.file("/lustreFS/secret").user, nas.file("/lustreFS/secret").mode) == ("root", 0o700)
    assert str(20 << 20) in nas.check_output("quota -v -u ann")
    assert "default:group::rwx" in nas.check_output("getfacl -p /projects/groups/vision")
    assert nas.file("/lustreFS/data/vision").mode == 0o2770


def test_a_deploy_for_the_storage_nodes_also_reaches_what_the_login_node_manages(lab, tmp_path):
    lab.host("head", "root").check_output("rmdir /lustreFS/data/vision/ann")
    code = "from pyinfra import host\nfrom gpuprov.deploys import storage\n"
    (tmp_path / "own.py").write_text(f"{code}if 'storage' in host.groups: storage()")
    deploy(lab, tmp_path / "own.py")
    assert lab.host("head", "root").file("/lustreFS/data/vision/ann").user == "ann"


def test_operations_and_facts_work_in_any_deploy(lab, tmp_path):
    (tmp_path / "own.py").write_text(
        "from gpuprov.operations import storage\n"
        "storage.mounted('/projects', 'ext4')\n"
        "storage.work_folder('/projects', 'other/talks', 'speech', ['bob'], _sudo=True)\n"
        "storage.quota('/projects', group='speech', space='5G', files=1000, _sudo=True)\n"
        "storage.mounted('/projects', 'xfs')\n"
    )
    said = deploy(lab, tmp_path / "own.py", "--limit", "nas", fails=True)
    assert "/projects is ext4 (expected a mount of xfs)" in said
    assert lab.host("nas", "root").file("/projects/other/talks/bob").user == "bob"

    facts = ("facts.storage.Quota", "mount=/projects", "group=speech")
    facts += ("facts.storage.Usage", "mount=/projects")
    done = lab.run("pyinfra", "--json", "--sudo", "--limit", "nas", lab.inventory, "fact", *facts)
    quota, usage = (answers["nas"] for answers in json.loads(done.stdout).values())
    assert (quota["space"]["hard"], quota["files"]["hard"]) == (5 << 20, 1000)
    assert usage["type"] == "ext4"
    assert 30 << 20 < usage["usage"]["size_kib"] <= 32 << 20


def test_nothing_is_made_where_the_filesystem_is_absent(lab):
    """The root too would lie under the bare mount point."""
    edit_site(lab, root="/lustreFS/gpuprov")
    head = lab.host("head", "root")
    head.check_output("umount -l /lustreFS && chmod 777 /lustreFS")
    lab.host("gpu1", "root").check_output("umount -l /projects")

    said = deploy(lab, "gpu_env", fails=True)

    assert re.search(r"head.*/lustreFS is not mounted", said)
    assert re.search(r"gpu1.*/projects is not mounted", said)
    assert head.file("/lustreFS").listdir() == []
