"""One lab, in order: deployed, then drifted in many ways at once, then mended."""

import json
import os
import pty
import subprocess
import sys
from types import SimpleNamespace

import pytest

from tests.integration.building import deployed, generation
from tests.integration.people import key
from tests.integration.warm_root import ROOT, TINY_ENV
from tests.packages import make_wheel

pytestmark = [
    pytest.mark.skipif(os.geteuid() != 0, reason="only root's lab has users and mounts"),
    pytest.mark.also_on("24.11"),
]

SITE = f"""
scheduler: {{partition: gpu, gpu_request: feature}}
login: {{nodes: head}}
probe_timeout: 60
system: {{sudo: [login]}}
users: {{ann: {{keys: "{key("laptop")}", sshd: false}}}}
filesystems:
  /scratch: {{type: xfs}}
  /projects: {{type: nfs, server: {{node: head}}, quotas: {{users: {{ann: {{space: 1M}}}}}}}}
compute:
  rome:
    nodes: gpu[1-5]
    cpu: zen2
    driver: 535.104.05
    gpu: {{model: A100, count: 2, type: A100}}
  plain: {{nodes: cpu1}}
profiles:
  gcc: {{modules: GCC}}
envs:
  compiled: {{file: tiny.yaml, profile: gcc, only: rome}}
  bare: {{file: tiny.yaml, only: plain}}
  wheeled: {{file: wheeled.yaml, only: plain}}
"""
FILES = {
    "tiny.yaml": TINY_ENV,
    "wheeled.yaml": "dependencies: [python=3.11, {pip: [./demo-1.0-py3-none-any.whl]}]",
}
LAB = "sudo: true\nmodules: {GCC/12.3.0: {default: true}, GCC/13.2.0: {}}"
STDLIB = "lib/python3.11"

MENDABLE = {
    "env bare_plain": ["head"],
    "env wheeled_plain": ["head"],
    "env compiled_rome": ["head"],
    "file profiles/gcc.profile": ["head"],
    "file bin/activate_gpu_env": ["head"],
    "file modulefiles/bare": ["head"],
    "keys of ann": ["head"],
    "quota of user ann on /projects": ["head"],
}
BY_HAND = {
    "driver": ["gpu2"],
    "peers.memory": ["gpu2"],
    "nvidia.driver": ["gpu3"],
    "mount /scratch": ["gpu3"],
    "gpu.count": ["gpu4"],
    "peers.cuda": ["gpu4"],
    "slurm.features": ["gpu1"],
    "peers.mount /opt/stray": ["gpu4"],
    "peers.vbios": ["gpu5"],
    "peers.os": ["gpu2", "gpu5"],
    "slurm.gres": ["gpu5"],
    "use of user ann on /projects": ["head"],
}


def drift(lab, *arguments, **options):
    result = lab.gpuprov("drift", lab.inventory, "--json", *arguments, **options)
    assert result.stdout.startswith("{"), result.stderr
    return SimpleNamespace(status=result.returncode, **json.loads(result.stdout))


def where(outcomes):
    assert len({each["check"] for each in outcomes}) == len(outcomes), outcomes
    return {each["check"]: each["nodes"] for each in outcomes}


@pytest.fixture(scope="module")
def lab(make_module_lab):
    lab = make_module_lab(SITE, files=FILES, lab=LAB, warm=True)
    make_wheel(lab.folder, "demo", "1.0")
    deployed(lab)
    return lab


@pytest.fixture(scope="module")
def clean(lab):
    nodes = [lab.host(node, "root") for node in ("head", "gpu1", "gpu2")]
    for node in nodes:
        node.check_output("touch /run/before")
    report = drift(lab, "--deep", "--save", lab.folder / "clean.json")
    everywhere = "/etc /tmp /var /opt /usr/local /run /dev/shm /root /home /shared /easybuild"
    # Other labs change the link counts of the files that this one's root shares with them.
    changed = "-newer /run/before -o -links 1 -cnewer /run/before"
    find = f"find {everywhere} /scratch /projects {changed}"
    report.written = [line for node in nodes for line in node.run(find).stdout.splitlines()]
    return report


@pytest.fixture(scope="module")
def drifted(lab, clean):
    plant_in_shared_files(lab)
    plant_in_nodes(lab)
    plant_in_slurm(lab)
    return drift(lab, "--deep", "--save", lab.folder / "drifted.json")


def plant_in_shared_files(lab):
    wheel = make_wheel(lab.path("/shared"), "stray", "1.0")
    lab.host("head", "root").check_output(f"""set -e
        cd {ROOT}
        envs/bare_plain/bin/python -B -m pip install --break-system-packages --no-index \
            /shared/{wheel.name}
        echo 'edited = True' >> envs/wheeled_plain/{STDLIB}/site-packages/demo/__init__.py
        hidden=envs/compiled_rome/{STDLIB}/this.py
        [ "$(stat -c %h $hidden)" -gt 3 ]
        time=$(stat -c %y $hidden) && echo '# edited' >> $hidden && touch -d "$time" $hidden
        echo 'export CC=icc' >> profiles/gcc.profile
        rm bin/activate_gpu_env
        chmod 600 modulefiles/bare
        sed -i s/12.3.0/13.2.0/ /easybuild/rome/modules/GCC/.version
        sed -i '/laptop/d' ~ann/.ssh/authorized_keys
        head -c 1000K /dev/zero > /projects/large && chown ann /projects/large
        sync -f /projects && quotacheck -ugm /projects && setquota -u ann 0 1050 0 0 /projects
    """)


def plant_in_nodes(lab):
    lab.fault("gpu2", "driver", "550.54.15")
    lab.fault("gpu3", "lost-gpu")
    lab.fault("gpu4", "gpu-count", 1)
    lab.fault("gpu5", "vbios", "92.00.99.00.01")
    upgrade = "rm /etc/os-release && printf 'ID=rocky\\nVERSION_ID=9.4\\n' > /etc/os-release"
    commands = {
        "gpu2": f"{upgrade} && echo 'MemTotal: 1048576 kB' > /run/m"
        " && mount -n --bind /run/m /proc/meminfo",
        "gpu3": "umount -n /scratch",
        "gpu4": "mkdir -p /opt/cuda /opt/stray && mount -n -t tmpfs none /opt/stray"
        " && echo 'CUDA Version 11.0.228' > /opt/cuda/version.txt",
        "gpu5": upgrade,
    }
    for node, command in commands.items():
        lab.host(node, "root").check_output(command)


def plant_in_slurm(lab):
    features = (f"{kind}Features=rome,gpu=V100" for kind in ("Available", "Active"))
    lab.slurm("scontrol", "update", "NodeName=gpu1", *features)
    lab.slurm("scontrol", "update", "NodeName=gpu5", "Gres=gpu:A100:0")


def test_straight_after_a_deploy_there_is_nothing_to_find(clean):
    assert (clean.findings, clean.unchecked, clean.status) == ([], [], 0)
    passed = where(clean.passed)
    assert passed["node"] == ["cpu1", "gpu1", "gpu2", "gpu3", "gpu4", "gpu5", "head"]
    assert passed["hashes wheeled_plain"] == passed["keys of ann"] == ["head"]
    assert passed["peers.vbios"] == passed["profile gcc"] == passed["node"][1:-1]


def test_nothing_is_written_on_any_node(clean):
    assert clean.written == []


def test_like_nodes_are_stored_as_one(lab, clean):
    answers = json.loads((lab.folder / "clean.json").read_text())["answers"]
    assert ["gpu1", "gpu2", "gpu3", "gpu4", "gpu5"] in [answer["nodes"] for answer in answers]


def test_an_unreachable_node_is_not_green_and_another_takes_over_its_part(lab, clean):
    lab.fault("gpu1", "sshd-stopped")
    lab.fault("gpu5", "powered-off")
    try:
        report = drift(lab, "--limit", "rome")
        assert "POWERED_DOWN" in lab.slurm("scontrol", "show", "node", "gpu5")
    finally:
        lab.clear_faults()
    assert (report.status, report.findings) == (3, [])
    unchecked = [(each["check"], each["nodes"]) for each in report.unchecked]
    assert unchecked == [("node", ["gpu1"]), ("node", ["gpu5"])]
    assert "powered off" in report.unchecked[1]["reason"]
    assert where(report.passed)["env compiled_rome"] == ["gpu2"]
    assert "env bare_plain" not in where(report.passed)


@pytest.mark.slow
def test_a_hung_tool_is_named_and_the_rest_of_the_node_is_reported(lab, clean):
    lab.fault("gpu2", "hang")
    try:
        report = drift(lab, "--limit", "gpu[1-3]")
    finally:
        lab.clear_faults()
    assert where(report.findings) == {"nvidia.driver": ["gpu2"]}
    assert "gpu2" in where(report.passed)["peers.kernel"]


def test_a_terminal_is_shown_progress(lab, clean):
    screen, terminal = pty.openpty()
    command = ["gpuprov", "drift", lab.inventory, "--limit", "cpu1,gpu1", "--json"]
    process = lab.popen(*command, env={"TERM": "xterm"}, stderr=terminal)
    os.close(terminal)
    shown = subprocess.run(["cat"], stdin=screen, capture_output=True).stdout
    os.close(screen)
    assert json.loads(process.communicate()[0])["findings"] == []
    assert b"Reading nodes" in shown
    assert b"2/2" in shown


def test_each_kind_of_drift_is_found_on_exactly_its_nodes(drifted):
    assert (drifted.status, drifted.unchecked) == (1, [])
    assert where([f for f in drifted.findings if f["mendable"]]) == MENDABLE
    by_hand = where([f for f in drifted.findings if not f["mendable"]])
    assert by_hand == BY_HAND | {"hashes compiled_rome": ["head"]}
    actual = {finding["check"]: finding["actual"] for finding in drifted.findings}
    assert "stray" in actual["env bare_plain"]
    assert "demo/__init__.py" in actual["env wheeled_plain"]
    assert actual["env compiled_rome"] == "built with GCC/12.3.0"
    assert actual["hashes compiled_rome"] == f"changed or missing: {STDLIB}/this.py"
    assert actual["slurm.gres"] == "gpu:A100:0"


def test_a_snapshot_gives_the_same_report_with_no_cluster(lab, drifted):
    no_ssh = {"PATH": os.path.dirname(sys.executable)}
    assert drift(lab, "--from", lab.folder / "drifted.json", env=no_ssh) == drifted

    since = "--since", lab.folder / "clean.json"
    findings = drift(lab, "--from", lab.folder / "drifted.json", *since, env=no_ssh).findings
    past = {f["check"]: f for f in findings if f["check"].startswith("past ")}
    assert past["past profile gcc"]["actual"] == "GCC/13.2.0"
    assert past["past mount /scratch"]["nodes"] == ["gpu3"]
    assert past["past file bin/activate_gpu_env"]["actual"] == "none"
    assert "cpu1" not in past["past os"]["nodes"]


def test_the_deploy_mends_all_that_was_marked_and_links_no_edit_back_in(lab, drifted):
    fix = next(f["fix"] for f in drifted.findings if f["check"] == "hashes compiled_rome")
    lab.host("head").check_output(fix.split("`")[1])

    assert lab.deploy().returncode == 1  # Some nodes' hardware is still wrong.

    after = drift(lab, "--deep")
    assert (where(after.findings), after.unchecked) == (BY_HAND, [])
    assert generation(lab, "compiled_rome") == 2
    for label in ("compiled_rome", "bare_plain", "wheeled_plain"):
        assert f"hashes {label}" in where(after.passed)
    edits = f"grep -l edited {ROOT}/envs/*/{STDLIB}/this.py {ROOT}/envs/*/{STDLIB}/*/demo/*.py"
    assert lab.host("gpu1").run(edits).rc == 1


@pytest.mark.slow
@pytest.mark.once
def test_servers_with_roots_of_their_own_are_judged_each_alone(make_lab):
    site = "compute: {box: {nodes: 'box[1-2]'}}\nenvs: {tiny: {file: tiny.yaml}}\nprobe_timeout: 60"
    lab = make_lab(site, files=FILES, warm=True)
    deployed(lab)
    lab.host("box2").check_output(f"rm {ROOT}/envs/tiny_box")
    report = drift(lab, "--deep")
    assert (where(report.findings), report.unchecked) == ({"env tiny_box": ["box2"]}, [])
    assert where(report.passed)["hashes tiny_box"] == ["box1"]
