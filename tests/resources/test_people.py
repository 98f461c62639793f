"""Who is asked what, and the outcomes that the lab cannot bring about."""

import pytest

from gpuprov.findings import Finding, Unchecked
from gpuprov.probe.frame import Reading
from gpuprov.probe.state import NodeState
from gpuprov.resources import registry
from gpuprov.resources.former_users.resource import FormerUsers
from gpuprov.resources.keys.compare import WantedKeys, check_keys
from gpuprov.resources.recorded import RecordedNode
from gpuprov.resources.storage.resource import wanted_filesystems
from gpuprov.site.users import User
from gpuprov.topology import Topology
from tests.integration.people import key

SITE = """
scheduler: {}
login: {nodes: "head[1-2]"}
storage: {nodes: nas}
compute: {rome: {nodes: "gpu[1-2]"}}
"""
FILESYSTEMS = """
system: {sudo: storage}
groups: {vision: {members: [ann]}}
filesystems:
  /l: {type: lustre, quotas: {each_group: {space: 1T}}}
  /p: {type: nfs, work: g, server: {node: nas, path: /export/p, mount: /export}}
"""


def ok(text):
    return Reading("ok", 0, text)


def mounted(kind):
    return ok(f"\n==> type <==\n{kind}\n\n==> usage <==\n4096 10 5 5 10 5\n")


ACCOUNTS, STORAGE = ("accounts", "keys"), ("work_folders", "mounts")


def asked(steps, site, present=None):
    topology = Topology(site, (present or site.nodes).__contains__)
    names = {n: [s.name for s in registry.sections(topology, n, steps)] for n in site.nodes}
    return {node: sections for node, sections in names.items() if sections}


def compared(steps, site, name, readings):
    node = RecordedNode(name, {name: NodeState(readings)})
    return [o for each in registry.wanted(Topology(site), name, steps) for o in each.compare(node)]


def test_shared_homes_are_asked_of_one_node_in_reach(make_site):
    assert asked(ACCOUNTS, make_site(SITE)) == {}
    site = make_site(SITE + "users: {ann: {}}")
    assert asked(ACCOUNTS, site) == {"head1": ["keys"]}
    assert asked(ACCOUNTS, site, present={"head2", "gpu1"}) == {"head2": ["keys"]}
    site = make_site(SITE + "users: {ann: {}}\naccounts: {shared_homes: false}")
    assert list(asked(ACCOUNTS, site)) == ["head1", "head2", "gpu1", "gpu2"]


def test_each_filesystem_has_one_manager_and_root_stays_where_it_is_allowed(make_site):
    site, client = make_site(SITE + FILESYSTEMS), ["mount /l", "mount /p"]
    assert asked(STORAGE, site) == {
        "head1": ["mount /l", "storage /l", "mount /p"],
        **dict.fromkeys(("head2", "gpu1", "gpu2"), client),
        "nas": ["mount /export", "storage /export"],
    }
    assert list(wanted_filesystems(Topology(site), "nas")[0].work) == ["p/g/vision"]
    scripts = {n: registry.sections(Topology(site), n) for n in site.nodes}
    assert [n for n in scripts if any("sudo -n" in s.script for s in scripts[n])] == ["nas"]


@pytest.mark.parametrize(
    ("reading", "actual"),
    [
        (ok(""), "/l is not mounted"),
        (Reading("timeout", 124, ""), "/l does not answer"),
        (mounted("ext4"), "/l is ext4"),
        (
            ok("==> type <==\nlustre\n==> usage <==\nstat: cannot read: Stale file handle\n"),
            "/l is broken: Stale file handle",
        ),
    ],
)
def test_a_bad_mount_is_an_error_that_no_deploy_mends(make_site, reading, actual):
    readings = {"mount /l": reading, "mount /p": mounted("nfs4")}
    outcomes = compared(STORAGE, make_site(SITE + FILESYSTEMS), "gpu1", readings)
    findings = [(f.actual, f.severity, f.mendable) for f in outcomes if isinstance(f, Finding)]
    assert findings == [(actual, "error", False)]


@pytest.mark.parametrize(("uid", "mendable"), [(0, True), (1000, False)])
def test_a_wrong_quota_is_mendable_by_root_alone(make_site, uid, mendable):
    contents = ok(f"==> login <==\n{uid} x\n==> quota g:vision <==\n/l [5] 0 1024 - 1 0 0 -\n")
    readings = {"mount /l": mounted("lustre"), "mount /p": mounted("nfs"), "storage /l": contents}
    _, quota, use, _ = compared(STORAGE, make_site(SITE + FILESYSTEMS), "head1", readings)
    assert (quota.expected, quota.actual) == ("1T", "group vision on /l has 1M")
    assert quota.mendable == mendable
    assert isinstance(use, Unchecked)


def test_no_home_is_written_under_a_bare_mount_point(make_site):
    site = make_site(SITE + "users: {ann: {}}\nfilesystems: {/home: {type: nfs}}")
    keys = ok("- login ann\nann home /home/ann\nann end")
    [finding] = compared(ACCOUNTS, site, "head1", {"keys": keys, "mount /home": ok("")})
    assert (finding.actual, finding.mendable) == ("/home is not mounted", False)


def test_a_refused_sudo_is_unchecked(make_site):
    site = make_site(SITE + "system: {sudo: true}")
    readings = {"keys": Reading("error", 77, "sudo: a password is required\n")}
    [outcome] = compared(["keys"], site, "head1", readings)
    assert "needs sudo without a password" in outcome.reason


@pytest.mark.parametrize(
    ("listed", "offered", "revoked"),
    [(["new"], set(), True), (["new"], None, False), ([], set(), False)],
    ids=["another key is in use", "the key in use is unknown", "it is the last key"],
)
def test_the_login_is_never_locked_out(listed, offered, revoked):
    old = key("old").split()[1]
    wanted = WantedKeys("test", {"ann": User(keys=[key(name) for name in listed], sshd=False)})
    reading = ok(f"- login ann\nann home /home/ann\nann ours {old}\nann end")
    outcomes = list(check_keys("head", wanted, reading, lambda: offered))
    assert any(old in getattr(outcome, "command", ()) for outcome in outcomes) == revoked
    assert any("may depend on" in outcome.actual for outcome in outcomes) != revoked


def of_former_users(make_site, readings, text="system: {sudo: true}"):
    node = RecordedNode("head1", {"head1": NodeState(readings)})
    wanted = registry.wanted(Topology(make_site(SITE + text)), "head1")
    return [o for each in wanted if isinstance(each, FormerUsers) for o in each.report(node)]


@pytest.mark.parametrize(
    ("sudo", "rosters"),
    [("true", "head1 head2 gpu1 gpu2 nas"), ("false", "head1"), ("compute", "head1 gpu1 gpu2")],
)
def test_one_node_asks_slurm_about_former_users(make_site, sudo, rosters):
    found = asked(registry.STEPS, make_site(SITE + f"system: {{sudo: {sudo}}}"))
    assert [node for node in found if "roster" in found[node]] == rosters.split()
    assert [node for node in found if "sshd-jobs" in found[node]] == ["head1"]


@pytest.mark.parametrize(
    ("jobs", "reason"),
    [(ok("hidden\n"), "PrivateData"), (Reading("timeout", 124, ""), "no answer in time")],
)
def test_jobs_that_cannot_be_seen_are_unchecked_only_once_somebody_has_left(
    make_site, jobs, reason
):
    readings = {"roster": ok("format 1\nuser ann\nformer ann 7\n"), "sshd-jobs": jobs}
    [outcome] = of_former_users(make_site, readings)
    assert reason in outcome.reason
    assert of_former_users(make_site, readings, "users: {ann: {}}") == []


@pytest.mark.parametrize(
    ("lines", "cure"),
    [
        ("former ann 7 9\ngid vision 9", "in the directory"),
        ("former ann 9\ngid vision 9", "primary group"),
        ("former ann\ngid vision 9 bob ann", "sudo gpasswd -d ann vision"),
    ],
    ids=["a directory's group", "a primary group", "a deleted account"],
)
def test_gpasswd_is_the_cure_only_where_it_works(make_site, lines, cure):
    [warning] = of_former_users(make_site, {"roster": ok(lines), "sshd-jobs": ok("")})
    assert cure in warning.fix


@pytest.mark.parametrize(
    ("roster", "reason"),
    [("format 2\n", "newer format"), ("format 1\nuser ann\n", "since the snapshot")],
)
def test_a_roster_that_cannot_be_judged_is_unchecked(make_site, roster, reason):
    [outcome] = of_former_users(make_site, {"roster": ok(roster), "sshd-jobs": ok("")})
    assert reason in outcome.reason


@pytest.mark.parametrize("readings", [{}, {"roster": ok("")}], ids=["old snapshot", "upgrade"])
def test_the_lack_of_a_roster_is_no_drift(make_site, readings):
    assert of_former_users(make_site, readings, "users: {ann: {}}") == []
