"""All kinds of job, at sites whose Slurm has rules of its own."""

import json
import re
import shlex
import socket

import pytest

from gpuprov.slurm.nodes import CLOUD_ADVICE
from tests.integration.building import build_jobs, deployed, eventually, refused
from tests.integration.connecting import connecting, probe
from tests.integration.users import as_user, following, job_of, log_of
from tests.integration.warm_root import ROOT, TINY_ENV

pytestmark = pytest.mark.slow

SITE = """
scheduler: {%s}
login: {nodes: head}
connection: {queue_wait: 300}
probe_timeout: 120
x-system: &system {glibc: "2.28", driver: 550.54.15}
compute:
  old: {<<: *system, nodes: gpu1, arch: haswell, cpu: haswell, gpu: {model: T4, count: 1, type: T4}%s}
  new: {<<: *system, nodes: "gpu[2-3]", arch: rome, cpu: zen2, gpu: {model: A100, count: 2, type: A100}%s}
envs: {tiny: {file: env.yaml, only: rome}}
"""  # noqa: E501
HOSTILE = {
    "PARTITION": "olds",
    "CONSTRAINT": "haswell",
    "GRES": "gpu:T4:1",
    "GPUS": "7",
    "ARRAY_INX": "1-2",
    "LABELIO": "1",
}


@pytest.fixture
def site(make_lab):
    def make(slurm, scheduler="kind: slurm", partitions=("", "")):
        own = (name and f", partition: {name}" for name in partitions)
        text, settings = SITE % (scheduler, *own), f"slurm: {json.dumps(slurm)}"
        return make_lab(text, files={"env.yaml": TINY_ENV}, lab=settings, warm=True)

    return make


def verified(lab, *arguments):
    overlay, unwaived = lab.lab.folder.overlay.read_text(), lab.folder / "unwaived.yaml"
    unwaived.write_text("x-" + overlay[overlay.index("waive:") :])
    done = lab.gpuprov(
        "verify", lab.site_file, "--json", *arguments, env={"GPUPROV_OVERLAY": str(unwaived)}
    )
    assert done.stdout, done.stderr
    return json.loads(done.stdout)


def last_job(lab, name):
    return [job for job in lab.jobs() if job["JobName"] == name][-1]


def start_sshd(lab, run, folder):
    """The ssh command that leads into the job."""
    key, config = folder / "key", folder / "config"
    lab.run("ssh-keygen", "-t", "ed25519", "-N", "", "-f", key, check=True)
    public = shlex.quote(key.with_suffix(".pub").read_text())
    run(f"mkdir -p -m 700 .ssh && echo {public} > .ssh/authorized_keys")
    block = run("gpu_sshd config").stdout
    config.write_text(f"{block}UserKnownHostsFile /dev/null\nBatchMode yes\nIdentitiesOnly yes\n")
    started = run("gpu_sshd start --gpu_type A100 --wait")
    assert "is running on" in started.stdout, started.stderr
    return "ssh", "-F", config, "-i", key, "test-job"


def assert_every_kind_of_job_runs(lab, folder):
    deployed(lab)
    assert [job["NodeList"] for job in build_jobs(lab)] in (["gpu2"], ["gpu3"])
    drift = lab.gpuprov("drift", lab.site_file, "--json")
    assert not json.loads(drift.stdout)["findings"]

    report = verified(lab, "--limit=gpu[2-3]", "--burn-in=2")
    assert not [row for row in report["findings"] if row["check"].startswith("slurm")]
    assert not [row for row in report["unchecked"] if "Slurm" in row["reason"]]
    for name in ("gpuprov-verify", "gpuprov-burn-in"):
        assert last_job(lab, name)["JobState"] == "COMPLETED"
        assert "gpu1" not in last_job(lab, name)["NodeList"]
    assert probe(lab, connecting(lab, via="slurm"), limit=["gpu2"]) == {"gpu2": "gpu2"}

    run = as_user(lab, "head")
    submitted = run("submit_gpu_job --gpu_type A100 --n_gpus 2 --mem_limit 1G --wait hostname")
    assert submitted.rc == 0, submitted.stderr
    assert re.search(r"\ngpu[23]\n$", log_of(lab, submitted))
    assert job_of(lab, submitted)["JobState"] == "COMPLETED"
    spread = run("submit_gpu_job --n_nodes 2 --gpu_type A100 --wait hostname")
    assert sorted(log_of(lab, spread).split()[-2:]) == ["gpu2", "gpu3"]
    interactive = run("submit_gpu_job --gpu_type A100 --interactive hostname")
    assert re.search(r"\ngpu[23]\n$", interactive.stdout), interactive.stderr

    inside = lab.run(*start_sshd(lab, run, folder), "hostname", timeout=300)
    assert inside.stdout in ("gpu2\n", "gpu3\n"), inside.stderr
    assert run("gpu_sshd stop").rc == 0
    eventually(lambda: last_job(lab, "gpu_sshd")["JobState"] == "CANCELLED")
    eventually(lambda: not list(lab.path("/tmp", inside.stdout.strip()).glob("gpu_sshd-*")))

    guide = lab.gpuprov("guide", lab.site_file).stdout
    by_hand = run("set -e\n" + re.search(r"(?s)cat > hello\.sh.*?(?=```)", guide)[0])
    assert by_hand.rc == 0, by_hand.stderr
    assert last_job(lab, "hello.sh")["JobState"] == "CANCELLED"
    return run


def test_variables_in_the_profile_lead_no_job_astray(site, tmp_path):
    variables = {
        f"{of}_{name}": text for name, text in HOSTILE.items() for of in ("SBATCH", "SLURM")
    }
    lab = site({"partitions": {"olds": {"nodes": "gpu1"}}, "variables": variables})
    assert lab.host("head").check_output("echo $SBATCH_PARTITION") == "olds"
    deployed(lab)
    [job] = build_jobs(lab)
    assert (job["Partition"], job["NodeList"] in ("gpu2", "gpu3")) == ("main", True)
    assert not [row for row in verified(lab)["unchecked"] if "Slurm" in row["reason"]]
    assert last_job(lab, "gpuprov-verify")["JobState"] == "COMPLETED"
    assert probe(lab, connecting(lab, via="slurm"), limit=["gpu2"]) == {"gpu2": "gpu2"}
    run = as_user(lab, "head")
    submitted = run("SBATCH_CONSTRAINT=rome submit_gpu_job --gpu_type A100 --wait true")
    assert (submitted.rc, job_of(lab, submitted)["Features"]) == (0, "rome"), submitted.stderr


def test_a_plugin_that_widens_the_partition_changes_nothing(site, tmp_path):
    slurm = {"partitions": {"all": {"nodes": "gpu[1-3]"}}, "force_partition": "all"}
    run = assert_every_kind_of_job_runs(lab := site(slurm, partitions=("olds", "news")), tmp_path)
    submitted = run("submit_gpu_job --gpu_type A100 --wait true")
    assert "moved:  to the partition all, from news" in log_of(lab, submitted)


@pytest.mark.also_on("24.11")
def test_nothing_is_built_or_passed_on_a_node_that_was_not_asked_for(site):
    lab = site({"force_partition": "olds"}, partitions=("olds", "news"))
    assert "If a plugin moves jobs to another partition" in refused(lab)
    assert not any(job.get("BatchHost") for job in build_jobs(lab))

    # A site's wrapper that also drops the choice of nodes.
    for program in ("sbatch", "srun"):
        real = lab.host("head").check_output(f"command -v {program}")
        wrapper = lab.path(f"/shared/wrappers/{program}")
        wrapper.parent.mkdir(exist_ok=True)
        wrapper.write_text(
            "#!/bin/sh\nfor word; do shift; case $word in --exclude=* | --nodelist=* | --gres=*) ;;"
            f' *) set -- "$@" "$word"; esac; done\nexec {real} "$@"\n'
        )
        wrapper.chmod(0o755)
    lab.site_file.write_text(
        lab.site_file.read_text().replace("kind: slurm", "path: /shared/wrappers")
    )
    misplaced = "Slurm started the job on gpu1, which it did not ask for"
    assert misplaced in refused(lab)
    assert not lab.path(f"{ROOT}/envs/tiny_rome").is_symlink()
    assert not lab.path(f"{ROOT}/generations/tiny_rome/2").exists()

    report = verified(lab, "--limit=gpu2", "--burn-in=2")
    unchecked = {row["check"] for row in report["unchecked"] if misplaced in row["reason"]}
    assert "computation tiny" in unchecked
    assert any(check.startswith("burn-in") for check in unchecked)
    for fan_out in ("always", "never"):
        env = connecting(lab, via="slurm", fan_out=fan_out)
        assert misplaced in probe(lab, env, "touch /shared/ran", ["gpu2"])["gpu2"]["reason"]
    assert not lab.path("/shared/ran").exists()


def test_a_site_that_refuses_memory_and_has_no_gres(site, tmp_path):
    lab = site({"refuse_memory": True, "gres": False}, "request_memory: false, gpu_request: none")
    run = assert_every_kind_of_job_runs(lab, tmp_path)
    run("printf '#!/bin/sh\\n#SBATCH --mem-per-cpu=1G --gres=gpu:A100:1\\ntrue\\n' > job.sh")
    submitted = run("submit_gpu_job job.sh --wait")
    assert (submitted.rc, "no requests for memory" in submitted.stderr) == (0, True)
    assert job_of(lab, submitted)["OverSubscribe"] == "NO"
    assert "The most is 2" in run("submit_gpu_job --n_gpus 3 true").stderr


@pytest.mark.also_on("24.11")
def test_a_site_that_needs_a_constraint_a_reservation_and_a_cluster(site, tmp_path):
    required = {"constraint": "ib", "reservation": "ours", "cluster": "gpus"}
    keys = "constraint: ib, reservation: ours, cluster: gpus, gpu_request: feature"
    lab = site({"require": required, "accounting": {}}, keys)
    run = assert_every_kind_of_job_runs(lab, tmp_path)
    run("printf '#!/bin/sh\\n#SBATCH -M gpus -C rome\\ntrue\\n' > job.sh")
    submitted = run("submit_gpu_job job.sh --gpu_type A100,T4 --wait")
    assert submitted.rc == 0, submitted.stderr
    assert job_of(lab, submitted)["Features"] == "rome&ib&(gpu=A100|gpu=T4)"
    assert run("submit_gpu_job --sbatch=--clusters=other true").rc == 2


@pytest.mark.also_on("24.11")
@pytest.mark.parametrize(
    "rule",
    [{"accounting": {"per_partition": True}}, {"enforce_part_limits": True}],
    ids=["associations", "limits"],
)
def test_a_site_that_refuses_lists_of_partitions(site, tmp_path, rule):
    lab = site(rule | {"partitions": {"extra": {"nodes": "gpu[2-3]"}}})
    if "enforce_part_limits" in rule:
        lab.slurm("scontrol", "update", "PartitionName=extra", "AllowGroups=root")
    assert as_user(lab, "head")("sbatch --partition=main,extra --wrap=true").rc == 1
    run = assert_every_kind_of_job_runs(lab, tmp_path)
    submitted = run("submit_gpu_job --partition extra,main --gpu_type A100 --wait true")
    assert (submitted.rc, "Slurm refused" in submitted.stderr) == (0, True), submitted.stderr
    interactive = run("submit_gpu_job --partition extra,main --gpu_type A100 --interactive true")
    assert interactive.rc == 0, interactive.stderr

    text = lab.site_file.read_text().replace('nodes: "gpu[2-3]"', "nodes: gpu2, partition: extra")
    third = "  more: {<<: *system, nodes: gpu3, arch: rome, cpu: zen2, gpu: {model: A100}}\n"
    lab.site_file.write_text(text.replace("envs: {tiny", f"{third}envs: {{other"))
    (lab.folder / "env.yaml").write_text(TINY_ENV + "variables: {CHANGED: yes}\n")
    assert "other_rome: published" in deployed(lab)


def test_two_connections_share_a_gpu_job_on_slurm_20_11(site, tmp_path):
    lab = site({"version": "20.11"})
    deployed(lab)
    ssh = start_sshd(lab, as_user(lab, "head"), tmp_path)
    with lab.popen(*ssh, "echo $CUDA_VISIBLE_DEVICES; sleep 900") as first:
        try:
            assert first.stdout.readline() == "0\n"
            assert lab.run(*ssh, "echo $CUDA_VISIBLE_DEVICES", timeout=120).stdout == "0\n"
        finally:
            first.kill()


def test_a_browsers_connections_share_a_jupyter_job_on_slurm_20_11(site):
    lab = site({"version": "20.11"})
    (lab.folder / "env.yaml").write_text("dependencies: [python=3.11, jupyterlab]")
    deployed(lab)
    started = as_user(lab, "head")("gpu_jupyter start --gpu_type A100 --wait")
    with following(lab, started.stdout) as (url, _):
        address = "127.0.0.1", int(url.rpartition(":")[2])
        with socket.create_connection(address) as held:
            held.sendall(b"GET /api HTTP/1.1\r\nHost: localhost\r\n\r\n")
            assert held.recv(12) == b"HTTP/1.1 200"
            assert lab.run("curl", "-sf", "--max-time", "120", f"{url}/api").returncode == 0


def test_an_earlier_releases_sshd_job_is_still_reached(site, tmp_path):
    lab = site({})
    deployed(lab)
    ssh = start_sshd(lab, run := as_user(lab, "head"), tmp_path)
    run("gpu_sshd stop; sbatch -J gpu_sshd --comment=never --gres=gpu:A100:1 --wrap 'sleep 900'")
    eventually(lambda: run("gpu_sshd status").rc == 0)
    said = lab.run(*ssh, "echo $SLURM_JOB_ID $CUDA_VISIBLE_DEVICES", timeout=120).stdout
    assert re.fullmatch(rf"{last_job(lab, 'gpu_sshd')['JobId']} [01]\n", said)


def test_hidden_cloud_nodes_get_the_right_advice(site):
    lab = site({"version": "22.05", "cloud": "gpu[2-3]"})
    advice = "PrivateData=cloud"
    said = lab.deploy().stderr
    assert f"Slurm lists none of gpu[2-3] in a partition. {CLOUD_ADVICE}" in said
    assert re.search(rf"\[gpu2\] .*{advice}", said), said
    assert "Set the class's partition" not in said
    assert advice in probe(lab, connecting(lab, via="slurm"), limit=["gpu2"])["gpu2"]["reason"]
    assert advice in lab.gpuprov("verify", lab.site_file).stdout
    assert advice in lab.gpuprov("drift", lab.site_file).stdout
    for command in ("submit_gpu_job true", "gpu_sshd start"):
        assert advice in as_user(lab, "head")(f"{command} --gpu_type A100").stderr


@pytest.mark.parametrize("module", ["pam_slurm", "pam_slurm_adopt"])
def test_a_node_that_wants_a_job_names_the_connector(make_lab, module):
    text = "scheduler: {partition: gpu}\nlogin: {nodes: head}\ncompute: {rome: {nodes: gpu1}}"
    lab = make_lab(text, lab=f"slurm: {{pam: {module}}}")
    assert "via: slurm" in probe(lab, connecting(lab), limit=["gpu1"])["gpu1"]["reason"]
    assert probe(lab, connecting(lab, via="slurm"), limit=["gpu1"]) == {"gpu1": "gpu1"}
