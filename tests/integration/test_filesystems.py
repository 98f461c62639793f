"""Filesystems that lack what a local disk has. The lab's preloaded library stands in for them."""

import json
from pathlib import Path

import pytest

from gpuprov.node import script
from gpuprov.workflows.maintenance import occupants
from tests.integration.building import deployed, output_in_env, refused
from tests.integration.people import deploy, edit_site
from tests.integration.users import as_user, wheel
from tests.integration.warm_root import ROOT, TINY_ENV
from tests.packages import make_channel, make_wheel

pytestmark = pytest.mark.slow

SITE = """
    tool: true
    scheduler: {partition: gpu}
    login: {nodes: head}
    compute: {rome: {nodes: gpu1, cpu: zen2, gpu: {model: A100, count: 2}}}
    filesystems: {/data: {type: ceph}}
    envs: {main: {file: env.yaml}}
"""
NODES = "head,gpu1"
BACKEND = """
import shutil

def build_wheel(folder, config_settings=None, metadata_directory=None):
    return shutil.copy("built-1-py3-none-any.whl", folder).rpartition("/")[2]
"""
PROJECT = 'build-system = {requires = [], build-backend = "backend", backend-path = ["."]}'


@pytest.fixture(scope="module")
def cluster(make_module_lab):
    files = {"env.yaml": TINY_ENV, "built/backend.py": BACKEND, "built/pyproject.toml": PROJECT}
    lab = make_module_lab(SITE, files=files, warm=True)
    make_wheel(lab.folder / "built", "built", "1")
    deployed(lab)
    return lab


@pytest.fixture
def lab(cluster):
    before = cluster.site_file.read_text()
    yield cluster
    cluster.site_file.write_text(before)
    cluster.clear_faults()


def deploy_with_pip(lab, name):
    """With a wheel that no cache has, and a source. Returns the wheel's module on a node."""
    path = make_wheel(lab.folder, name, "1")
    (lab.folder / "pip.yaml").write_text(f"dependencies: [python=3.11, pip: [./{path.name}]]")
    source = {"path": "built", "variables": {"FOR": name}}
    edit_site(lab, envs={"main": {"file": "pip.yaml", "sources": {"built": source}}})
    deployed(lab)
    assert "would " not in deployed(lab, "--dry")
    code = f"import built, {name}; print({name}.__file__)"
    return output_in_env(lab.host("gpu1"), f"python -c '{code}'")


@pytest.mark.parametrize(("error", "number"), [("ENOSYS", 38), ("ENOLCK", 37), ("524", 524)])
def test_pip_packages_are_installed_where_there_is_no_flock(lab, error, number):
    lab.fault(NODES, "no-flock", error)
    node = lab.host("gpu1")
    lock = f"import fcntl; fcntl.flock(open('{ROOT}/.gpuprov'), fcntl.LOCK_SH)"
    assert f"[Errno {number}]" in node.run(f"{ROOT}/conda/bin/python -c %s", lock).stderr
    deploy_with_pip(lab, f"no_flock_{number}")
    assert node.check_output("find /tmp -maxdepth 1 -name 'gpuprov-*'") == ""


@pytest.mark.parametrize("installer", ["mamba", "conda"])
def test_a_user_solves_and_builds_with_no_flock_in_the_home_or_tmpdir(lab, installer):
    lab.fault(NODES, "no-flock", "ENOLCK")
    run, name = as_user(lab, "head"), f"by_{installer}"
    run(f"echo 'dependencies: [python=3.11, pip: [{wheel(lab, name)}]]' > mine.yaml; mkdir -p tmp")
    built = run(f"TMPDIR=~/tmp setup_env.sh rome {name} mine.yaml {installer}")
    assert built.rc == 0, built.stderr
    assert as_user(lab, "gpu1")(f"source activate_gpu_env {name} && {name}").rc == 0


def test_the_base_conda_serves_users_where_there_is_no_flock(lab, serve, tmp_path):
    make_channel(tmp_path, {"tiny 1 0": ([], {"info/files": "tiny.txt", "tiny.txt": "here"})})
    listing = tmp_path / "linux-64/repodata.json"
    size = listing.with_name("tiny-1-0.tar.bz2").stat().st_size  # which conda checks
    listing.write_text(listing.read_text().replace('"size": 1,', f'"size": {size},'))
    lab.fault(NODES, "no-flock")
    deployed(lab)
    assert "would " not in deployed(lab, "--dry")
    run, channel = as_user(lab, "head"), f"--override-channels -c {serve(tmp_path)}"
    conda = f"CONDA_NUMBER_CHANNEL_NOTICES=0 {ROOT}/conda/bin/conda"
    made = run(f"{conda} create -qyp ~/tiny {channel} tiny")
    assert run("cat tiny/tiny.txt").stdout == "here", made.stdout + made.stderr


def test_gpus_are_claimed_where_there_is_no_flock(make_lab):
    site = "compute: {box: {nodes: box1, gpu: {model: A100, count: 2}}}\n"
    site += "envs: {main: {file: env.yaml}}"
    lab = make_lab(site, files={"env.yaml": TINY_ENV}, warm=True)
    lab.fault("box1", "no-flock")
    deployed(lab)
    folders = f"{ROOT}/{occupants.CLAIMS} /tmp"
    claims = script(
        Path(occupants.__file__).with_name("claims.sh"), folders=folders, jobs=occupants.JOBS
    )
    assert lab.host("box1").check_output("sh -c %s", claims) == ""
    first = as_user(lab, "box1")("submit_gpu_job python -c 'import time; time.sleep(900)'")
    assert "on GPU 0" in first.stdout, first.stderr
    second = as_user(lab, "box1", "labadmin2")("submit_gpu_job true --n_gpus 2")
    assert "1 of 2 are idle" in second.stderr
    assert "a job of" in lab.host("box1").check_output("sh -c %s", claims)

    lab.host("box1").check_output("echo 'export TMPDIR=$HOME' > .bashrc")
    burnt = lab.gpuprov("verify", lab.site_file, "--burn-in=1", "--no-all-reduce", "--json").stdout
    assert "a job has claimed it" in burnt
    assert {each["gpu"] for each in json.loads(burnt)["measurements"]} == {1}


@pytest.mark.parametrize(("free", "shown"), [("-1", "4242 -1"), ("0", "0 0")])
def test_a_filesystem_that_counts_no_inodes_is_neither_broken_nor_full(lab, free, shown):
    lab.fault(NODES, "no-inode-count", free)
    assert lab.host("gpu1").check_output(f"stat -f -c '%c %d' {ROOT}") == shown
    deploy(lab, "storage")
    edit_site(lab, envs={"main": {"file": "env.yaml", "checks": ["false"]}})
    said = refused(lab)
    assert ("the check `false` failed" in said, "is full" in said) == (True, False)


@pytest.mark.parametrize("error", ["EXDEV", "EPERM"])
def test_envs_are_copied_where_there_are_no_hard_links(lab, error):
    lab.fault(NODES, "no-hard-links", error)
    module, node = deploy_with_pip(lab, f"no_links_{error.lower()}"), lab.host("gpu1")
    library = module.partition("/site-packages/")[0]
    files = f"{module} {library}/os.py {library}/json/__pycache__/tool.*.pyc"
    assert node.check_output(f"stat -c %h {files}").split() == ["1"] * 3
    assert "No findings" in lab.gpuprov("drift", lab.site_file, "--deep").stdout


def test_gpu_sshd_starts_where_there_are_no_hard_links(lab):
    lab.fault(NODES, "no-hard-links")
    run = as_user(lab, "head")
    run("mkdir -p -m 700 .ssh && ssh-keygen -qN '' -f id && cp id.pub .ssh/authorized_keys")
    assert "cross-device" in run("ln id .ssh/id").stderr
    started = run("gpu_sshd start --wait")
    assert "running on gpu1" in started.stdout, started.stderr
    assert run("gpu_sshd stop").rc == 0
    assert run("cd .ssh; echo cluster*").stdout == "cluster_user_sshd cluster_user_sshd.pub\n"


def test_the_deploy_makes_a_host_key_where_there_are_no_hard_links(lab):
    lab.fault(NODES, "no-hard-links", "EPERM")
    edit_site(lab, users={"labadmin": {}})
    deploy(lab, "user_sshd")
    listing = lab.host("head").check_output("cd .ssh; stat -c '%n %a %h' cluster*")
    assert listing == "cluster_user_sshd 600 1\ncluster_user_sshd.pub 600 1"
