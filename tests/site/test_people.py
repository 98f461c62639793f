import pytest

from gpuprov.errors import InputError
from tests.integration.people import key

NODES = "compute: {rome: {nodes: gpu1}}\n"
SECRET = "b3BlbnNzaC1rZXktdjEAAAAABG5vbmU"
PRIVATE = f"-----BEGIN OPENSSH PRIVATE KEY-----\n{SECRET}\n-----END OPENSSH PRIVATE KEY-----\n"


@pytest.fixture
def with_keys(make_site, tmp_path):
    (tmp_path / "keys").mkdir()

    def make(files, text=""):
        files = {f"keys/{name}": content for name, content in files.items()}
        return make_site(NODES + "accounts: {keys: keys}\n" + text, files)

    return make


def test_a_folder_of_keys_adds_to_the_listed_users(with_keys):
    files = {"ann.pub": f"# old\r\n{key('a')}\r\n\r\n", "ann@laptop.pub": key("b"), "README": "x"}
    site = with_keys(
        files | {"bo.b.pub": key("c")}, f"users: {{ann: {{uid: 7, keys: {key('z')}}}}}"
    )
    assert site.users["ann"].keys == (key("z"), key("a"), key("b"))
    assert site.users["ann"].uid == 7
    assert site.users["bo.b"].keys == (key("c"),)


def test_a_private_key_is_refused_and_not_echoed(with_keys, make_site):
    with pytest.raises(InputError, match=r"ann\.pub:1: this is a private key") as in_file:
        with_keys({"ann.pub": PRIVATE})
    with pytest.raises(InputError, match=r"site\.yaml:5: .*this is a private key") as in_site:
        make_site(NODES + f"users: {{ann: {{keys: {PRIVATE!r}}}}}")
    assert SECRET not in str(in_file.value) + str(in_site.value)


@pytest.mark.parametrize(
    "text",
    [
        key("a")[:50],
        f'command="sh" {key("a")}',
        key("a").replace("ed25519", "rsa"),
        key("a\x1b[2J"),
    ],
    ids=["cut short", "options", "another type", "control characters"],
)
def test_a_damaged_key_is_refused(with_keys, text):
    with pytest.raises(InputError, match="not a whole OpenSSH public key"):
        with_keys({"ann.pub": text})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("accounts: {keys: nowhere}", "nowhere: No such file"),
        ("users: {a: {uid: 5}, b: {uid: 5}}", "a and b both have uid 5"),
        ("system: {profile_d: true}", "needs root"),
        ("system: {sudo: [head]}", "'login', 'compute' or 'storage'"),
        ("system: {packages: ['htop; reboot']}", "not the name of a package"),
        ("filesystems: {/d: {type: xfs, work: ../etc}}", "relative to the mount point"),
        ("filesystems: {/d: {type: nfs, server: {node: gpu2}}}", "has no node gpu2"),
        ("filesystems: {/d: {type: lustre, server: {node: gpu1}}}", "lustre needs none"),
        ("filesystems: {/d: {type: gpfs, quotas: {each_user: {files: 1}}}}", "no quotas on gpfs"),
        ("filesystems: {/d: {type: xfs, quotas: {each_user: {space: 20}}}}", "with its unit"),
        (
            "filesystems: {/d: {type: xfs, quotas: {each_user: {space: 1G, soft_space: 2G}}}}",
            "soft limit is above",
        ),
    ],
)
def test_mistakes_are_named(make_site, text, message):
    with pytest.raises(InputError, match=message):
        make_site(NODES + text)
